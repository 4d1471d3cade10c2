"""A visit's voice measures beside those of the model's controls, and an estimate in words."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from mvpd_torch.inference.trust import Reference
from mvpd_torch.nn.features import MEASURES
from mvpd_torch.runs.card import PERCENTILES
from mvpd_torch.tasks.task import Answer

_STRIP = 28, 72  # where the controls' 5th and 95th percentiles lie on a strip from 0 to 100


class MeasureRow(NamedTuple):
    label: str
    value: str
    percentile: str = ""
    usual: str = ""
    outside: str = ""  # "low" or "high"
    place: float | None = None  # on the strip


class EstimateInWords(NamedTuple):
    value: str  # such as "54" or "70 or more"
    interval: str  # such as "41 to 67" or "57 or more"


def measure_rows(values: Mapping[str, float], controls: Reference | None) -> list[MeasureRow]:
    rows = []
    for name, value in values.items():
        measure = MEASURES[f"measures.{name}"]
        row = MeasureRow(measure.label, f"{short(value)} {measure.unit}")
        if quantiles := controls and controls.quantiles.get(name):
            low, high = quantiles[0], quantiles[-1]
            outside = "low" if value < low else "high" if value > high else ""
            inside = f"{np.interp(value, quantiles, PERCENTILES):.0f}"
            place = _STRIP[0] + (_STRIP[1] - _STRIP[0]) * (value - low) / max(high - low, 1e-9)
            row = row._replace(
                percentile={"low": "below 5", "high": "above 95"}.get(outside, inside),
                usual=f"{short(low, high)} to {short(high)} {measure.unit}",
                outside=outside,
                place=round(min(max(place, 4), 96), 1),
            )
        rows.append(row)
    return rows


def short(value: float, like: float | None = None) -> str:
    """With the few decimals that suit its size, or the size of the numbers that it is shown beside."""
    size = abs(value if like is None else like)
    return f"{value:z.{0 if size >= 50 else 1 if size >= 2 else 2}f}"


def estimate_size(answer: Answer) -> float:
    """For `short`, so that an estimate shows no decimals that its interval makes meaningless."""
    reaches = [abs(end - (answer.value or 0)) for end in answer.interval or () if math.isfinite(end)]
    return 10 * max(reaches, default=answer.value or 0)


def estimate(answer: Answer) -> EstimateInWords:
    assert answer.value is not None and answer.interval
    value, low, high = (short(number, estimate_size(answer)) for number in (answer.value, *answer.interval))
    intervals = {
        (True, True): f"{low} to {high}",
        (True, False): f"{low} or more",
        (False, True): f"{high} or less",
        (False, False): "any value",
    }
    closed = math.isfinite(answer.interval[0]), math.isfinite(answer.interval[1])
    return EstimateInWords(f"{value} {answer.beyond}".strip(), intervals[closed])
