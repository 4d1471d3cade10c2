"""95% intervals. People are the unit throughout, so repeated visits and repeated folds narrow nothing."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

Z = 1.959964  # the normal distribution's 97.5th percentile


@dataclass(frozen=True)
class Estimate:
    """A value and its 95% interval. NaN means undefined."""

    value: float = math.nan
    low: float = math.nan
    high: float = math.nan

    @classmethod
    def of_draws(cls, draws: np.ndarray) -> Self:
        """The percentile interval, from the result of `Bootstrap.draw`."""
        defined = draws[1:][np.isfinite(draws[1:])]
        return cls(float(draws[0]), *np.percentile(defined, [2.5, 97.5]).tolist() if len(defined) else ())

    def widened(self, draws: np.ndarray | None) -> Self:
        """With an interval that covers that of these draws too, if there are any."""
        other = self if draws is None else self.of_draws(draws)
        return type(self)(self.value, float(np.fmin(self.low, other.low)), float(np.fmax(self.high, other.high)))

    def describe(self, digits: int = 2) -> str:
        return "{value:.{0}f} (95% interval {low:.{0}f} to {high:.{0}f})".format(digits, **vars(self))


class Bootstrap:
    """Resamples whole people. Every statistic sees the same draws, so differences between them are paired."""

    def __init__(self, persons: np.ndarray, weights: np.ndarray, resamples: int, seed: int) -> None:
        names, self._person_of_row = np.unique(persons, return_inverse=True)
        random, count = np.random.default_rng(seed), len(names)
        draws = (np.bincount(random.integers(count, size=count), minlength=count) for _ in range(resamples))
        self._times_drawn = np.stack([np.ones(count, np.uint8), *(draw.astype(np.uint8) for draw in draws)])
        self._weights = weights

    def draw(self, statistic: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """`statistic(weights)` as (1 + resamples,): first on the data itself, then on each draw."""
        blocks = np.array_split(self._times_drawn, 1 + len(self._times_drawn) * len(self._weights) // 2**21)
        return np.concatenate([statistic(b[:, self._person_of_row] * self._weights) for b in blocks if len(b)])


def proportion(hits: np.ndarray, weights: np.ndarray, persons: np.ndarray) -> Estimate:
    """Wilson's interval for the weighted share of `hits`. All three are (rows,)."""
    if not len(hits):
        return Estimate()
    people = effective_people(weights, persons)
    share = float(np.average(hits, weights=weights))
    centre, reach = (
        share + Z**2 / (2 * people),
        Z * math.sqrt(abs(share * (1 - share)) / people + (Z / people) ** 2 / 4),
    )
    low, high = (np.array([centre - reach, centre + reach]) / (1 + Z**2 / people)).clip(0, 1).tolist()
    return Estimate(share, min(low, share), max(high, share))


def average(values: np.ndarray, weights: np.ndarray, persons: np.ndarray) -> Estimate:
    """Student's interval for the weighted mean of `values`. All three are (rows,)."""
    from scipy.special import stdtrit

    if len(set(persons)) < 2:
        return Estimate(float(ratio(weights @ values, weights.sum())))
    numbers, mean = np.unique(persons, return_inverse=True)[1], float(np.average(values, weights=weights))
    people, excess = effective_people(weights, persons), np.bincount(numbers, weights * (values - mean))
    reach = float(stdtrit(people - 1, 0.975) * np.sqrt(ratio(excess @ excess * people, people - 1)) / weights.sum())
    return Estimate(mean, mean - reach, mean + reach)


def mean_of(estimates: Sequence[Estimate]) -> Estimate:
    """The mean of those that are defined, with their uncertainties squared and added."""
    values, lows, highs = np.reshape(
        [(e.value, e.low, e.high) for e in estimates if not math.isnan(e.value)], (-1, 3)
    ).T
    totals = np.array([0, -math.hypot(*(values - lows)), math.hypot(*(highs - values))]) + values.sum()
    return Estimate(*ratio(totals, len(values)).tolist())


def correlation_interval(correlation: float, people: int) -> Estimate:
    """Fisher's interval."""
    centre, reach = np.arctanh(np.clip(correlation, 1e-12 - 1, 1 - 1e-12)), Z / math.sqrt(max(people - 3, 1e-9))
    return Estimate(correlation, math.tanh(centre - reach), math.tanh(centre + reach))


def combined(function: Callable[[Any, Any], Any], first: Estimate, second: Estimate) -> Estimate:
    """For a ratio that rises with two independent proportions, by squaring and adding their effects (Newcombe)."""
    value = float(function(first.value, second.value))
    below, above = (
        math.hypot(function(a, second.value) - value, function(first.value, b) - value)
        for a, b in ((first.low, second.low), (first.high, second.high))
    )
    return Estimate(value, *np.clip([value - below, value + above], 0, 1).tolist())


def auc_interval(auc: float, positives: float, negatives: float) -> Estimate:
    """Newcombe's score interval (2006, method 5). Unlike a bootstrap, it stays wide for a perfect small test."""
    if math.isnan(auc):
        return Estimate()
    true = np.linspace(0, 1, 10_001)
    others = (positives + negatives) / 2 - 1
    variance = true * (1 - true) * (1 + others * ((1 - true) / (2 - true) + true / (1 + true)))
    plausible = np.r_[auc, true[(true - auc) ** 2 <= Z**2 * variance / (positives * negatives)]]
    return Estimate(auc, float(plausible.min()), float(plausible.max()))


def ratio(top: np.ndarray | float, bottom: np.ndarray | float) -> np.ndarray:
    return np.divide(top, np.where(np.greater(bottom, 0), bottom, np.nan))


def effective_people(weights: np.ndarray, persons: np.ndarray) -> float:
    """The number of people if all weigh the same, and otherwise fewer. Both arrays are (rows,)."""
    totals = np.bincount(np.unique(persons, return_inverse=True)[1], weights)
    return float(ratio(totals.sum() ** 2, totals @ totals))
