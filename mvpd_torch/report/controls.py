"""A visit's voice measures beside those of the model's controls."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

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
                usual=f"{short(low)} to {short(high)} {measure.unit}",
                outside=outside,
                place=round(min(max(place, 4), 96), 1),
            )
        rows.append(row)
    return rows


def short(value: float) -> str:
    return f"{value:.0f}" if abs(value) >= 50 else f"{value:.1f}" if abs(value) >= 2 else f"{value:z.2f}"
