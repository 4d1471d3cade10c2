"""Who took part, and how the model does for each kind of speaker."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from mvpd_torch.cohort import Cohort
from mvpd_torch.corpus.recording import Exclusion, Recording, speaker_key
from mvpd_torch.metrics import Scored

SMALL_CELL = 10  # speakers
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


def subgroups(tested: Cohort, scored: Scored) -> dict[str, list[dict[str, Any]]]:
    """For each trait that the corpus records, a row for each of its values. `tested` has a row for each answer."""
    tables = {}
    for trait, describe in TRAITS.items():
        values = np.array([describe(recording) for recording in tested.recordings])
        if set(values) != {UNKNOWN}:
            tables[trait] = [_cell(tested, scored, value, values == value) for value in sorted(set(values.tolist()))]
    return tables


def by_diagnosis(tested: Cohort, scored: Scored) -> list[dict[str, Any]]:
    """The share of each diagnosis that got its class right: sensitivity or specificity."""
    diagnoses = np.array([recording.diagnosis for recording in tested.recordings])
    table = []
    for diagnosis in tested.task.positive_diagnoses + tested.task.negative_diagnoses:
        if (rows := diagnoses == diagnosis).any():
            measure = "sensitivity" if diagnosis in tested.task.positive_diagnoses else "specificity"
            speakers = count_speakers(tested[rows].recordings)
            figures = {measure: scored[rows].figures()[measure], "small": speakers < SMALL_CELL}
            table.append({"diagnosis": diagnosis, "speakers": speakers} | figures)
    return table


def participants(cohort: Cohort) -> dict[str, dict[str, Any]]:
    """For each class: counts, the share of women and the quartiles of age."""
    table = {}
    for positive in (True, False):
        members = cohort[cohort.rows.labels == positive]
        people = {speaker_key(r.speaker): r for r in members.recordings}.values()
        ages, sexes = [r.age for r in people if r.age is not None], [r.sex == "f" for r in people if r.sex]
        table[cohort.task.label(positive)] = {
            "speakers": len(people),
            "recordings": len(members),
            "female": float(np.mean(sexes)) if sexes else None,
            "age_quartiles": np.percentile(ages, [25, 50, 75]).tolist() if ages else None,
            "median_seconds": float(np.median([facts.seconds for facts in members.facts])),
        }
    return table


def flow(cohort: Cohort, excluded: list[Exclusion]) -> dict[str, Any]:
    """How many recordings and people were listed, left out for each reason, and analysed."""

    def count(rows: Sequence[Recording | Exclusion]) -> dict[str, int]:
        return {"recordings": len(rows), "speakers": count_speakers(rows)}

    left_out = []
    for kind, _ in Counter(exclusion.kind for exclusion in excluded).most_common():
        rows = [exclusion for exclusion in excluded if exclusion.kind == kind]
        classes = Counter(cohort.task.class_of(e.diagnosis) for e in rows if cohort.task.covers(e.diagnosis))
        left_out.append({"reason": kind, **count(rows), "by_class": dict(classes)})
    return {
        "listed": count([*cohort.recordings, *excluded]),
        "left_out": left_out,
        "analysed": count(cohort.recordings),
    }


def count_speakers(rows: Sequence[Recording | Exclusion]) -> int:
    return len({speaker_key(row.speaker) for row in rows if row.speaker})


def _cell(tested: Cohort, scored: Scored, value: str, rows: np.ndarray) -> dict[str, Any]:
    speakers = tested[rows].speakers()
    return {"group": value, "speakers": speakers, "small": min(speakers.values()) < SMALL_CELL} | scored[rows].figures()
