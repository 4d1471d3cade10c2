"""Families on the band envelopes: how each band pulses within and between glottal cycles."""

import torch
from torch import Tensor
from torch.nn.functional import avg_pool1d

from mvpd_torch.nn.features.analysis import Analysis, Family, Transforms
from mvpd_torch.nn.features.spectra import STFT, squared_magnitude
from mvpd_torch.nn.features.transforms import BANDS


class Modulation(Family):
    """The spectrum of each band's envelope, in octaves: roughness at the low end, pulsing at the high."""

    CENTRES = (20, 40, 80, 160, 320)  # Hz
    WINDOW = 128  # envelope steps
    octaves: Tensor

    def __init__(self, transforms: Transforms) -> None:
        super().__init__(f"band{band}_{centre}hz" for band in range(BANDS) for centre in self.CENTRES)
        self.stft = STFT(self.WINDOW, self.WINDOW, self.WINDOW // 4)
        frequencies = torch.fft.rfftfreq(self.WINDOW, 1 / transforms.envelopes.rate)
        distance = (frequencies[:, None] / torch.tensor(self.CENTRES)).log2().abs()
        self.register_buffer("octaves", (1 - distance).clamp(min=0) / self.WINDOW**2, persistent=False)

    def forward(self, analysis: Analysis) -> Tensor:
        envelopes = analysis.envelopes
        amplitude = envelopes.values.sqrt()
        depth = amplitude / envelopes.mean(amplitude)[:, None] - 1
        power = squared_magnitude(self.stft(depth.mT)) @ self.octaves  # (batch, bands, frames, octaves)
        return (self.stft.track(envelopes, power.transpose(1, 2).flatten(2)).mean() + 1e-7).log()


class Timing(Family):
    """Whether each band peaks before or after its neighbours within a glottal cycle."""

    GAPS = (1, 2)
    REACH = 5  # envelope steps either way, for the local mean

    def __init__(self, transforms: Transforms) -> None:
        super().__init__(f"band{low}_band{low + gap}" for gap in self.GAPS for low in range(BANDS - gap))

    def forward(self, analysis: Analysis) -> Tensor:
        level, width = analysis.envelopes.values.log(), 2 * self.REACH + 1
        local_mean = avg_pool1d(level.mT, width, stride=1).mT
        ripple = analysis.envelopes.framed(level[:, self.REACH : -self.REACH] - local_mean, width)
        scores = ripple.values / (ripple.sd()[:, None] + 1e-2)
        lagged = (scores[:, 1:] * ripple.difference().weights).mT @ scores[:, :-1]  # (batch, bands, bands)
        lead = lagged - lagged.mT
        return torch.cat([lead.diagonal(gap, 1, 2) for gap in self.GAPS], 1)
