"""From the features of a visit's takes to one answer."""

from collections.abc import Callable, Mapping
from typing import Self

import torch
from torch import Tensor, nn

from mvpd_torch.nn.elm import keep_float64
from mvpd_torch.nn.heads import Head
from mvpd_torch.nn.known_text import KnownText
from mvpd_torch.nn.scorer import Scorer


class Model(nn.Module):
    """A scorer for each branch, and the head that joins their outputs.

    A branch is one set of features of one kind of recording. A vowel model has the single branch `a`.
    """

    def __init__(self, scorers: Mapping[str, Scorer], head: Head, text: KnownText | None = None) -> None:
        super().__init__()
        self.branches = dict(scorers)
        self.scorers = nn.ModuleList(scorers.values())  # users name the kinds, and their names make unsafe keys
        self.head = head
        self.text = text  # if an encoder hears its speech

    @property
    def device(self) -> torch.device:
        return next(self.head.buffers()).device

    def forward(self, takes: Mapping[str, tuple[Tensor, Tensor]], visits: int) -> Tensor:
        """The answer for each visit, (visits,).

        `takes` holds, by branch, the features (takes, in_features) and the visit that each belongs to (takes,).
        """
        return self.head(self.outputs(takes, visits))

    def outputs(self, takes: Mapping[str, tuple[Tensor, Tensor]], visits: int) -> Tensor:
        """What the head is given: (visits, branches, outputs), NaN where a visit has no take."""
        outputs = {name: visit_means(self.branches[name](x), owners, visits) for name, (x, owners) in takes.items()}
        beta = next(iter(self.branches.values())).network.beta
        absent = beta.new_full((visits, beta.shape[1]), torch.nan)
        return torch.stack([outputs.get(name, absent) for name in self.branches], 1)

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        return super()._apply(keep_float64(fn), recurse)


def visit_means(values: Tensor, owners: Tensor, visits: int) -> Tensor:
    """The mean over each visit's takes: (takes, columns) and (takes,) -> (visits, columns), NaN without a take."""
    owners, totals = owners.to(values.device), values.new_zeros(visits, values.shape[1])
    counts = values.new_zeros(visits).index_add_(0, owners, values.new_ones(len(values)))
    return totals.index_add_(0, owners, values) / counts[:, None]
