"""A question whose answer is a number: targets, calibration and the prediction interval."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor

from mvpd_torch.config import ModelConfig
from mvpd_torch.corpus.recording import Recording
from mvpd_torch.corpus.tables.cells import as_number
from mvpd_torch.errors import MvpdError
from mvpd_torch.nn.heads import Head, NumberHead
from mvpd_torch.nn.logistic import fit_linear
from mvpd_torch.progress import listing
from mvpd_torch.tasks.number_metrics import ScoredNumbers
from mvpd_torch.tasks.scored import Scored
from mvpd_torch.tasks.task import LEAST_SLOPE, MIN_SPEAKERS, Answer, Task, branches_of

COVERAGE = 0.9  # of the prediction interval
FEWEST_SPEAKERS = 2 * MIN_SPEAKERS
MISSING_CODES = {sign * code for sign in (1, -1) for code in (99, 999, 9999, 99999)} | {-9}
_THOUSANDS = re.compile(r"-?[1-9]\d{0,2},\d{3}")


@dataclass(frozen=True)
class Number(Task):
    TYPE, SCORED = "number", ScoredNumbers
    STEADINESS = 0.5  # a number has no threshold that a small shift could cross

    classes: list[str] = field(default_factory=lambda: ["all"])
    values: list[list[str]] = field(default_factory=lambda: [[]])

    def targets(self, recordings: Sequence[Recording]) -> np.ndarray:
        return np.array([as_number(self.value(recording) or "") for recording in recordings], dtype=float)

    def class_indices(self, targets: np.ndarray) -> np.ndarray:
        return np.zeros(len(targets), int)

    def strata(self, targets: np.ndarray, persons: np.ndarray) -> np.ndarray:
        """Up to ten ranges with like numbers of visits, by each person's mean."""
        numbers = np.unique(persons, return_inverse=True)[1]
        means = np.bincount(numbers, targets) / np.bincount(numbers)
        count = int(np.clip(len(means) // FEWEST_SPEAKERS, 1, 10))
        return np.searchsorted(np.quantile(means, np.arange(1, count) / count), means.round(9))[numbers]

    def require(self, speakers: dict[str, int], only_tested: bool = False) -> None:
        if (count := sum(speakers.values())) < FEWEST_SPEAKERS:
            raise MvpdError(f"task={self.name} needs the values of {FEWEST_SPEAKERS} speakers or more, and has {count}")

    def check(self, recordings: Sequence[Recording]) -> None:
        rows = [(value, recording.path) for recording in recordings if (value := self.value(recording))]
        counts, example = Counter(value for value, _ in rows), dict(reversed(rows))
        numbers = {cell: number for cell in counts if (number := as_number(cell)) is not None}
        faults = dict.fromkeys((cell for cell in counts if cell not in numbers), "is not a number")
        commas = [cell for cell in numbers if "," in cell]
        if commas and len(commas) < len(numbers) and all(map(_THOUSANDS.fullmatch, commas)):
            faults[commas[0]] = "may have a decimal comma or a thousands separator"
        usual = set(numbers.values()) - MISSING_CODES
        if len(usual) > 2:
            low, high = 2 * min(usual) - max(usual), 2 * max(usual) - min(usual)
            faults |= {c: "looks like a code for a missing value" for c, n in numbers.items() if not low <= n <= high}
        if faults:
            lines = [f"{cell!r} {why} ({counts[cell]} row(s), such as {example[cell]})" for cell, why in faults.items()]
            raise MvpdError(
                f"task={self.name} reads its column as numbers. Write plain numbers, leave unknown values empty, "
                f"or set task_type=classes:{listing(lines)}"
            )

    def centre(self, targets: np.ndarray, weights: np.ndarray) -> float:
        if not np.ptp(targets[weights > 0]):
            raise MvpdError(f"task={self.name}: all training visits have the same value, so there is nothing to learn")
        return float(np.average(targets, weights=weights))

    def encode(self, targets: Tensor) -> Tensor:
        return targets[:, None]

    def head(self, branches: int) -> NumberHead:
        return NumberHead(branches)

    def answers(self, head: Head, answers: Tensor, people: Tensor) -> list[Answer]:
        assert isinstance(head, NumberHead)
        open_ends = dict(zip(head.limits.tolist(), ("or less", "or more"), strict=True))
        return [
            Answer(value=value, interval=(low, high), beyond=open_ends.get(value, "") if value else "")
            for value, low, high in answers.tolist()
        ]

    def columns(self, scored: Scored) -> dict[str, list]:
        values = scored.truth.tolist(), *scored.scores.T.tolist()
        return dict(zip(("truth", "value", "low", "high"), values, strict=True))

    def counts(self, scored: Scored, repeats: int = 1) -> dict[str, Any]:
        return {}

    def _baseline(self, targets: Tensor, weights: Tensor, shares: Tensor) -> Tensor:
        return weights @ targets / weights.sum()

    def _regress(self, scores: Tensor, targets: Tensor, weights: Tensor) -> tuple[Tensor, Tensor]:
        return fit_linear(scores[..., 0], targets, weights)

    def _least_strength(self, targets: Tensor) -> float:
        return LEAST_SLOPE * float(targets.std())

    def _set_decision(
        self, head: NumberHead, left_out: Tensor, targets: Tensor, weights: Tensor, config: ModelConfig
    ) -> None:
        """The interval of each combination of branches holds the left-out errors of nine in ten speakers."""
        head.limits = targets.new_tensor(_scale(float(targets.min()), float(targets.max())))
        for combination in range(len(head.reaches)):
            branches, outputs = branches_of(combination), torch.full_like(left_out, torch.nan)
            outputs[:, branches] = left_out[:, branches]
            complete = head.combinations(outputs) == combination
            if len(branches) > 1 and weights[complete].sum() < FEWEST_SPEAKERS:
                head.reaches[combination] = head.reaches[[2**branch for branch in branches]].max()
                continue
            errors, shares = (x[complete].cpu().numpy() for x in ((head(outputs)[:, 0] - targets).abs(), weights))
            level = min(COVERAGE * (1 + 1 / shares.sum()), 1)  # the next speaker is one more
            head.reaches[combination] = float(np.quantile(errors, level, weights=shares, method="inverted_cdf"))


def _scale(lowest: float, highest: float) -> list[float]:
    """Round numbers around the training values, such as 0 and 100, so that neither end is one person's value."""
    step = 10 ** math.floor(math.log10(0.99 * (highest - lowest)))
    return [step * math.floor(lowest / step), step * math.ceil(highest / step)]
