"""A visit's voice measures beside those of the model's controls."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from mvpd_torch.inference.prediction import Prediction
from mvpd_torch.nn.features import MEASURES
from mvpd_torch.runs.card import PERCENTILES, ModelCard

PITCH = "f0"
_STRIP = 28, 72  # where the controls' 5th and 95th percentiles lie on a strip from 0 to 100


class Reference(NamedTuple):
    """The controls with whom a person is compared."""

    sex: str | None  # None for both sexes together
    quantiles: dict[str, list[float]]  # by the names of `Prediction.measures`, in their units


class MeasureRow(NamedTuple):
    label: str
    value: str
    percentile: str = ""
    usual: str = ""
    outside: str = ""  # "low" or "high"
    place: float | None = None  # on the strip


def reference(card: ModelCard | None, sex: str | None) -> Reference | None:
    """Those of the same sex if the model had enough, or else all. Pitch is never judged across the sexes."""
    held = card.control_quantiles if card else {}
    sex = sex if sex in held else None
    if not (found := held.get(sex or "all")):
        return None
    quantiles = {name.removeprefix("measures."): list(map(m.display, found[name])) for name, m in MEASURES.items()}
    return Reference(sex, {name: values for name, values in quantiles.items() if sex or name != PITCH})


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


def estimate_size(prediction: Prediction) -> float:
    """For `short`, so that an estimate shows no decimals that its interval makes meaningless."""
    low, high = prediction.interval or (0, 0)
    return 5 * (high - low)


def estimate(prediction: Prediction) -> list[str]:
    """A number's value, and the two ends of its interval."""
    assert prediction.value is not None and prediction.interval
    return [short(value, estimate_size(prediction)) for value in (prediction.value, *prediction.interval)]
