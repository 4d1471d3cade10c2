"""A quantity over a person's visits, as coordinates for a small chart."""

from dataclasses import dataclass

import numpy as np

from mvpd_torch.clinic.history import Quantity

LEFT, RIGHT, TOP, BOTTOM = 62, 276, 10, 96


@dataclass(frozen=True)
class Point:
    x: float
    y: float
    takes: list[float]  # the y of each


@dataclass(frozen=True)
class Trend:
    quantity: Quantity
    points: list[Point]  # evenly spaced, the oldest first
    ticks: list[tuple[float, float]]  # a value and its y
    band: tuple[float, float] | None  # the top and bottom of the controls' range


def trend(quantity: Quantity) -> Trend:
    known = [series for _, series in quantity.known]
    values = [*(value for series in known for value in (series.value, *series.takes)), *(quantity.span or ())]
    ends = min(values), max(*values, min(values) + 1e-9)

    def y(value: float) -> float:
        return round(float(np.interp(value, ends, (BOTTOM, TOP))), 1)

    places = np.linspace(LEFT, RIGHT, len(known)).round(1).tolist()
    points = [Point(x, y(series.value), list(map(y, series.takes))) for x, series in zip(places, known, strict=True)]
    band = (y(quantity.usual[1]), y(quantity.usual[0])) if quantity.usual else None
    return Trend(quantity, points, [(end, y(end)) for end in ends], band)
