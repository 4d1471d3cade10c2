"""The measures that clinicians know."""

from collections.abc import Callable
from typing import NamedTuple


class Measure(NamedTuple):
    label: str
    unit: str
    display: Callable[[float], float]  # an increasing map from the feature's value to `unit`


MEASURES: dict[str, Measure] = {}
