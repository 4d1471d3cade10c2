"""The least-squares problem of one branch.

Each take gives a row that asks for its target. Each of its edited copies gives a row that asks the output not to
move: the copy's hidden outputs less the take's own, with the target 0.
"""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from mvpd_torch.dataset.examples import Examples
from mvpd_torch.nn.model import visit_means
from mvpd_torch.nn.scorer import Scorer

TILE_ROWS = 8192  # at most in one update, which bounds memory


class Design:
    """Rows run over the takes, with each take's versions together. Indexing computes their hidden outputs."""

    def __init__(self, scorer: Scorer, examples: Examples, branch: str, steadiness: float | None) -> None:
        self.scorer, self._takes, device = scorer, examples.takes[branch], scorer.mean.device
        self.versions = self._takes.features.shape[1]
        self._features = torch.from_numpy(self._takes.features).flatten(0, 1).to(device)
        owners = self._takes.owners.repeat(self.versions)
        targets, classes, self.persons, weights = (
            torch.from_numpy(column).to(device)
            for column in (
                examples.targets[owners],
                examples.classes[owners],
                examples.person_numbers[owners],
                examples.take_weights(branch).repeat(self.versions),
            )
        )
        self.is_original = torch.arange(len(owners), device=device) % self.versions == 0  # (rows,)
        self.targets = (examples.task.encode(targets) - scorer.centre) * self.is_original[:, None]  # (rows, outputs)
        weights, steadiness = weights * scorer.class_weights[classes], steadiness or examples.task.STEADINESS
        self.weights = weights.where(self.is_original, weights * steadiness / max(self.versions - 1, 1))  # (rows,)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self._features), self.scorer.network.hidden

    def __getitem__(self, rows: Tensor | slice) -> Tensor:
        """(rows, hidden). A tensor of indices must hold whole takes, each with its versions in order."""
        if isinstance(rows, slice):
            start, stop, _ = rows.indices(len(self._features))
            before, after = start % self.versions, -stop % self.versions
            return self._differences(self._features[start - before : stop + after])[before : before + stop - start]
        return self._differences(self._features[rows])

    def tiles(self, visits: np.ndarray) -> Iterator[tuple[Tensor, Tensor, Tensor]]:
        """The hidden outputs, targets and weights of these visits' rows."""
        rows = (self._takes.of_visits(visits)[0][:, None] * self.versions + np.arange(self.versions)).ravel()
        for tile in self._on_device(rows).split(max(TILE_ROWS, 2 * self.shape[1]) // self.versions * self.versions):
            yield self[tile], self.targets[tile], self.weights[tile]

    def outputs(self, visits: np.ndarray) -> Tensor:
        """What the network now gives for these visits: (visits, outputs), NaN without a take."""
        takes, places = self._takes.of_visits(visits)
        outputs = self.scorer(self._features[self._on_device(takes * self.versions)])
        return visit_means(outputs, self._on_device(places), len(visits))

    def _differences(self, features: Tensor) -> Tensor:
        hidden = self.scorer.network.activations(self.scorer.inputs(features))
        by_take = hidden.view(-1, self.versions, hidden.shape[1])
        by_take[:, 1:] -= by_take[:, :1]
        return hidden

    def _on_device(self, indices: np.ndarray) -> Tensor:
        return torch.from_numpy(indices).to(self.weights.device, non_blocking=True)
