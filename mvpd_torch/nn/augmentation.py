"""Copies of a take as other rooms and recorders would give it, for training."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.fft import irfft, rfft, rfftfreq
from torch.nn.functional import avg_pool1d, pad

from mvpd_torch.errors import MvpdError
from mvpd_torch.nn.features.spectra import squared_magnitude
from mvpd_torch.nn.transfer import send

VOWEL_SECONDS, SPEECH_SECONDS = 1.5, 6.0  # a longer take is copied in part, which bounds the cost
ECHO_SECONDS = 0.25  # later echoes are too faint to matter
EQ_POINTS = 12  # evenly spaced in log frequency
EQ_RANGE = (60.0, 8000.0)  # Hz
HUM_HARMONICS = 10
ABSENT = (100.0, 100.0)  # dB below the voice


class Scene(NamedTuple):
    """A copy's settings: each is a range, or once drawn a tensor (rows, 1). Levels are in dB below the voice."""

    echo_level: Any = ABSENT
    echo_seconds: Any = (0.15, 0.6)  # to fall by 60 dB
    noise_level: Any = ABSENT
    noise_slope: Any = (-0.3, 1.3)  # 0 is white and 1 is pink
    hum_level: Any = ABSENT
    hum_hertz: Any = (48.0, 62.0)
    eq_decibels: Any = (5.0, 5.0)  # at most, either way
    cut_hertz: Any = (25.0, 150.0)  # every copy has a low cut, or a model would learn from a studio's rumble
    cut_order: Any = (1.0, 8.0)
    codec_loss: Any = (0.0, 0.0)  # the share of power that turns into noise; without any, the codec is skipped
    codec_hertz: Any = (1.0, 1.0)  # from here up
    codec_flutter: Any = (0.0, 0.0)  # the SD of the gain from frame to frame
    start: Any = (0.0, 1.0)  # of the excerpt, as a share of what the take has to spare


# With every edit in every copy, a model could offset one edit against another and still be moved by each alone.
SCENES = (
    Scene(echo_level=(8, 18), noise_level=(22, 36), noise_slope=(-0.3, 0.8)),
    Scene(codec_loss=(0.2, 0.7), codec_hertz=(700, 1400), codec_flutter=(0, 0.3)),
    Scene(noise_level=(18, 32), hum_level=(25, 40)),
    Scene(echo_level=(8, 18), cut_hertz=(90, 180)),
    Scene(codec_loss=(0, 0.15), codec_hertz=(300, 1000), codec_flutter=(0.2, 0.5)),
)


