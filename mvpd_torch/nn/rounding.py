"""How far rounding errors in the OSELM's sums can move β. They are harmless until rows are subtracted."""

from dataclasses import dataclass, replace
from typing import Self

import torch
from torch import Tensor

from mvpd_torch.nn import linalg
from mvpd_torch.nn.blas import Matrix

TOLERANCE = 1e-5  # relative to the size of the targets and of β
PROBES = 8
MARGIN = 10  # errors build up over many updates, and few probes give a rough estimate


@dataclass(frozen=True)
class Rounding:
    """A simulation of the errors, since a bound on them would refuse most removals that are sound.

    The sums are P⁻¹ above TᵀH. Their error is modelled as u vᵀ, where u and v (hidden + outputs,) are random, and
    each column of a matrix of probes is a draw of them.
    """

    largest_P: Tensor | float = 0.0  # when the covariance form began. P shrinks from there, but its errors do not
    inversions: int = 0
    probes: Tensor | float = 0.0  # (hidden + outputs, PROBES), for the errors that came from P
    variances: Tensor | float = 0.0  # (hidden + outputs,), of those that subtracting has left in each row

    def with_P(self, largest: Tensor | float) -> Self:
        return replace(self, largest_P=largest)

    def after_inverting(self, sums: Tensor) -> Self:
        """An error E in P becomes P⁻¹ E P⁻¹ in the sums that are made from it."""
        draws = _normal(sums.shape[1], self.inversions + 1, sums) * (linalg.EPSILON * _on(sums, self.largest_P)) ** 0.5
        return replace(self, probes=sums @ draws + _on(sums, self.probes), inversions=self.inversions + 1)

    def before_subtracting(self, sums: Tensor) -> Self:
        """The difference keeps the absolute errors of the larger sums."""
        diagonal = sums.diagonal()
        sizes = torch.cat([diagonal, sums[len(diagonal) :].square().amax(1) / diagonal.max()])
        return replace(self, variances=(linalg.EPSILON * sizes).square() + _on(sums, self.variances))

    def joined(self, other: Self, sums: Tensor) -> Self:
        """For the total of two models' sums."""
        probes = _on(sums, self.probes) + _on(sums, other.probes)
        return replace(self, probes=probes, variances=_on(sums, self.variances) + _on(sums, other.variances))

    def spoils(self, factor: Matrix, beta: Matrix, targets: Tensor) -> Tensor:
        """After subtracting: whether any column of β is likely to be too far off, given the factor of P⁻¹."""
        assert isinstance(self.variances, Tensor)
        factor, beta = torch.as_tensor(factor), torch.as_tensor(beta)
        probes = _normal(len(self.variances), 0, beta) * self.variances[:, None] ** 0.25 + _on(beta, self.probes)
        units, outputs = probes[: len(beta)], probes[len(beta) :]
        magnified = linalg.solve(factor, units).square().sum(0).mean().sqrt()
        error = MARGIN * magnified * (beta.T @ units - outputs).square().mean(1).sqrt()
        return (error > TOLERANCE * (targets.abs().amax(0) + beta.square().mean(0).sqrt())).any()


def _normal(rows: int, seed: int, like: Tensor) -> Tensor | float:
    generator = torch.Generator().manual_seed(seed)
    return _on(like, torch.randn(rows, PROBES, generator=generator, dtype=like.dtype, device="cpu"))


def _on(like: Tensor, values: Tensor | float) -> Tensor | float:
    """The model may have moved to another device since these were made."""
    return values.to(like.device, non_blocking=not like.is_cpu) if isinstance(values, Tensor) else values
