"""Learning chunk by chunk, and what is measured on the way."""

import time
from collections.abc import Iterator

import numpy as np
import torch

from mvpd_torch.dataset.examples import Examples
from mvpd_torch.nn.model import visit_means
from mvpd_torch.tasks import Number
from mvpd_torch.training.fit import Fit

CURVE_POINTS = 200  # at most, so that the learning curve's cost grows no faster than the data


class Chunks:
    """The indices of visits, shuffled and in chunks. It continues where it stopped, also from a checkpoint."""

    def __init__(self, visits: np.ndarray, chunk_size: int, seed: int, first_chunk: int = 0) -> None:
        order = np.random.default_rng(seed).permutation(visits)
        cuts = range(max(chunk_size, first_chunk), len(order), chunk_size)
        self._chunks = np.split(order, cuts) if len(order) else []
        self._position = 0

    def __len__(self) -> int:
        return len(self._chunks)

    def __iter__(self) -> Iterator[np.ndarray]:
        if self._position >= len(self):
            self._position = 0
        while self._position < len(self):
            self._position += 1
            yield self._chunks[self._position - 1]

    def state_dict(self) -> dict[str, int]:
        return {"position": self._position}

    def load_state_dict(self, state: dict[str, int]) -> None:
        self._position = state["position"]


class Monitor:
    """Has a fit learn chunks, and reports on each. The test visits are only watched: nothing depends on them."""

    def __init__(self, fit: Fit, test: Examples | None, chunks: int) -> None:
        self._fit, self._test = fit, test
        self._chunks_left, self._stride = chunks, max(-(-chunks // CURVE_POINTS), 1)
        self._test_hidden = []  # for each branch, (visits, hidden); it never changes, unlike the weights after it
        if test:
            for name, scorer in fit.model.branches.items():
                features, owners = test.takes[name].originals()
                hidden = scorer.network.activations(scorer.inputs(features.reshape(-1, len(scorer.mean))))
                self._test_hidden.append(visit_means(hidden, owners, len(test)))

    def learn(self, visits: np.ndarray) -> dict[str, float]:
        fit, networks = self._fit, [scorer.oselm for scorer in self._fit.model.branches.values()]
        before = fit.score(fit.examples[visits])
        start = time.perf_counter()
        fit.learn(visits)
        seconds = time.perf_counter() - start
        diagonal = torch.cat([network.P.diagonal() for network in networks])
        trace, smallest = torch.stack([diagonal.sum(), diagonal.min()]).tolist()
        first = "mae" if isinstance(fit.examples.task, Number) else "accuracy"
        report = {
            f"chunk/{first}_before_learning": before.metrics()[first],
            "chunk/update_ms": 1000 * seconds,
            "P/trace": trace,
            "P/smallest_diagonal": smallest,
        }
        self._chunks_left -= 1
        if self._test and self._chunks_left % self._stride == 0:
            outputs = [hidden @ network.beta for hidden, network in zip(self._test_hidden, networks, strict=True)]
            metrics = fit.judge(torch.stack(outputs, 1), self._test).metrics()
            report |= {f"learning_curve/test_{name}": metrics[name] for name in (before.HEADLINE, before.SECOND)}
        return report
