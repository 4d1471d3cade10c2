"""Weighted classification metrics. An undefined ratio is NaN, never 0.

`weights` is (rows,), or (draws, rows) to compute a whole bootstrap at once.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

MATCHED_YEARS = 5


@dataclass(frozen=True)
class Scored:
    """Held-out rows with a system's answers. Every field is (rows,)."""

    labels: np.ndarray  # true for the positive class
    scores: np.ndarray
    predicted: np.ndarray
    weights: np.ndarray

    def __getitem__(self, index: np.ndarray) -> Self:
        return type(self)(*(values[index] for values in vars(self).values()))

    def summary(self, weights: np.ndarray | None = None) -> dict[str, np.ndarray]:
        weights = self.weights if weights is None else weights
        tp, fn, fp, tn = (weights @ cell.astype(float) for cell in self._cells())
        sensitivity, specificity = ratio(tp, tp + fn), ratio(tn, tn + fp)
        return {
            "auc": auc(self.labels, self.scores, weights),
            "balanced_accuracy": (sensitivity + specificity) / 2,
            "accuracy": ratio(tp + tn, tp + fn + fp + tn),
            "sensitivity": sensitivity,
            "specificity": specificity,
            "precision": ratio(tp, tp + fp),
            "f_measure": ratio(2 * tp, 2 * tp + fp + fn),
            "g_mean": np.sqrt(sensitivity * specificity),
        }

    def figures(self) -> dict[str, float]:
        return {name: float(value) for name, value in self.summary().items()}

    def counts(self) -> dict[str, int]:
        names = ("true_positive", "false_negative", "false_positive", "true_negative")
        return {name: int(cell.sum()) for name, cell in zip(names, self._cells(), strict=True)}

    def log_odds(self) -> np.ndarray:
        """For scores that are probabilities."""
        bounded = self.scores.clip(1e-9, 1 - 1e-9)
        return np.log(bounded / (1 - bounded))

    def brier(self) -> float:
        return float(ratio(self.weights @ (self.scores - self.labels) ** 2, self.weights.sum()))

    def curves(self) -> dict[str, np.ndarray]:
        """The points of the ROC and precision-recall curves, from the highest threshold down."""
        tp, fp = (mass[::-1].cumsum() for mass in _mass_by_score(self.labels, self.scores, self.weights))
        return {
            "sensitivity": ratio(np.r_[0, tp], tp[-1]),
            "false_positive_rate": ratio(np.r_[0, fp], fp[-1]),
            "precision": ratio(np.r_[tp[0], tp], np.r_[tp[0] + fp[0], tp + fp]),
        }

    def _cells(self) -> list[np.ndarray]:
        return [truth & answer for truth in (self.labels, ~self.labels) for answer in (self.predicted, ~self.predicted)]


def ratio(top: np.ndarray | float, bottom: np.ndarray | float) -> np.ndarray:
    return np.divide(top, np.where(np.greater(bottom, 0), bottom, np.nan))


def auc(labels: np.ndarray, scores: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return ratio(*_wins_and_pairs(labels, scores, weights))


def matched_auc(scored: Scored, ages: np.ndarray, sexes: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """AUC over the pairs of one sex whose ages, in whole years, differ by five at most. NaN marks an unknown."""
    ages = np.floor(ages)
    known = np.isfinite(ages + sexes)
    totals = np.zeros((2, *weights.shape[:-1]))
    for age, sex in np.unique(np.column_stack([ages, sexes])[known & scored.labels], axis=0):
        rows = np.flatnonzero((sexes == sex) & (np.abs(ages - age) <= np.where(scored.labels, 0, MATCHED_YEARS)))
        totals += _wins_and_pairs(scored.labels[rows], scored.scores[rows], weights[..., rows])
    return ratio(*totals)


class Bootstrap:
    """Resamples whole speakers. Every statistic sees the same draws, so differences between them are paired."""

    def __init__(self, groups: np.ndarray, weights: np.ndarray, resamples: int, seed: int) -> None:
        names, self._group_of_row = np.unique(groups, return_inverse=True)
        random, count = np.random.default_rng(seed), len(names)
        draws = (np.bincount(random.integers(count, size=count), minlength=count) for _ in range(resamples))
        self._times_drawn = np.stack([np.ones(count, np.uint8), *(draw.astype(np.uint8) for draw in draws)])
        self._weights = weights

    def draw(self, statistic: Callable[[np.ndarray], dict[str, np.ndarray]]) -> dict[str, np.ndarray]:
        """Each value of `statistic(weights)` as (1 + resamples,): first on the data itself, then on each draw."""
        blocks = np.array_split(self._times_drawn, 1 + len(self._times_drawn) * len(self._weights) // 2**21)
        parts = [statistic(block[:, self._group_of_row] * self._weights) for block in blocks if len(block)]
        return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def estimate(draws: np.ndarray) -> dict[str, float]:
    """The value and its 95% percentile interval, from one of `Bootstrap.draw`'s arrays."""
    defined = draws[1:][np.isfinite(draws[1:])]
    low, high = np.percentile(defined, [2.5, 97.5]) if len(defined) else (np.nan, np.nan)
    return {"value": float(draws[0]), "low": float(low), "high": float(high)}


def _wins_and_pairs(labels: np.ndarray, scores: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    positive, negative = _mass_by_score(labels, scores, weights)
    wins = (positive * (negative.cumsum(-1) - negative / 2)).sum(-1)
    return wins, positive.sum(-1) * negative.sum(-1)


def _mass_by_score(labels: np.ndarray, scores: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The weight of each class at each distinct score, ascending: two of (..., scores)."""
    order = np.argsort(scores)
    starts = np.flatnonzero(np.diff(scores[order], prepend=-np.inf))
    ordered = weights[..., order]
    positive, negative = ordered * labels[order], ordered * ~labels[order]
    if len(starts) == len(order):
        return positive, negative
    return np.add.reduceat(positive, starts, axis=-1), np.add.reduceat(negative, starts, axis=-1)