class Augmentation(nn.Module):
    """Edited copies of each take. They go through `SCENES` in turn, from one that the seed picks.

    >>> edited, lengths = Augmentation(16000, copies=2)(torch.rand(2, 32000), torch.tensor([32000, 8000]), [7, 8])
    >>> edited.shape, lengths.tolist()
    (torch.Size([2, 2, 24000]), [24000, 8000])
    """

    hertz: Tensor
    eq_shapes: Tensor

    def __init__(self, sample_rate: int, copies: int, seconds: float = VOWEL_SECONDS) -> None:
        super().__init__()
        if copies < 1:
            raise MvpdError(f"copies={copies}: it must be 1 or more")
        self.sample_rate, self.copies = sample_rate, copies
        self.excerpt, self.echo = round(seconds * sample_rate), round(ECHO_SECONDS * sample_rate)
        self.n_fft = self.excerpt + self.echo  # one size for every take, so that batch mates do not enter
        self.codec = Codec(sample_rate, self.excerpt)
        hertz = rfftfreq(self.n_fft, 1 / sample_rate)
        low, high = EQ_RANGE
        position = (hertz.clamp(low, high) / low).log() / math.log(high / low) * (EQ_POINTS - 1)
        eq_shapes = (1 - (position - torch.arange(EQ_POINTS)[:, None]).abs()).clamp(min=0)
        self.register_buffer("hertz", hertz, persistent=False)
        self.register_buffer("eq_shapes", eq_shapes, persistent=False)

    def forward(self, waveforms: Tensor, lengths: Tensor, seeds: Sequence[int]) -> tuple[Tensor, Tensor]:
        """(batch, time), lengths (batch,) and a seed a take -> (batch, copies, time2) and its lengths (batch,).

        A take's copies follow from its samples and its seed alone. They are padded with zeros, and their lengths
        stay on the device that `lengths` is on.
        """
        takes = [torch.Generator().manual_seed(seed) for seed in seeds]
        generators = [generator for generator in takes for _ in range(self.copies)]
        scenes = [SCENES[(seed + copy) % len(SCENES)] for seed in seeds for copy in range(self.copies)]
        sizes = [len(Scene._fields), EQ_POINTS, self.echo, len(self.hertz)]
        shares, eq, echoes, phases = _uniform(generators, self.hertz, sum(sizes)).split(sizes, 1)
        low, high = send(torch.tensor(scenes, dtype=shares.dtype), shares.device).unbind(-1)
        drawn = Scene(*torch.lerp(low, high, shares).split(1, 1))

        given, lengths = lengths, send(lengths, waveforms.device)
        voice, valid = self._excerpts(waveforms, lengths, drawn.start)
        voice_power = voice.square().sum(1, keepdim=True) / valid.sum(1, keepdim=True) * (self.n_fft**2 / 2)
        background = _polar((self._background(drawn) * voice_power).sqrt(), 2 * math.pi * phases)
        sound = rfft(voice, self.n_fft) * self._room(drawn, echoes) + background
        edited = irfft(sound * self._microphone(drawn, eq), self.n_fft)[:, : valid.shape[1]].where(valid, 0)
        if coded := [row for row, scene in enumerate(scenes) if max(scene.codec_loss)]:
            rows = send(torch.tensor(coded), edited.device)
            settings = drawn.codec_loss[rows], drawn.codec_hertz[rows], drawn.codec_flutter[rows]
            edited[rows] = self.codec(edited[rows], *settings, [generators[row] for row in coded]).where(valid[rows], 0)
        return edited.unflatten(0, (-1, self.copies)), given.clamp(max=self.excerpt)

    def _excerpts(self, waveforms: Tensor, lengths: Tensor, start: Tensor) -> tuple[Tensor, Tensor]:
        """A row for each copy, padded with zeros, and where it is not padding: both (rows, time2)."""
        lengths = lengths.repeat_interleave(self.copies)[:, None]
        steps = torch.arange(min(waveforms.shape[1], self.excerpt), device=waveforms.device)
        positions = (start * (lengths - self.excerpt).clamp(min=0)).long() + steps
        excerpts = waveforms.gather(1, positions.view(len(waveforms), -1)).view_as(positions)
        valid = steps < lengths
        return excerpts.where(valid, 0).to(self.hertz), valid

    def _room(self, drawn: Scene, draws: Tensor) -> Tensor:
        """The response of the direct sound followed by decaying noise: (rows, bins)."""
        seconds = torch.arange(self.echo, device=draws.device) / self.sample_rate
        echoes = (draws - 0.5) * (math.log(1e-3) / drawn.echo_seconds * seconds).exp()
        return 1 + rfft(echoes * (_power(drawn.echo_level).sqrt() / echoes.norm(dim=1, keepdim=True)), self.n_fft)

    def _background(self, drawn: Scene) -> Tensor:
        """The power spectrum of noise and hum, in shares of the voice's power: (rows, bins)."""
        noise = (-drawn.noise_slope * self.hertz.clamp(min=30).log()).exp()
        noise *= _power(drawn.noise_level) / noise.sum(1, keepdim=True)
        numbers = torch.arange(1, HUM_HARMONICS + 1, device=noise.device)
        bins = (drawn.hum_hertz * numbers * (self.n_fft / self.sample_rate)).round().long()
        return noise.scatter_add_(1, bins, _power(drawn.hum_level) * numbers**-1.5 / (numbers**-1.5).sum())

    def _microphone(self, drawn: Scene, draws: Tensor) -> Tensor:
        """The response of an EQ and a low cut, with a Butterworth filter's gain and about its phase: (rows, bins)."""
        eq = ((2 * draws - 1) * drawn.eq_decibels * (math.log(10) / 20) @ self.eq_shapes).exp()
        ratio = self.hertz / drawn.cut_hertz
        cut = (2 * drawn.cut_order * ratio.log()).sigmoid().sqrt()
        return _polar(eq * cut, drawn.cut_order / 2 * torch.atan2(math.sqrt(2) * ratio, ratio.square() - 1))


