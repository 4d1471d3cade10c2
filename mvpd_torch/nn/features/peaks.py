"""Reading sampled curves between their samples."""

import torch
from torch import Tensor


def interpolate(values: Tensor, positions: Tensor) -> Tensor:
    """Linear interpolation along the last axis: (..., n) at (..., k) -> (..., k)."""
    positions = positions.clamp(0.0, values.shape[-1] - 1.0)
    below = positions.long().clamp(max=values.shape[-1] - 2)
    return torch.lerp(values.gather(-1, below), values.gather(-1, below + 1), positions - below)


def mean_near(values: Tensor, positions: Tensor) -> Tensor:
    """The mean of the interpolated values at each position and one step to either side: (..., n) -> (..., k)."""
    around = interpolate(values, torch.cat([positions - 1, positions, positions + 1], -1))
    return around.unflatten(-1, (3, -1)).mean(-2)


def peak_near(curves: Tensor, centre: Tensor, reach: int) -> Tensor:
    """Where (..., n) is highest within `reach` of the index (..., 1), refined by a parabola: (..., 1)."""
    offsets = torch.arange(-reach, reach + 1, device=curves.device)
    candidates = (centre + offsets).clamp(1, curves.shape[-1] - 2)
    return vertex(curves, candidates.gather(-1, curves.gather(-1, candidates).argmax(-1, keepdim=True)))


def vertex(curves: Tensor, index: Tensor) -> Tensor:
    """The top of the parabola through `index` and its neighbours, at most half a step away."""
    before, at, after = (curves.gather(-1, index + step) for step in (-1, 0, 1))
    return index + ((after - before) / (2 * (2 * at - before - after)).clamp(min=1e-9)).clamp(-0.5, 0.5)
