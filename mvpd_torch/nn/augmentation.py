"""Copies of a take as other rooms and recorders would give it, for training."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.fft import irfft, rfft
from torch.nn.functional import avg_pool1d, pad

from mvpd_torch.errors import MvpdError

EXCERPT_SECONDS = 1.5  # a longer take is copied in part
ECHO_SECONDS = 0.5

RANGES = {
    "start": (0.0, 1.0),
    "echo_level": (8.0, 20.0),
    "echo_seconds": (0.15, 0.6),
    "cut_hertz": (40.0, 150.0),
    "cut_sections": (0.5, 4.0),
    "noise_level": (17.0, 35.0),
    "noise_slope": (-0.3, 1.3),
    "hum_level": (25.0, 40.0),
    "hum_hertz": (48.0, 62.0),
    "step": (1.0, 5.0),
    "replace": (3000.0, 9000.0),
}
EQ_POINTS = 12
EQ_DECIBELS = 5.0
PLAN = ["r", "n", "c", "lh"]
CODEC = [5, 1]


class Augmentation(nn.Module):
    """Random echoes, EQ, low cut, noise, hum and codec noise."""

    hertz: Tensor
    seconds: Tensor
    eq_shapes: Tensor
    window: Tensor

    def __init__(self, sample_rate: int, copies: int) -> None:
        super().__init__()
        if copies < 1:
            raise MvpdError(f"copies={copies}: it must be 1 or more")
        self.sample_rate, self.copies = sample_rate, copies
        self.excerpt, echo = round(EXCERPT_SECONDS * sample_rate), round(ECHO_SECONDS * sample_rate)
        # One size for every take keeps a copy from depending on its batch mates.
        self.n_fft = self.excerpt + echo
        hertz = torch.fft.rfftfreq(self.n_fft, 1 / sample_rate)
        position = (hertz.clamp(60, 8000) / 60).log() / math.log(8000 / 60) * (EQ_POINTS - 1)
        eq_shapes = (1 - (position - torch.arange(EQ_POINTS)[:, None]).abs()).clamp(min=0)
        self.register_buffer("hertz", hertz, persistent=False)
        self.register_buffer("seconds", torch.arange(echo) / sample_rate, persistent=False)
        self.register_buffer("eq_shapes", eq_shapes, persistent=False)
        self.register_buffer("window", torch.hann_window(2 * round(0.02 * sample_rate)).sqrt(), persistent=False)

    def forward(self, waveforms: Tensor, lengths: Tensor, seeds: Sequence[int]) -> tuple[Tensor, Tensor]:
        """(batch, time), lengths (batch,) and a seed a take -> (batch, copies, time2) and its lengths (batch,).

        A take's copies follow from its samples and its seed alone. They are padded with zeros.
        """
        sizes = [len(RANGES), EQ_POINTS, len(self.seconds), len(self.hertz)]
        generators = (torch.Generator().manual_seed(seed) for seed in seeds)
        draws = torch.stack([torch.rand(self.copies, sum(sizes), generator=generator) for generator in generators])
        shares, eq, echoes, phases = draws.to(self.hertz).split(sizes, -1)
        drawn = {
            name: low + (high - low) * share
            for (name, (low, high)), share in zip(RANGES.items(), shares.split(1, -1), strict=True)
        }
        on = {k: eq.new_tensor([[k in PLAN[i % len(PLAN)]] for i in range(self.copies)]) for k in "rnclh"}

        lengths = lengths.to(waveforms.device)
        kept = lengths.clamp(max=self.excerpt)
        steps = torch.arange(min(waveforms.shape[1], self.excerpt), device=waveforms.device)
        valid = steps < kept[:, None, None]
        starts = (drawn["start"] * (lengths - kept)[:, None, None]).long()
        excerpts = waveforms.to(self.hertz)[:, None].expand(-1, self.copies, -1).gather(-1, starts + steps)
        voice = rfft(excerpts.where(valid, 0), self.n_fft)

        power = torch.view_as_real(voice).square().sum((-1, -2))[..., None]
        background = (
            _at_level(self._noise(drawn["noise_slope"]), drawn["noise_level"]) * on["n"]
            + _at_level(self._hum(drawn["hum_hertz"]), drawn["hum_level"]) * on["h"]
        ) * (power * self.n_fft / kept[:, None, None])
        room = self._room(echoes, drawn["echo_seconds"], drawn["echo_level"] + 100 * (1 - on["r"]))
        microphone = self._low_cut(drawn["cut_hertz"] * on["l"] + 1, drawn["cut_sections"]) * self._eq(eq)
        spectra = (voice * room + torch.polar(background.sqrt(), 2 * math.pi * phases)) * microphone
        edited = irfft(spectra, self.n_fft)[..., : len(steps)].where(valid, 0)
        for i in range(self.copies):
            if "c" in PLAN[i % len(PLAN)]:
                edited[:, i] = self._codec(edited[:, i], drawn["step"][:, i], drawn["replace"][:, i], phases[:, i])
        return edited.where(valid, 0), kept

    def _room(self, draws: Tensor, seconds: Tensor, level: Tensor) -> Tensor:
        """The response of the direct sound followed by decaying noise."""
        echoes = (draws - 0.5) * (math.log(1e-3) / seconds * self.seconds).exp()
        return 1 + rfft(echoes / echoes.norm(dim=-1, keepdim=True) * 10 ** (-level / 20), self.n_fft)

    def _low_cut(self, corner: Tensor, sections: Tensor) -> Tensor:
        ratio = self.hertz.clamp(min=0.1) / corner
        gain = (1 + (-4 * sections * ratio.log()).clamp(-30, 80).exp()).rsqrt()
        return torch.polar(gain, sections * torch.atan2(math.sqrt(2) * ratio, ratio.square() - 1))

    def _eq(self, draws: Tensor) -> Tensor:
        return ((2 * draws - 1) * (EQ_DECIBELS / 20 * math.log(10)) @ self.eq_shapes).exp()

    def _noise(self, slope: Tensor) -> Tensor:
        return (-slope * self.hertz.clamp(min=30).log()).exp()

    def _hum(self, mains: Tensor) -> Tensor:
        numbers = torch.arange(1, 11, device=mains.device)
        bins = (mains * numbers * self.n_fft / self.sample_rate).round().long()
        return mains.new_zeros(*mains.shape[:2], len(self.hertz)).scatter(-1, bins, (numbers**-1.5).expand_as(bins))

    def _codec(self, x: Tensor, step: Tensor, replace: Tensor, phases: Tensor) -> Tensor:
        size = len(self.window)
        z = torch.stft(pad(x, (0, size)), size, size // 2, window=self.window, pad_mode="constant", return_complex=True)
        parts = torch.view_as_real(z.mT)
        level = avg_pool1d(parts.square().mean(-1), CODEC[0], 1, CODEC[0] // 2).sqrt()
        unit = (level * step[..., None] / (2 * math.pi) + 1e-20)[..., None]
        parts = parts / unit
        for _ in range(CODEC[1]):
            parts = parts - parts.sin()
        z = torch.view_as_complex((parts * unit).contiguous())
        high = torch.fft.rfftfreq(size, 1 / self.sample_rate, device=x.device) > replace[..., None]
        noise = phases.repeat(1, 2)[:, : z[0].numel()].view(z.shape)
        z = torch.polar(2 * level, 2 * math.pi * noise).where(high, z)
        return torch.istft(z.mT, size, size // 2, window=self.window, length=x.shape[-1])


def _at_level(power: Tensor, level: Tensor) -> Tensor:
    """Scaled to a sum of `level` dB below one."""
    return power * (10 ** (-level / 10) / power.sum(-1, keepdim=True))
