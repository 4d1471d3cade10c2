"""Choosing a network's size and ridge, and its outputs for speakers whom it has not learned."""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from mvpd_torch.errors import SingularError
from mvpd_torch.nn.left_out import over_ridges, over_sizes
from mvpd_torch.training.design import Design

RIDGES = torch.logspace(-2, 6, 33, dtype=torch.float64)
SIZES = (10, 20, 30, 50, 75, 100, 150, 200, 300, 400, 500, 750, 1000, 1500, 2000)


class Choice(NamedTuple):
    hidden: int
    ridge: float
    left_out: Tensor  # (takes, outputs), each from the network that never saw the take's speaker


@dataclass(frozen=True)
class _FirstUnits:
    design: Design
    units: int

    @property
    def shape(self) -> tuple[int, int]:
        return self.design.shape[0], self.units

    def __getitem__(self, rows: Tensor | slice) -> Tensor:
        return self.design[rows][:, : self.units]


def search(design: Design, sizes: list[int], ridge: float | str) -> Choice:
    """Among the sizes, and the ridges if `ridge` is "auto": the least leave-one-speaker-out squared error."""
    targets, weights, persons, originals = design.targets, design.weights, design.persons, design.is_original
    problem = torch.cat([targets, originals[:, None]], 1), weights, persons

    def best(candidates: Tensor) -> tuple[int, Tensor]:
        errors = ((candidates[..., :-1] - targets).square().sum(-1) @ weights).nan_to_num(torch.inf, torch.inf)
        if errors.min() == torch.inf:
            raise SingularError("no speaker can be left out of so large a model; lower model.hidden or set a ridge")
        columns = candidates[errors.argmin()], targets, weights, persons
        return int(errors.argmin()), _rebalanced(*(column[:: design.versions] for column in columns))

    def best_ridge(size: int) -> Choice:
        ridges = (RIDGES if ridge == "auto" else RIDGES.new_tensor([ridge])).to(weights.device)
        index, outputs = best(over_ridges(_FirstUnits(design, size), *problem, ridges))
        return Choice(size, float(ridges[index]), outputs)

    # With few rows, their own small Gram matrix is quicker than a Cholesky factor over the units.
    if len(sizes) == 1 and (ridge == "auto" or (ridge != 0 and len(weights) < sizes[0] / 2)):
        return best_ridge(sizes[0])
    fixed = best_ridge(sizes[-1]).ridge if isinstance(ridge, str) else float(ridge)
    index, outputs = best(over_sizes(design, *problem, persons.new_tensor(sizes), fixed))
    return best_ridge(sizes[index]) if ridge == "auto" else Choice(sizes[index], fixed, outputs)


def _rebalanced(left_out: Tensor, targets: Tensor, weights: Tensor, persons: Tensor) -> Tensor:
    """Left-out outputs (takes, outputs), as if the others' targets had been shifted to keep their mean.

    Leaving a speaker out tilts the rest against that speaker's class. Under a large ridge, that tilt is all that a
    score holds, and it would rank the speakers far worse than chance. The last column of `left_out` is the
    response to a constant target, which says how much of a shift reaches each take.
    """
    sums = torch.cat([targets * weights[:, None], weights[:, None]], 1)
    by_person = sums.new_zeros(int(persons.max()) + 1, sums.shape[1]).index_add_(0, persons, sums)
    everyone = sums.sum(0)
    others = everyone - by_person[persons]
    return left_out[:, :-1] + (everyone[:-1] / everyone[-1] - others[:, :-1] / others[:, -1:]) * left_out[:, -1:]
