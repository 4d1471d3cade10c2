"""Weighted metrics for a number."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from mvpd_torch.intervals import Estimate, average, correlation_interval, proportion, ratio
from mvpd_torch.tasks.scored import Scored

NOTABLE_CHANGE = 0.5  # standard deviations of the true values, the usual size of a change that matters
MATCHED_TERMS = 3  # age, its square and sex, each of which uses up one person's worth of evidence


@dataclass(frozen=True)
class ScoredNumbers(Scored):
    """`scores` is (visits, 3): the estimate and its interval, which is NaN for a system that gives none."""

    HEADLINE, HEADLINE_IN_WORDS, CHANCE, TELLING = "pearson_r", "correlation", 0.0, 0.3
    SECOND, WATCHED = "rmse", ("rmse", "bias")

    @classmethod
    def of_scores(cls, truth: np.ndarray, scores: np.ndarray, weights: np.ndarray) -> Self:
        return cls.of(truth, scores * [1, np.nan, np.nan], scores[:, 0], weights)

    def evidence(self) -> np.ndarray:
        return self.scores[:, :1]

    def differs(self, other: Self) -> np.ndarray:
        return np.abs(self.predicted - other.predicted) > NOTABLE_CHANGE * self.truth.std()

    def score(self, weights: np.ndarray) -> np.ndarray:
        return _correlation(self.truth, self.predicted, weights)

    def second(self, weights: np.ndarray) -> np.ndarray:
        return np.sqrt(_mean((self.predicted - self.truth) ** 2, weights))

    def matched_score(self, ages: np.ndarray, sexes: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """The partial correlation: between what age, its square and sex leave of the truth and of the estimate."""
        known = np.isfinite(ages + sexes)
        terms = np.column_stack([np.ones(len(ages)), ages, (ages - 45) ** 2, sexes])[known]
        both, roots = np.column_stack([self.truth, self.predicted])[known], np.sqrt(self.weights[known, None])
        truth, predicted = (both - terms @ np.linalg.lstsq(terms * roots, both * roots)[0]).T
        return _correlation(truth, predicted, weights[..., known])

    def matched_estimate(self, people: np.ndarray, persons: np.ndarray) -> Estimate:
        score = float(self.matched_score(people[:, 0], people[:, 1], self.weights))
        return correlation_interval(score, len(set(persons[self.contributions(people) > 0])) - MATCHED_TERMS)

    def metrics(self) -> dict[str, float]:
        weights, errors = self.weights, self.predicted - self.truth
        means = {"mae": np.abs(errors), "bias": errors, "coverage": self.covered()}
        values = {"pearson_r": self.score(weights), "rmse": self.second(weights)}
        return {name: float(v) for name, v in (values | {n: _mean(x, weights) for n, x in means.items()}).items()}

    def estimates(self, persons: np.ndarray, score_draws: np.ndarray | None = None) -> dict[str, Estimate]:
        """Fisher's interval for the correlation, Wilson's for the coverage, and Student's for the errors."""
        errors, covered = self.predicted - self.truth, self.covered()
        squared, absolute, bias = (average(x, self.weights, persons) for x in (errors**2, np.abs(errors), errors))
        return {
            "pearson_r": correlation_interval(float(self.score(self.weights)), len(set(persons))).widened(score_draws),
            "rmse": Estimate(*np.sqrt(np.clip(list(vars(squared).values()), 0, None)).tolist()),
            "mae": Estimate(*np.clip(list(vars(absolute).values()), 0, None).tolist()),
            "bias": bias,
            "coverage": Estimate() if np.isnan(covered).any() else proportion(covered, self.weights, persons),
        }

    def covered(self) -> np.ndarray:
        _, low, high = self.scores.T
        return np.where(np.isnan(low), np.nan, (low <= self.truth) & (self.truth <= high))


def _mean(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return ratio(weights @ values, weights.sum(-1))


def _correlation(x: np.ndarray, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
    x, y = x - x[:1], y - y[:1]  # so that a constant is exactly 0, and a large offset costs no precision

    def covariance(a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return _mean(a * b, weights) - _mean(a, weights) * _mean(b, weights)

    return ratio(covariance(x, y), np.sqrt((covariance(x, x) * covariance(y, y)).clip(0))).clip(-1, 1)
