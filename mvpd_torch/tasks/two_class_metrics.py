"""Weighted metrics for two classes."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from mvpd_torch.intervals import Estimate, auc_interval, combined, effective_people, proportion, ratio
from mvpd_torch.tasks.scored import Scored

MATCHED_YEARS = 5


@dataclass(frozen=True)
class ScoredTwoClasses(Scored):
    """`truth` and `predicted` are true for the positive class, and `scores` is (visits,)."""

    WATCHED = ("sensitivity", "specificity")

    @classmethod
    def of(cls, truth: np.ndarray, scores: np.ndarray, predicted: np.ndarray, weights: np.ndarray) -> Self:
        return super().of(truth.astype(bool), scores, predicted.astype(bool), weights)

    @classmethod
    def of_scores(cls, truth: np.ndarray, scores: np.ndarray, weights: np.ndarray) -> Self:
        return cls.of(truth, scores[:, 0], scores[:, 0] >= 0, weights)

    def evidence(self) -> np.ndarray:
        """The log odds."""
        bounded = self.scores[:, None].clip(1e-9, 1 - 1e-9)
        return np.log(bounded / (1 - bounded))

    def second(self, weights: np.ndarray) -> np.ndarray:
        return self.rates(weights)[self.SECOND]

    def metrics(self) -> dict[str, float]:
        values = {"auc": self.score(self.weights)} | self.rates(self.weights)
        return {name: float(value) for name, value in values.items()}

    def rates(self, weights: np.ndarray) -> dict[str, np.ndarray]:
        """The metrics that follow from the decisions."""
        tp, fn, fp, tn = (weights @ cell.astype(float) for cell in self._cells())
        return _rates(ratio(tp, tp + fn), ratio(tn, tn + fp), tp + fn, tn + fp)

    def score(self, weights: np.ndarray) -> np.ndarray:
        return ratio(*self._wins_and_pairs(weights))

    def matched_score(self, ages: np.ndarray, sexes: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """AUC over the pairs of one sex whose ages, in whole years, differ by five at most."""
        totals = np.zeros((2, *weights.shape[:-1]))
        for rows in self._matched_groups(ages, sexes):
            totals += self[rows]._wins_and_pairs(weights[..., rows])
        return ratio(*totals)

    def contributions(self, people: np.ndarray | None = None) -> np.ndarray:
        """The weight of the pairs that each answer is in. It is 0 in a fold that lacks the other class."""
        if people is None:
            cells = 2 * self.folds + self.truth
            return self.weights * np.bincount(cells, self.weights, 2 * self.folds.max(initial=0) + 2)[cells ^ 1]
        found = np.zeros(len(self))
        for rows in self._matched_groups(*people.T):
            found[rows] += self[rows].contributions()
        return found

    def matched_estimate(self, people: np.ndarray, persons: np.ndarray) -> Estimate:
        auc = self.matched_score(people[:, 0], people[:, 1], self.weights)
        return self._with_interval(float(auc), self.contributions(people), persons)

    def estimates(self, persons: np.ndarray, score_draws: np.ndarray | None = None) -> dict[str, Estimate]:
        """Proportions get Wilson's interval, and the AUC Newcombe's."""

        def share(hits: np.ndarray, among: np.ndarray) -> Estimate:
            return proportion(hits[among], self.weights[among], persons[among])

        def rate(name: str, sensitivity: np.ndarray, specificity: np.ndarray) -> np.ndarray:
            return _rates(sensitivity, specificity, self.weights @ self.truth, self.weights @ ~self.truth)[name]

        right, everyone = self.truth == self.predicted, np.ones(len(self), bool)
        sensitivity, specificity = share(right, self.truth), share(right, ~self.truth)
        auc = self._with_interval(float(self.score(self.weights)), self.contributions(), persons)
        estimates = {"auc": auc.widened(score_draws)}
        for name in self.rates(self.weights):
            estimates[name] = combined(partial(rate, name), sensitivity, specificity)
        direct = {"accuracy": share(right, everyone), "precision": share(right, self.predicted)}
        return estimates | direct | {"sensitivity": sensitivity, "specificity": specificity}

    def counts(self) -> dict[str, int]:
        names = ("true_positive", "false_negative", "false_positive", "true_negative")
        return {name: int(cell.sum()) for name, cell in zip(names, self._cells(), strict=True)}

    def curves(self) -> dict[str, np.ndarray]:
        """The points of the ROC and precision-recall curves over all folds, from the highest threshold down."""
        tp, fp = (mass[::-1].cumsum() for mass in self.pooled()._mass_by_score(self.weights)[:2])
        return {
            "sensitivity": ratio(np.r_[0, tp], tp[-1]),
            "false_positive_rate": ratio(np.r_[0, fp], fp[-1]),
            "precision": ratio(np.r_[tp[0], tp], np.r_[tp[0] + fp[0], tp + fp]),
        }

    def _matched_groups(self, ages: np.ndarray, sexes: np.ndarray) -> Iterator[np.ndarray]:
        """The indices of the positive visits of each age and sex, with those of the negative ones that match them."""
        ages = np.floor(ages)
        known = np.isfinite(ages + sexes)
        for age, sex in np.unique(np.column_stack([ages, sexes])[known & self.truth], axis=0):
            yield np.flatnonzero((sexes == sex) & (np.abs(ages - age) <= np.where(self.truth, 0, MATCHED_YEARS)))

    def _with_interval(self, auc: float, contributions: np.ndarray, persons: np.ndarray) -> Estimate:
        sides = self.truth, ~self.truth
        return auc_interval(auc, *(effective_people(contributions[side], persons[side]) for side in sides))

    def _cells(self) -> list[np.ndarray]:
        return [side & answer for side in (self.truth, ~self.truth) for answer in (self.predicted, ~self.predicted)]

    def _wins_and_pairs(self, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The weight of the pairs within a fold whose positive visit scores higher, and of all such pairs."""
        if not len(self):
            return np.zeros(weights.shape[:-1]), np.zeros(weights.shape[:-1])
        positive, negative, folds = self._mass_by_score(weights)
        starts = np.flatnonzero(np.diff(folds, prepend=-1))
        positives, negatives = (np.add.reduceat(mass, starts, axis=-1) for mass in (positive, negative))
        in_earlier_folds = (positives * (negatives.cumsum(-1) - negatives)).sum(-1)
        wins = (positive * (negative.cumsum(-1) - negative / 2)).sum(-1) - in_earlier_folds
        return wins, (positives * negatives).sum(-1)

    def _mass_by_score(self, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The weight of each class (..., scores) at each distinct fold and score, ascending, and those folds."""
        order = np.lexsort([self.scores, self.folds])
        folds, labels, ordered = self.folds[order], self.truth[order], weights[..., order]
        starts = np.flatnonzero((np.diff(self.scores[order], prepend=-np.inf) != 0) | (np.diff(folds, prepend=-1) != 0))
        positive, negative = ordered * labels, ordered * ~labels
        if len(starts) == len(order):
            return positive, negative, folds
        return np.add.reduceat(positive, starts, axis=-1), np.add.reduceat(negative, starts, axis=-1), folds[starts]


def _rates(
    sensitivity: np.ndarray, specificity: np.ndarray, positives: np.ndarray, negatives: np.ndarray
) -> dict[str, np.ndarray]:
    tp, tn = np.nan_to_num(sensitivity * positives), np.nan_to_num(specificity * negatives)
    return {
        "balanced_accuracy": (sensitivity + specificity) / 2,
        "accuracy": ratio(tp + tn, positives + negatives),
        "sensitivity": sensitivity,
        "specificity": specificity,
        "precision": ratio(tp, tp + (negatives - tn)),
        "f_measure": ratio(2 * tp, tp + positives + (negatives - tn)),
        "g_mean": np.sqrt(sensitivity * specificity),
    }
