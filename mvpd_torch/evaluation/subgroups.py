"""How the model does for each kind of speaker, in tables that can be shared."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from mvpd_torch.corpus.tables.cells import is_blank, value_key
from mvpd_torch.corpus.traits import TRAITS, UNKNOWN
from mvpd_torch.dataset.visits import Visit
from mvpd_torch.intervals import Estimate
from mvpd_torch.tasks import PAPER_TASKS, Scored, ScoredSeveralClasses, Task

FEWEST_SHOWN = 5  # speakers; a smaller cell could give a person away
FEWEST_RELIABLE = 10


@dataclass(frozen=True)
class Subgroup:
    group: str
    speakers: dict[str, int | None]  # by class; None where the cell is withheld
    score_speakers: int  # of those, how many the AUC or the correlation rests on
    small: bool  # too few speakers to rely on
    intervals: dict[str, Estimate]  # from the cells that are shown

    @property
    def metrics(self) -> dict[str, float]:
        return {name: estimate.value for name, estimate in self.intervals.items()}

    def to_json(self) -> dict[str, Any]:
        return vars(self) | self.metrics


@dataclass(frozen=True)
class DiagnosisRow:
    diagnosis: str  # or another value of the task's column
    speakers: int
    small: bool
    measure: str  # sensitivity or specificity
    interval: Estimate
    auc: Estimate | None = None  # against all other classes, if there are several

    def to_json(self) -> dict[str, Any]:
        return {name: v for name, v in vars(self).items() if name != "measure"} | {self.measure: self.interval.value}


def subgroups(
    visits: Sequence[Visit], scored: Scored, task: Task, site: str | None = None
) -> dict[str, list[Subgroup]]:
    """For each trait that the corpus records, a row for each of its values. `visits` has one for each answer.

    `site` names a further column.
    """
    values = {trait: [describe(visit.details) for visit in visits] for trait, describe in TRAITS.items()}
    numbers = device_numbers(visits)
    values["device"] = [numbers.get(value, value) for value in values["device"]]
    if site and site not in TRAITS:
        values[site] = sites_of(visits, site).tolist()
    tables = {
        trait: _table(np.array(found), visits, scored, task)
        for trait, found in values.items()
        if set(found) != {UNKNOWN} and trait != task.column
    }
    return {trait: table for trait, table in tables.items() if table}


def by_diagnosis(visits: Sequence[Visit], scored: Scored, task: Task) -> list[DiagnosisRow]:
    """The share of each diagnosis, or each of several classes, that got its class right."""
    persons = np.array([visit.person for visit in visits])
    if isinstance(scored, ScoredSeveralClasses):
        rows = zip(task.speakers(scored.truth, persons).items(), scored.against_the_rest(), strict=True)
        found = ((name, count, one.estimates(persons)) for (name, count), one in rows if count >= FEWEST_SHOWN)
        return [DiagnosisRow(c, n, n < FEWEST_RELIABLE, "sensitivity", e["sensitivity"], e["auc"]) for c, n, e in found]
    if task not in PAPER_TASKS.values():
        return []
    cells = {row.group: row for row in _table(np.array([task.value(v.details) for v in visits]), visits, scored, task)}
    return [
        DiagnosisRow(value, count, count < FEWEST_RELIABLE, measure, cells[value].intervals[measure])
        for measure, (index, name) in zip(("sensitivity", "specificity"), task.shown_classes, strict=True)
        for value in task.values[index]
        if value in cells and (count := cells[value].speakers[name])
    ]


def score_speakers(scored: Scored, persons: np.ndarray, task: Task) -> dict[str, int]:
    """By class, the people on whom the AUC or the correlation rests. `persons` is (answers,)."""
    contributes = scored.contributions() > 0
    return task.speakers(scored.truth[contributes], persons[contributes])


def sites_of(visits: Sequence[Visit], column: str) -> np.ndarray:
    """(visits,): each one's value in the column under a single spelling, or "" where it is unknown."""
    cells = [cell if (cell := visit.details.cell(column)) and not is_blank(cell) else "" for visit in visits]
    spellings = {value_key(cell): cell for cell in sorted(set(cells), reverse=True)}
    return np.array([spellings[value_key(cell)] for cell in cells])


def device_numbers(visits: Sequence[Visit]) -> dict[str, str]:
    """A device's name may hold a person's, so shared files call the commonest "device 1", and so on."""
    counts = Counter(visit.details.device for visit in visits if visit.details.device)
    ranked = sorted(counts, key=lambda name: (-counts[name], name))
    return {name: f"device {number}" for number, name in enumerate(ranked, start=1)}


def _table(values: np.ndarray, visits: Sequence[Visit], scored: Scored, task: Task) -> list[Subgroup]:
    persons, groups = np.array([visit.person for visit in visits]), sorted(set(values.tolist()))
    shown = np.ones(len(visits), dtype=bool)
    counts: dict[str, dict[str, int | None]] = {group: {} for group in groups}
    for target, name in task.shown_classes:
        in_class = task.class_indices(scored.truth) == target
        sizes = {group: len(set(persons[in_class & (values == group)])) for group in groups}
        withheld = _withheld(sizes)
        shown &= ~(in_class & np.isin(values, withheld))
        for group in groups:
            counts[group][name] = None if group in withheld else sizes[group]
    return [
        _subgroup(group, sizes, scored[rows], persons[rows], task)
        for group, sizes in counts.items()
        if (rows := shown & (values == group)).any()
    ]


def _subgroup(group: str, sizes: dict[str, int | None], scored: Scored, persons: np.ndarray, task: Task) -> Subgroup:
    """Its score is left undefined if it would rest on too few people of a class to be shared."""
    estimates = scored.estimates(persons)
    counts = [count for count in score_speakers(scored, persons, task).values() if count]
    if min(counts, default=0) < FEWEST_SHOWN:
        estimates[scored.HEADLINE] = Estimate()
        counts = []
    small = min(count or 0 for count in (*sizes.values(), *counts)) < FEWEST_RELIABLE
    return Subgroup(group, sizes, sum(counts), small, estimates)


def _withheld(sizes: dict[str, int]) -> list[str]:
    """The small cells, and if need be the next smallest, since the class's total would give a small remainder away."""
    withheld: list[str] = []
    for group in sorted((group for group in sizes if sizes[group]), key=sizes.__getitem__):
        if sizes[group] < FEWEST_SHOWN or 0 < sum(sizes[hidden] for hidden in withheld) < FEWEST_SHOWN:
            withheld.append(group)
    return withheld
