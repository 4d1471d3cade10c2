"""Choosing a network's size and ridge, and its outputs for speakers whom it has not learned."""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from mvpd_torch.dataset.examples import Rows
from mvpd_torch.errors import SingularError
from mvpd_torch.nn.left_out import over_ridges, over_sizes
from mvpd_torch.nn.scorer import Scorer
from mvpd_torch.tasks import Task

RIDGES = torch.logspace(-2, 6, 33, dtype=torch.float64)
SIZES = (10, 20, 30, 50, 75, 100, 150, 200, 300, 400, 500, 750, 1000, 1500, 2000)


class Choice(NamedTuple):
    hidden: int
    ridge: float
    left_out: Tensor  # (rows, outputs), each from the network that never saw the row's speaker


@dataclass(frozen=True)
class _Hidden:
    """The first units' outputs, computed for the rows that are asked for."""

    scorer: Scorer
    features: Tensor
    units: int

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.features), self.units

    def __getitem__(self, rows: Tensor | slice) -> Tensor:
        return self.scorer.network.activations(self.scorer.inputs(self.features[rows]))[:, : self.units]


def search(scorer: Scorer, rows: Rows, task: Task, sizes: list[int], ridge: float | str) -> Choice:
    """Among the sizes, and the ridges if `ridge` is "auto": the least leave-one-speaker-out squared error."""
    features, classes, weights, persons = (column.to(scorer.mean.device) for column in rows[:4])
    targets, weights = task.encode(classes), weights * scorer.class_weights[classes]
    problem = torch.cat([targets, torch.ones_like(targets[:, :1])], 1), weights, persons

    def best(candidates: Tensor) -> tuple[int, Tensor]:
        errors = ((candidates[..., :-1] - targets).square().sum(-1) @ weights).nan_to_num(torch.inf, torch.inf)
        if errors.min() == torch.inf:
            raise SingularError("no speaker can be left out of so large a model; lower model.hidden or set a ridge")
        return int(errors.argmin()), _rebalanced(candidates[errors.argmin()], targets, weights, persons)

    def best_ridge(size: int) -> Choice:
        ridges = (RIDGES if ridge == "auto" else RIDGES.new_tensor([ridge])).to(features.device)
        index, outputs = best(over_ridges(_Hidden(scorer, features, size), *problem, ridges))
        return Choice(size, float(ridges[index]), outputs)

    # With few rows, their own small Gram matrix is quicker than a Cholesky factor over the units.
    if len(sizes) == 1 and (ridge == "auto" or (ridge != 0 and len(features) < sizes[0] / 2)):
        return best_ridge(sizes[0])
    fixed = best_ridge(sizes[-1]).ridge if isinstance(ridge, str) else float(ridge)
    candidates = over_sizes(_Hidden(scorer, features, sizes[-1]), *problem, persons.new_tensor(sizes), fixed)
    index, outputs = best(candidates)
    return best_ridge(sizes[index]) if ridge == "auto" else Choice(sizes[index], fixed, outputs)


def _rebalanced(left_out: Tensor, targets: Tensor, weights: Tensor, persons: Tensor) -> Tensor:
    """Left-out outputs (rows, outputs), as if the others' targets had been shifted to keep their mean.

    Leaving a speaker out tilts the rest against that speaker's class. Under a large ridge, that tilt is all that a
    score holds, and it would rank the speakers far worse than chance. The last column of `left_out` is the
    response to a constant target, which says how much of a shift reaches each row.
    """
    weighted = torch.cat([targets * weights[:, None], weights[:, None]], 1)
    total = weighted.sum(0)
    others = (
        total
        - weighted.new_zeros(len(persons) + int(persons.max()), len(total)).index_add_(0, persons, weighted)[persons]
    )
    return left_out[:, :-1] + (total[:-1] / total[-1] - others[:, :-1] / others[:, -1:]) * left_out[:, -1:]
