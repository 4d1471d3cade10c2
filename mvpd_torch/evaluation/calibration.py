"""How far the probabilities can be believed, and what acting on them would gain."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from scipy.optimize import brentq
from scipy.special import expit, logit

from mvpd_torch.intervals import Estimate, Z, average, combined, ratio
from mvpd_torch.nn.logistic import fit_logistic
from mvpd_torch.tasks import ScoredTwoClasses

SPEAKERS_PER_BIN = 25
THRESHOLDS = np.arange(1, 100) / 100  # of the decision curve
FARTHEST_LOG_ODDS = 30


@dataclass(frozen=True)
class CalibrationPoint:
    predicted: float
    observed: float


@dataclass(frozen=True)
class Calibration:
    """`intervals` holds three figures.

    brier: the mean squared error of the probabilities.
    slope: 1 is ideal. Below it the probabilities are too extreme, and below 0 they point the wrong way.
    intercept: with the slope held at 1, where 0 is ideal. Above it the probabilities are too low.
    """

    intervals: dict[str, Estimate]
    curve: list[CalibrationPoint]

    @property
    def brier(self) -> float:
        return self.intervals["brier"].value

    @property
    def slope(self) -> float:
        return self.intervals["slope"].value

    @property
    def intercept(self) -> float:
        return self.intervals["intercept"].value

    def to_json(self) -> dict[str, Any]:
        return {name: estimate.value for name, estimate in self.intervals.items()} | vars(self)


@dataclass(frozen=True)
class PredictiveValues:
    prevalence: float
    given: bool  # whether the user gave the prevalence, or it is the corpus's own
    positive: Estimate
    negative: Estimate


@dataclass(frozen=True)
class NetBenefit:
    """True positives less false positives, which weigh as the threshold's odds do, for each person who is tested."""

    threshold: float
    model: float  # of acting on those whose probability reaches the threshold
    everyone: float  # of acting on all; acting on nobody gives 0


def calibration(scored: ScoredTwoClasses, persons: np.ndarray) -> Calibration:
    """The curve's bins hold equal numbers of answers. `persons` is (visits,)."""
    speakers = len(set(persons))
    bins = np.array_split(np.argsort(scored.scores), min(max(speakers // SPEAKERS_PER_BIN, 2), 10))
    curve = [
        CalibrationPoint(
            *(float(np.average(x[rows], weights=scored.weights[rows])) for x in (scored.scores, scored.truth))
        )
        for rows in bins
    ]
    brier = average((scored.scores - scored.truth) ** 2, scored.weights, persons)
    brier = Estimate(brier.value, max(brier.low, 0), min(brier.high, 1))
    weights = scored.weights * speakers / scored.weights.sum()  # a person counts once over all repeats
    problem = scored.evidence()[:, 0], scored.truth, weights
    return Calibration({"brier": brier, "slope": _slope(*problem), "intercept": _intercept(*problem)}, curve)


def predictive_values(
    scored: ScoredTwoClasses, estimates: dict[str, Estimate], given: float | None
) -> PredictiveValues:
    prevalence = given or _prevalence(scored)

    def value(share: float, found: str, cleared: str) -> Estimate:
        """For the class that makes up `share` of the people."""
        rates = estimates[found], estimates[cleared]
        return combined(lambda hit, clear: ratio(share * hit, share * hit + (1 - share) * (1 - clear)), *rates)

    positive = value(prevalence, "sensitivity", "specificity")
    negative = value(1 - prevalence, "specificity", "sensitivity")
    return PredictiveValues(prevalence, given is not None, positive, negative)


def decision_curve(scored: ScoredTwoClasses, given: float | None) -> list[NetBenefit]:
    """After Vickers and Elkin (2006). For a `given` prevalence, the probabilities are first moved to it."""
    own = _prevalence(scored)
    prevalence = given or own
    acted = expit(scored.evidence()[:, 0] + logit(prevalence) - logit(own)) >= THRESHOLDS[:, None]
    found, alarmed = (
        ratio(acted @ (scored.weights * side), scored.weights @ side) for side in (scored.truth, ~scored.truth)
    )
    harm = (1 - prevalence) * THRESHOLDS / (1 - THRESHOLDS)
    columns = THRESHOLDS, prevalence * found - harm * alarmed, prevalence - harm
    return [NetBenefit(*row) for row in np.column_stack(columns).tolist()]


def _prevalence(scored: ScoredTwoClasses) -> float:
    return float(np.average(scored.truth, weights=scored.weights))


def _slope(log_odds: np.ndarray, truth: np.ndarray, weights: np.ndarray) -> Estimate:
    """With Wald's interval. All three are (visits,)."""
    slope, intercept = map(float, fit_logistic(*map(torch.from_numpy, (log_odds[:, None], truth, weights))))
    chances = expit(slope * log_odds + intercept)
    information = weights * chances * (1 - chances)
    return _wald(slope, information @ (log_odds - ratio(information @ log_odds, information.sum())) ** 2)


def _intercept(log_odds: np.ndarray, truth: np.ndarray, weights: np.ndarray) -> Estimate:
    """With Wald's interval. All three are (visits,)."""
    if truth.all() or not truth.any():
        return Estimate()
    intercept = brentq(lambda shift: weights @ (expit(log_odds + shift) - truth), -FARTHEST_LOG_ODDS, FARTHEST_LOG_ODDS)
    chances = expit(log_odds + intercept)
    return _wald(intercept, weights @ (chances * (1 - chances)))


def _wald(value: float, information: float) -> Estimate:
    reach = float(ratio(Z, np.sqrt(information)))
    return Estimate(value, value - reach, value + reach)
