"""How far the probabilities can be believed."""

from dataclasses import dataclass

import numpy as np
import torch

from mvpd_torch.intervals import Estimate, combined, ratio
from mvpd_torch.nn.logistic import fit_logistic
from mvpd_torch.tasks import ScoredTwoClasses


@dataclass(frozen=True)
class CalibrationPoint:
    predicted: float
    observed: float


@dataclass(frozen=True)
class Calibration:
    brier: float
    slope: float  # 1 is ideal; below it, the probabilities are too extreme
    intercept: float  # 0 is ideal
    curve: list[CalibrationPoint]


@dataclass(frozen=True)
class PredictiveValues:
    prevalence: float
    given: bool  # whether the user gave the prevalence, or it is the corpus's own
    positive: Estimate
    negative: Estimate


def calibration(scored: ScoredTwoClasses, speakers: int) -> Calibration:
    """The curve's bins hold equal numbers of answers."""
    columns = (scored.evidence(), scored.truth, scored.weights)
    slope, intercept = fit_logistic(*map(torch.from_numpy, columns))
    curve = [
        CalibrationPoint(
            *(float(np.average(x[rows], weights=scored.weights[rows])) for x in (scored.scores, scored.truth))
        )
        for rows in np.array_split(np.argsort(scored.scores), min(max(speakers // 25, 2), 10))
    ]
    return Calibration(scored.brier(), float(slope), float(intercept), curve)


def predictive_values(
    scored: ScoredTwoClasses, estimates: dict[str, Estimate], given: float | None
) -> PredictiveValues:
    prevalence = given or float(np.average(scored.truth, weights=scored.weights))

    def value(share: float, found: str, cleared: str) -> Estimate:
        """For the class that makes up `share` of the people."""
        rates = estimates[found], estimates[cleared]
        return combined(lambda hit, clear: ratio(share * hit, share * hit + (1 - share) * (1 - clear)), *rates)

    positive, negative = (
        value(prevalence, "sensitivity", "specificity"),
        value(1 - prevalence, "specificity", "sensitivity"),
    )
    return PredictiveValues(prevalence, given is not None, positive, negative)
