"""Learning chunk by chunk, and what is measured on the way."""

import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from mvpd_torch.dataset.examples import Examples
from mvpd_torch.nn.model import visit_means
from mvpd_torch.tasks import Number
from mvpd_torch.training.fit import Fit

REPORT_SECONDS = 2
CURVE_POINTS = 200  # at most, so that the learning curve's cost grows no faster than the data

LogScalars = Callable[[Mapping[str, float], int], None]  # takes the values, and how many visits are learned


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


class _Noted(NamedTuple):
    """One chunk, with its tensors still on the device."""

    visits: np.ndarray
    learned: int  # visits in all, after it
    seconds: float
    before: Tensor  # the outputs for its visits before they were learned
    test: Tensor | None  # the outputs for the test visits afterwards
    P: Tensor | None  # its trace and smallest diagonal entry, unless they would cost an inverse


class Monitor:
    """Has a fit learn chunks, and logs a report on each. The test visits are only watched: nothing depends on them.

    Reading a value makes the host wait for a GPU, so the reports of many chunks are made together.
    """

    def __init__(self, fit: Fit, test: Examples | None, chunks: int, log: LogScalars) -> None:
        self._fit = fit
        self._test = test
        self._log = log
        self._chunks = chunks
        self._done = 0
        self._stride = max(-(-chunks // CURVE_POINTS), 1)
        self._reported = time.perf_counter()
        self._noted: list[_Noted] = []
        self._test_hidden = []  # for each branch, (visits, hidden); it never changes, unlike the weights after it
        if test:
            for name, scorer in fit.model.branches.items():
                features, owners = test.takes[name].originals()
                hidden = scorer.network.activations(scorer.inputs(features.reshape(-1, len(scorer.mean))))
                self._test_hidden.append(visit_means(hidden, owners, len(test)))

    def learn(self, visits: np.ndarray) -> None:
        fit, networks = self._fit, [scorer.oselm for scorer in self._fit.model.branches.values()]
        before, start = fit.outputs(visits), time.perf_counter()
        fit.learn(visits)
        seconds, test, P = time.perf_counter() - start, None, None
        self._done += 1
        # After a large chunk P costs an inverse, so it is then computed only for chunks 1, 2, 4, 8 ... and the last.
        wanted = self._done.bit_count() == 1 or self._done == self._chunks
        diagonals = [d for n in networks if (d := n.P.diagonal() if wanted else n.P_diagonal) is not None]
        if len(diagonals) == len(networks):
            P = torch.stack([torch.cat(diagonals).sum(), torch.cat(diagonals).min()])
        if self._test and (self._chunks - self._done) % self._stride == 0:
            test = torch.stack([hidden @ n.beta for hidden, n in zip(self._test_hidden, networks, strict=True)], 1)
        self._noted.append(_Noted(visits, int(fit.learned.sum()), seconds, before, test, P))
        if self._done == self._chunks or time.perf_counter() - self._reported > REPORT_SECONDS:
            self.flush()

    def flush(self) -> None:
        """Log the chunks that are not logged yet."""
        for chunk in self._noted:
            self._log(self._report(chunk), chunk.learned)
        self._noted = []
        self._reported = time.perf_counter()

    def _report(self, chunk: _Noted) -> dict[str, float]:
        fit = self._fit
        before = fit.judge(chunk.before, replace(fit.examples, takes={})[chunk.visits])
        metric = "mae" if isinstance(fit.examples.task, Number) else "accuracy"
        report = {f"chunk/{metric}_before_learning": before.metrics()[metric], "chunk/update_ms": 1000 * chunk.seconds}
        if chunk.P is not None:
            report |= zip(("P/trace", "P/smallest_diagonal"), chunk.P.tolist(), strict=True)
        if self._test and chunk.test is not None:
            metrics = fit.judge(chunk.test, self._test).metrics()
            report |= {f"learning_curve/test_{name}": metrics[name] for name in (before.HEADLINE, before.SECOND)}
        return report
