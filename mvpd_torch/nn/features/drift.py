"""How pitch and loudness move over tenths of a second, which noise and codecs hardly touch."""

import torch
from torch import Tensor

from mvpd_torch.nn.features.analysis import Analysis, Family, Transforms
from mvpd_torch.nn.features.pitch import BINS
from mvpd_torch.nn.features.track import Track

LOWEST_BIN = 12  # 150 Hz, above the reach of a low cut
PITCH_LIMIT = 0.1  # log F0 counts up to this far from its median, so that an octave jump does not swamp the rest
PITCH_UNIT = 0.03  # of log F0; it counts as much as one of log power
SMOOTHING = 3  # frames of 20 ms
STATISTICS = ("spread", "slope20ms", "slope60ms", "bend20ms", "trend", "rising")


class Drift(Family):
    """For F0 and level: their spread, the size of their slow changes, and whether they rise or sink."""

    def __init__(self, transforms: Transforms) -> None:
        super().__init__(f"{contour}_{statistic}" for statistic in STATISTICS for contour in ("f0", "level"))

    def forward(self, analysis: Analysis) -> Tensor:
        contours = _contours(analysis)
        smooth = contours.framed(contours.values.unfold(1, SMOOTHING, 1).mean(-1), SMOOTHING)
        changes = smooth.difference(1), smooth.difference(3), smooth.difference().difference()
        sizes = [(change.mean(change.values.abs()) + 1e-3).log() for change in changes]
        slope = smooth.difference(2)
        trend, rising = (slope.mean() / 0.01).asinh(), slope.mean((slope.values / 0.01).tanh())
        return torch.cat([(contours.sd() + 1e-2).log(), *sizes, trend, rising], 1)


def _contours(analysis: Analysis) -> Track:
    """Log F0 and log power, as two channels."""
    f0 = analysis.f0
    pitch = ((f0.values / f0.median()[:, None]).log() / PITCH_LIMIT).tanh() * (PITCH_LIMIT / PITCH_UNIT)
    level = analysis.spectrum.power.values[..., LOWEST_BIN:BINS].sum(-1, keepdim=True).log()
    return f0.like(torch.cat([pitch, level], -1))