class Codec(nn.Module):
    """What a codec does when it runs short of bits: harmonics flutter, and patches of the spectrum turn to noise."""

    HOP_SECONDS = 0.02
    FLUTTER_BINS, SMOOTHING_BINS, PATCH_BINS = 5, 11, 20  # of 25 Hz
    window: Tensor
    hertz: Tensor

    def __init__(self, sample_rate: int, longest: int) -> None:
        super().__init__()
        self.hop = round(self.HOP_SECONDS * sample_rate)
        self.frames = longest // self.hop + 2
        self.register_buffer("window", torch.hann_window(2 * self.hop).sqrt(), persistent=False)
        self.register_buffer("hertz", rfftfreq(2 * self.hop, 1 / sample_rate), persistent=False)

    def forward(
        self, waveforms: Tensor, loss: Tensor, corner: Tensor, flutter: Tensor, generators: list[torch.Generator]
    ) -> Tensor:
        """(rows, time), with settings (rows, 1) and a generator a row -> (rows, time)."""
        hop = self.hop
        spectra = rfft(pad(waveforms, (hop, 2 * hop)).unfold(1, 2 * hop, hop) * self.window)
        _, frames, bins = spectra.shape

        def random_blocks(width: int) -> Tensor:
            """Uniform values, each for `width` bins of a frame. As many are drawn for any length of input."""
            draws = _uniform(generators, self.hertz, self.frames, -(-bins // width))[:, :frames]
            return draws.repeat_interleave(width, -1)[..., :bins]

        above = (8 * (self.hertz / corner).log()).sigmoid()
        # Three times the square of a uniform value has a mean of one.
        lost = ((loss * above)[:, None] * 3 * random_blocks(self.PATCH_BINS).square()).clamp(max=1)
        gain = 1 + flutter[:, None] * math.sqrt(12) * (random_blocks(self.FLUTTER_BINS) - 0.5)
        envelope = avg_pool1d(squared_magnitude(spectra), self.SMOOTHING_BINS, 1, self.SMOOTHING_BINS // 2)
        # Frames of unrelated noise lose half of their power where they overlap.
        noise = _polar((2 * lost * envelope).sqrt(), 2 * math.pi * random_blocks(1))
        pieces = irfft(spectra * (gain * (1 - lost).sqrt()) + noise) * self.window
        return (pieces[:, :-1, hop:] + pieces[:, 1:, :hop]).flatten(1)[:, : waveforms.shape[1]]


def _uniform(generators: list[torch.Generator], like: Tensor, *shape: int) -> Tensor:
    """A row from each generator, drawn on the CPU so that every device gets the same values: (rows, *shape)."""
    draws = torch.empty(len(generators), *shape, dtype=torch.float32, device="cpu")
    for row, generator in zip(draws, generators, strict=True):
        row.uniform_(generator=generator)
    return send(draws, like.device).to(like.dtype)


def _power(level: Tensor) -> Tensor:
    """From dB below the voice to a share of its power."""
    return 10 ** (-level / 10)


def _polar(magnitude: Tensor, angle: Tensor) -> Tensor:
    """The same as `torch.polar`, several times faster on CPU."""
    return torch.complex(magnitude * angle.cos(), magnitude * angle.sin())
