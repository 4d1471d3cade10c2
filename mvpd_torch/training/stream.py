"""Learning chunk by chunk, and what is measured on the way. It needs no Lightning."""

import time
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from mvpd_torch.cohort import Rows
from mvpd_torch.metrics import Scored
from mvpd_torch.nn.classifier import Classifier

CURVE_POINTS = 200  # at most, so that the learning curve's cost grows no faster than the data


class Chunk(NamedTuple):
    features: Tensor  # (rows, in_features)
    labels: Tensor  # (rows,)
    weights: Tensor  # (rows,)
    indices: np.ndarray  # (rows,) positions in the training rows; they stay on the host


class Chunks:
    """Shuffled rows in chunks. It continues where it stopped, also from a checkpoint."""

    def __init__(self, columns: tuple[Tensor, Tensor, Tensor], chunk_size: int, seed: int, first_rows: int = 0) -> None:
        self._columns = columns
        order = np.random.default_rng(seed).permutation(len(columns[0]))
        cuts = range(max(chunk_size, first_rows), len(order), chunk_size)
        self._indices = np.split(order, cuts) if len(order) else []
        self._position = 0

    def __len__(self) -> int:
        return len(self._indices)

    def __iter__(self) -> Iterator[Chunk]:
        if self._position >= len(self):
            self._position = 0
        while self._position < len(self):
            indices = self._indices[self._position]
            self._position += 1
            features, labels, weights = (column[indices] for column in self._columns)
            yield Chunk(features, labels, weights, indices)

    def state_dict(self) -> dict[str, int]:
        return {"position": self._position}

    def load_state_dict(self, state: dict[str, int]) -> None:
        self._position = state["position"]


def initial_rows(classifier: Classifier) -> int:
    """Without a ridge, the first chunk must determine every output weight, and with room to spare."""
    return 0 if classifier.oselm.ridge else 2 * classifier.oselm.hidden


class Learner:
    """Learns chunks and reports on each. The test rows are only watched: nothing depends on them."""

    def __init__(self, classifier: Classifier, test: Rows | None, chunks: int) -> None:
        self._classifier, self._test = classifier, test
        self._chunks_left, self._stride = chunks, max(-(-chunks // CURVE_POINTS), 1)
        if test:
            self._test_hidden = classifier.network.activations(classifier.inputs(torch.from_numpy(test.features)))

    def learn(self, chunk: Chunk) -> dict[str, float]:
        classifier, network = self._classifier, self._classifier.oselm
        inputs, targets, weights = classifier.chunk(*chunk[:3])
        correct = (classifier.score(network(inputs)) > 0) == (targets[:, 0] > 0)
        start = time.perf_counter()
        network.partial_fit(inputs, targets, weights)
        seconds = time.perf_counter() - start
        diagonal = network.P.diagonal()
        names = ("chunk/accuracy_before_learning", "P/trace", "P/smallest_diagonal")
        values = torch.stack([correct.double().mean(), diagonal.sum(), diagonal.min()]).tolist()
        report = dict(zip(names, values, strict=True)) | {"chunk/update_ms": 1000 * seconds}
        self._chunks_left -= 1
        if self._test and self._chunks_left % self._stride == 0:
            scores = classifier.score(self._test_hidden @ network.beta).cpu().numpy()
            figures = Scored(self._test.labels, scores, scores > 0, self._test.weights).figures()
            report |= {f"learning_curve/test_{name}": figures[name] for name in ("auc", "balanced_accuracy")}
        return report
