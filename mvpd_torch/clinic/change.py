"""Whether a voice has changed between two visits by more than it varies between takes."""

import math
from dataclasses import dataclass

import numpy as np

CONFIDENCE = 0.95


@dataclass(frozen=True)
class Series:
    """A quantity at one visit."""

    value: float
    takes: list[float]  # the same for each take alone; none where they cannot show how much it varies
    beyond: str = ""  # "or more" or "or less", if the value is only a bound


@dataclass(frozen=True)
class Change:
    difference: float  # the later visit's value minus the earlier one's
    variation: float | None  # how large a difference the takes alone explain; None if neither visit has two

    @property
    def marked(self) -> bool:
        return self.variation is not None and abs(self.difference) > self.variation


def change(earlier: Series, later: Series) -> Change:
    """The variation is the least difference that Student's t test accepts, or the widest range of takes if larger."""
    from scipy.special import stdtrit

    visits, difference = [np.array(series.takes) for series in (earlier, later)], later.value - earlier.value
    freedom = sum(len(takes) - 1 for takes in visits)
    if freedom < 1 or not all(map(len, visits)):
        return Change(difference, None)
    variance = sum(np.square(takes - takes.mean()).sum() for takes in visits) / freedom
    error = math.sqrt(variance * sum(1 / len(takes) for takes in visits))
    return Change(difference, float(max(stdtrit(freedom, (1 + CONFIDENCE) / 2) * error, *map(np.ptp, visits))))
