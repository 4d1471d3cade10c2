"""Weighted metrics for several classes. Each class is set against the rest, and all count equally."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np

from mvpd_torch.intervals import Estimate, mean_of, proportion, ratio
from mvpd_torch.tasks.scored import Scored
from mvpd_torch.tasks.two_class_metrics import ScoredTwoClasses


@dataclass(frozen=True)
class ScoredSeveralClasses(Scored):
    """`scores` is (visits, classes). A class that nobody here has plays no part in the means."""

    @classmethod
    def of_scores(cls, truth: np.ndarray, scores: np.ndarray, weights: np.ndarray) -> Self:
        return cls.of(truth, scores, scores.argmax(1), weights)

    def against_the_rest(self) -> list[ScoredTwoClasses]:
        return [
            ScoredTwoClasses.of(self.truth == index, scores, self.predicted == index, self.weights).in_folds_of(self)
            for index, scores in enumerate(self.scores.T)
        ]

    def of_the_label(self) -> ScoredTwoClasses:
        """Whether each label is right, beside its probability."""
        chosen, right = self.scores[np.arange(len(self)), self.predicted], self.truth == self.predicted
        return ScoredTwoClasses.of(right, chosen, np.ones(len(self), bool), self.weights).in_folds_of(self)

    def evidence(self) -> np.ndarray:
        return np.log(self.scores.clip(1e-9))

    def score(self, weights: np.ndarray) -> np.ndarray:
        return _mean(one.score(weights) for one in self.against_the_rest())

    def second(self, weights: np.ndarray) -> np.ndarray:
        return _mean(one.rates(weights)["sensitivity"] for one in self.against_the_rest())

    def matched_score(self, ages: np.ndarray, sexes: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return _mean(one.matched_score(ages, sexes, weights) for one in self.against_the_rest())

    def contributions(self, people: np.ndarray | None = None) -> np.ndarray:
        return np.sum([one.contributions(people) for one in self.against_the_rest()], axis=0)

    def matched_estimate(self, people: np.ndarray, persons: np.ndarray) -> Estimate:
        return mean_of([one.matched_estimate(people, persons) for one in self.against_the_rest()])

    def metrics(self) -> dict[str, float]:
        accuracy = ratio(self.weights @ (self.truth == self.predicted), self.weights.sum())
        values = {"auc": self.score(self.weights), "balanced_accuracy": self.second(self.weights), "accuracy": accuracy}
        return {name: float(value) for name, value in values.items()}

    def estimates(self, persons: np.ndarray, score_draws: np.ndarray | None = None) -> dict[str, Estimate]:
        by_class = [one.estimates(persons) for one in self.against_the_rest()]
        return {
            "auc": mean_of([found["auc"] for found in by_class]).widened(score_draws),
            "balanced_accuracy": mean_of([found["sensitivity"] for found in by_class]),
            "accuracy": proportion(self.truth == self.predicted, self.weights, persons),
        }


def _mean(by_class: Iterable[np.ndarray]) -> np.ndarray:
    values = np.stack(list(by_class))
    return ratio(np.nansum(values, axis=0), np.isfinite(values).sum(axis=0))
