"""Who took part, and who was left out."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mvpd_torch.corpus.recording import Recording
from mvpd_torch.dataset.dataset import Dataset
from mvpd_torch.evaluation.subgroups import FEWEST_SHOWN


@dataclass(frozen=True)
class Participants:
    """One class. A figure is None if too few people's values are known."""

    speakers: int
    visits: int
    recordings: int
    female: float | None  # the share
    age_quartiles: list[float] | None
    median_seconds: float


@dataclass(frozen=True)
class Count:
    recordings: int
    speakers: int


@dataclass(frozen=True)
class LeftOut(Count):
    reason: str
    by_class: dict[str, int]  # recordings


@dataclass(frozen=True)
class Flow:
    listed: Count
    left_out: list[LeftOut]
    analysed: Count


def participants(dataset: Dataset) -> dict[str, Participants]:
    table = {}
    for target, name in dataset.task.shown_classes:
        visits = [visit for visit in dataset.visits if dataset.task.class_of(visit.details) == target]
        if not visits:  # an external corpus may lack one of several classes
            continue
        people = {visit.person: visit.details for visit in visits}.values()
        ages, sexes = [r.age for r in people if r.age is not None], [r.sex == "f" for r in people if r.sex]
        seconds = [found.seconds for visit in visits for found in visit.properties]
        female = float(np.mean(sexes)) if len(sexes) >= FEWEST_SHOWN else None
        quartiles = np.percentile(ages, [25, 50, 75]).tolist() if len(ages) >= FEWEST_SHOWN else None
        table[name] = Participants(len(people), len(visits), len(seconds), female, quartiles, float(np.median(seconds)))
    return table


def flow(dataset: Dataset) -> Flow:
    """How many recordings and people were listed, left out for each reason, and analysed."""
    keys = (entry.recording.speaker_key for entry in dataset.entries)
    persons, task = dict(zip(keys, dataset.identity.persons, strict=True)), dataset.task

    def count(rows: Sequence[Recording]) -> tuple[int, int]:
        return len(rows), len({persons[row.speaker_key] for row in rows if row.speaker})

    left_out = []
    for kind, _ in Counter(exclusion.reason.kind for exclusion in dataset.excluded).most_common():
        rows = [exclusion.recording for exclusion in dataset.excluded if exclusion.reason.kind == kind]
        classes = Counter(task.classes[target] for row in rows if (target := task.class_of(row)) is not None)
        left_out.append(LeftOut(*count(rows), kind, dict(classes)))
    analysed = [entry.recording for visit in dataset.visits for entry in visit.entries]
    return Flow(Count(*count([entry.recording for entry in dataset.entries])), left_out, Count(*count(analysed)))
