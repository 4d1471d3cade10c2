"""The measures that clinicians know."""

import math
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor
from torch.fft import irfft

from mvpd_torch.nn.features.analysis import Analysis, Family, Transforms
from mvpd_torch.nn.features.cycles import perturbations
from mvpd_torch.nn.features.pitch import BINS, LAGS, LONGEST_PERIOD, SHORTEST_PERIOD

SMOOTHING = 4  # lags either way, so nine in all, or half a millisecond


class Measure(NamedTuple):
    label: str
    unit: str
    display: Callable[[float], float]  # an increasing map from the feature's value to `unit`


def _percent(log_fraction: float) -> float:
    return 100 * math.exp(log_fraction)


MEASURES = {
    "measures.f0": Measure("Fundamental frequency (F0)", "Hz", math.exp),
    "measures.cpp": Measure("Cepstral peak prominence (CPP)", "dB", float),
    "measures.hnr": Measure("Harmonics-to-noise ratio (HNR)", "dB", float),
    "measures.jitter": Measure("Jitter", "%", _percent),
    "measures.shimmer": Measure("Shimmer", "%", _percent),
}


class Measures(Family):
    """Median F0, and mean CPP, HNR, jitter and shimmer. The skewed ones are given as logarithms."""

    trend: Tensor

    def __init__(self, transforms: Transforms) -> None:
        super().__init__(name.removeprefix("measures.") for name in MEASURES)
        slope = torch.linspace(-1, 1, LONGEST_PERIOD - SHORTEST_PERIOD)
        line = torch.stack([torch.ones_like(slope), slope], 1)
        self.register_buffer("trend", line / line.norm(dim=0), persistent=False)  # orthonormal

    def forward(self, analysis: Analysis) -> Tensor:
        f0, stft = analysis.f0, analysis.transforms.narrowband.stft
        cpp = self._cepstral_prominence(analysis.spectrum.power.values)
        frames = analysis.signal.values[..., 0].unfold(1, stft.n_fft, stft.hop_length)
        changes = perturbations(frames, analysis.transforms.pitch.lag_rate / f0.values)
        return torch.cat([f0.median().log(), f0.mean(cpp), analysis.hnr.mean(), (f0.mean(changes) + 1e-4).log()], 1)

    def _cepstral_prominence(self, power: Tensor) -> Tensor:
        """The smoothed power cepstrum's peak above its straight trend, in dB: (batch, frames, 1)."""
        level = power[..., :BINS].log()
        level = level - level[..., -16:].mean(-1, keepdim=True)  # a step at the band's edge would ring
        cepstrum = irfft(level, LAGS)[..., SHORTEST_PERIOD - SMOOTHING : LONGEST_PERIOD + SMOOTHING]
        decibels = 10 * torch.log10(_sums_of_nine(cepstrum.square()) + 1e-11)
        return (decibels - decibels @ self.trend @ self.trend.T).amax(-1, keepdim=True)


def _sums_of_nine(values: Tensor) -> Tensor:
    """Of neighbours, as three sums of three: (..., n) -> (..., n - 8)."""
    threes = values[..., :-2] + values[..., 1:-1] + values[..., 2:]
    return threes[..., :-6] + threes[..., 3:-3] + threes[..., 6:]
