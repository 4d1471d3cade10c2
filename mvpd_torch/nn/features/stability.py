"""How pitch and noise wander, at fixed time scales so that a recording's length does not enter."""

import torch
from torch import Tensor

from mvpd_torch.nn.features.analysis import Analysis, Family, Transforms
from mvpd_torch.nn.features.track import Track

SLOPE_LAGS = (1, 2, 4)  # frames of 20 ms
BEND_LAGS = (1, 2)


class Stability(Family):
    """The first and second differences of log F0 and of HNR, over 20 to 80 ms."""

    def __init__(self, transforms: Transforms) -> None:
        changes = [f"slope{20 * lag}ms" for lag in SLOPE_LAGS] + [f"bend{20 * lag}ms" for lag in BEND_LAGS]
        super().__init__(f"{kind}_{change}" for change in changes for kind in ("f0_typical", "f0", "hnr"))

    def forward(self, analysis: Analysis) -> Tensor:
        # In units of a large change, 3% of pitch or 12 dB, beyond which a break counts no further.
        contours = analysis.f0.like(torch.cat([analysis.f0.values.log() / 0.03, analysis.hnr.values / 12], -1))
        slopes = [contours.difference(lag) for lag in SLOPE_LAGS]
        bends = [contours.difference(lag).difference(lag) for lag in BEND_LAGS]
        return torch.cat([_sizes(change) for change in slopes + bends], 1)


def _sizes(change: Track) -> Tensor:
    """Log geometric mean square of the first channel, then log capped mean square of both: (batch, 3)."""
    typical = change.mean((change.values[..., :1].square() + 3e-4).log())
    return torch.cat([typical, (change.mean(change.values.tanh().square()) + 1e-5).log()], 1)
