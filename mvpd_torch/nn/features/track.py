"""Padded sequences, and statistics over their valid part."""

from dataclasses import dataclass, field

import torch
from torch import Tensor

from mvpd_torch.nn.features.memo import memoised

TINY = 1e-20  # keeps ratios finite in silence
FADE_SECONDS = 0.03
FLOOR = 1e-5  # of a recording's mean power: above the noise that 16-bit storage adds to a quiet one


@dataclass(frozen=True)
class Track:
    """Values in time. Those beyond a row's length are finite but meaningless, and reach no statistic."""

    values: Tensor  # (batch, steps, channels)
    lengths: Tensor  # (batch,)
    rate: float  # steps a second
    memo: dict[str, Tensor] = field(default_factory=dict, repr=False)  # shared by the tracks on these steps

    def like(self, values: Tensor) -> "Track":
        """Other values on the same steps."""
        return Track(values, self.lengths, self.rate, self.memo)

    def framed(self, values: Tensor, size: int, hop: int = 1) -> "Track":
        """Values computed from windows of `size` steps, `hop` apart."""
        return Track(values, (self.lengths - size) // hop + 1, self.rate / hop)

    def difference(self, lag: int = 1) -> "Track":
        return self.framed(self.values[:, lag:] - self.values[:, :-lag], lag + 1)

    @memoised
    def valid(self) -> Tensor:
        """(batch, steps, 1)."""
        steps = torch.arange(self.values.shape[1], device=self.values.device)
        return (steps < self.lengths[:, None])[..., None]

    @memoised
    def weights(self) -> Tensor:
        """(batch, steps, 1), summing to one. Both ends fade, so the exact cut of a voice matters little."""
        steps = torch.arange(self.values.shape[1], device=self.values.device, dtype=self.values.dtype)
        from_end = torch.minimum(steps + 1, self.lengths[:, None] - steps)
        weights = from_end.clamp(0.0, max(1.0, FADE_SECONDS * self.rate))
        return (weights / weights.sum(1, keepdim=True))[..., None]

    def mean(self, values: Tensor | None = None) -> Tensor:
        """Over time, of this track or of other values on its steps: (batch, channels)."""
        values = self.values if values is None else values
        return self.weights.mT.bmm(values)[:, 0]

    def median(self) -> Tensor:
        """(batch, channels). By sorting, since `nanmedian` is neither exportable nor deterministic on CUDA."""
        ranked = self.values.where(self.valid, torch.inf).sort(1).values
        return ranked.gather(1, ((self.lengths - 1) // 2)[:, None, None].expand(-1, 1, ranked.shape[2]))[:, 0]

    def sd(self) -> Tensor:
        """(batch, channels)."""
        return self.mean((self.values - self.mean()[:, None]).square()).sqrt()

    def relative(self) -> "Track":
        """Powers as multiples of their overall mean, plus `FLOOR`."""
        level = self.mean().mean(1)[:, None, None] + TINY
        return self.like(self.values / level + FLOOR)
