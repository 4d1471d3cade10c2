"""Padded sequences, and statistics over their valid part."""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

TINY = 1e-20  # keeps ratios finite in silence
FADE_SECONDS = 0.03
FLOOR = 1e-5  # of a recording's mean power: above the noise that 16-bit storage adds to a quiet one


@dataclass(frozen=True)
class Track:
    """Values in time. Those beyond a row's length are finite but meaningless, and reach no statistic."""

    values: Tensor  # (batch, steps, channels)
    lengths: Tensor  # (batch,)
    rate: float  # steps a second

    def like(self, values: Tensor) -> "Track":
        """Other values on the same steps."""
        return Track(values, self.lengths, self.rate)

    def framed(self, values: Tensor, size: int, hop: int = 1) -> "Track":
        """Values computed from windows of `size` steps, `hop` apart."""
        return Track(values, (self.lengths - size) // hop + 1, self.rate / hop)

    def difference(self, lag: int = 1) -> "Track":
        return self.framed(self.values[:, lag:] - self.values[:, :-lag], lag + 1)

    @cached_property
    def valid(self) -> Tensor:
        """(batch, steps, 1)."""
        steps = torch.arange(self.values.shape[1], device=self.values.device)
        return (steps < self.lengths[:, None])[..., None]

    @cached_property
    def weights(self) -> Tensor:
        """(batch, steps, 1), summing to one. Both ends fade, so the exact cut of a voice matters little."""
        steps = torch.arange(self.values.shape[1], device=self.values.device, dtype=self.values.real.dtype)
        from_end = torch.minimum(steps + 1, self.lengths[:, None] - steps)
        weights = from_end.clamp(0, max(1.0, FADE_SECONDS * self.rate))
        return (weights / weights.sum(1, keepdim=True))[..., None]

    def mean(self, values: Tensor | None = None) -> Tensor:
        """Over time, of this track or of other values on its steps: (batch, channels)."""
        values = self.values if values is None else values
        return (self.weights.mT.to(values.dtype) @ values)[:, 0]

    def median(self) -> Tensor:
        """(batch, channels)."""
        return self.values.where(self.valid, torch.nan).nanmedian(1).values

    def sd(self) -> Tensor:
        """(batch, channels)."""
        return self.mean((self.values - self.mean()[:, None]).square()).sqrt()

    def relative(self) -> "Track":
        """Powers as multiples of their overall mean, plus `FLOOR`."""
        level = self.mean().mean(1)[:, None, None] + TINY
        return self.like(self.values / level + FLOOR)
