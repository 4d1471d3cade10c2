"""How the model does for each kind of speaker, in tables that can be shared."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from mvpd_torch.corpus.recording import Recording
from mvpd_torch.dataset.visits import Visit
from mvpd_torch.tasks import Scored, Task

FEWEST_SHOWN = 5  # speakers; a smaller cell could give a person away
FEWEST_RELIABLE = 10
UNKNOWN = "unknown"


def age_band(age: float) -> str:
    bands = ((18, "0 to 17"), (30, "18 to 29"), (45, "30 to 44"), (60, "45 to 59"))
    return next((name for limit, name in bands if age < limit), "60 and over")


TRAITS: dict[str, Callable[[Recording], str]] = {
    "sex": lambda r: {"f": "female", "m": "male"}.get(r.sex or "", UNKNOWN),
    "age": lambda r: UNKNOWN if r.age is None else age_band(r.age),
    "race": lambda r: r.race or UNKNOWN,
    "device": lambda r: r.device or UNKNOWN,
}


@dataclass(frozen=True)
class Subgroup:
    group: str
    speakers: dict[str, int | None]  # by class; None where the cell is withheld
    small: bool  # too few speakers to rely on
    metrics: dict[str, float]  # from the cells that are shown

    def to_json(self) -> dict[str, Any]:
        return {"group": self.group, "speakers": self.speakers, "small": self.small} | self.metrics


@dataclass(frozen=True)
class DiagnosisRow:
    diagnosis: str
    speakers: int
    small: bool
    measure: str  # sensitivity or specificity
    value: float

    def to_json(self) -> dict[str, Any]:
        return {"diagnosis": self.diagnosis, "speakers": self.speakers, self.measure: self.value, "small": self.small}


def subgroups(visits: Sequence[Visit], scored: Scored, task: Task) -> dict[str, list[Subgroup]]:
    """For each trait that the corpus records, a row for each of its values. `visits` has one for each answer."""
    tables, numbers = {}, device_numbers(visits)
    for trait, describe in TRAITS.items():
        values = [describe(visit.details) for visit in visits]
        if set(values) != {UNKNOWN}:
            shared = [numbers.get(value, value) for value in values] if trait == "device" else values
            tables[trait] = _table(np.array(shared), visits, scored, task)
    return {trait: table for trait, table in tables.items() if table}


def by_diagnosis(visits: Sequence[Visit], scored: Scored, task: Task) -> list[DiagnosisRow]:
    """The share of each diagnosis that got its class right."""
    cells = {row.group: row for row in _table(np.array([task.value(v.details) for v in visits]), visits, scored, task)}
    return [
        DiagnosisRow(value, count, count < FEWEST_RELIABLE, measure, cells[value].metrics[measure])
        for measure, name, values in zip(
            ("sensitivity", "specificity"), task.classes[::-1], task.values[::-1], strict=True
        )
        for value in values
        if value in cells and (count := cells[value].speakers[name])
    ]


def device_numbers(visits: Sequence[Visit]) -> dict[str, str]:
    """A device's name may hold a person's, so shared files call the commonest "device 1", and so on."""
    counts = Counter(visit.details.device for visit in visits if visit.details.device)
    ranked = sorted(counts, key=lambda name: (-counts[name], name))
    return {name: f"device {number}" for number, name in enumerate(ranked, start=1)}


def _table(values: np.ndarray, visits: Sequence[Visit], scored: Scored, task: Task) -> list[Subgroup]:
    persons, groups = np.array([visit.person for visit in visits]), sorted(set(values.tolist()))
    shown = np.ones(len(visits), dtype=bool)
    counts: dict[str, dict[str, int | None]] = {group: {} for group in groups}
    for target, name in reversed(list(enumerate(task.classes))):
        in_class = scored.labels == target
        sizes = {group: len(set(persons[in_class & (values == group)])) for group in groups}
        withheld = _withheld(sizes)
        shown &= ~(in_class & np.isin(values, withheld))
        for group in groups:
            counts[group][name] = None if group in withheld else sizes[group]
    return [
        Subgroup(
            group,
            sizes,
            min(n or 0 for n in sizes.values()) < FEWEST_RELIABLE,
            scored[shown & (values == group)].metrics(),
        )
        for group, sizes in counts.items()
        if any(sizes.values())
    ]


def _withheld(sizes: dict[str, int]) -> list[str]:
    """The small cells, and if need be the next smallest, since the class's total would give a small remainder away."""
    withheld: list[str] = []
    for group in sorted((group for group in sizes if sizes[group]), key=sizes.__getitem__):
        if sizes[group] < FEWEST_SHOWN or 0 < sum(sizes[hidden] for hidden in withheld) < FEWEST_SHOWN:
            withheld.append(group)
    return withheld
