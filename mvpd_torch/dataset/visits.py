"""The visit: one person's recordings on one occasion. It is what is learned, scored and counted."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from mvpd_torch.audio import AudioProperties
from mvpd_torch.corpus.recording import VISIT_DETAILS, Recording, id_key
from mvpd_torch.dataset.entry import Entry, Origin


@dataclass(frozen=True)
class Visit:
    details: Recording  # its first row, with what only its other rows say filled in
    person: str  # the same for all IDs that are taken as one
    entries: list[Entry]  # the recordings that are used

    @property
    def name(self) -> str:
        return visit_name(self.details)

    @property
    def origin(self) -> Origin:
        """That of its earliest recording."""
        return min((entry.origin for entry in self.entries), key=list(Origin).index)

    @property
    def paths(self) -> str:
        return "; ".join(entry.recording.name for entry in self.entries)

    @property
    def properties(self) -> list[AudioProperties]:
        return [entry.reading.properties for entry in self.entries if entry.reading.properties]


def visit_name(recording: Recording) -> str:
    return recording.visit or recording.name


def visit_key(recording: Recording) -> tuple[str, str] | None:
    """The same for all rows of a visit. None for a row that is a visit of its own."""
    return (recording.speaker_key, id_key(recording.visit)) if recording.visit else None


def group_into_visits(recordings: Sequence[Recording]) -> list[list[int]]:
    """The indices of each visit's rows, in the order in which the visits first appear."""
    visits: dict[Hashable, list[int]] = defaultdict(list)
    for index, recording in enumerate(recordings):
        visits[visit_key(recording) or index].append(index)
    return list(visits.values())


def completed(recordings: Sequence[Recording]) -> list[Recording]:
    """Each row, with its empty cells filled from the other rows of its visit."""
    rows = list(recordings)
    for group in (group for group in group_into_visits(recordings) if len(group) > 1):
        known = {n: value for i in reversed(group) for n in VISIT_DETAILS if (value := getattr(rows[i], n)) is not None}
        others = {name: cell for i in reversed(group) for name, cell in rows[i].other_columns.items()}
        for index in group:
            gaps = {name: value for name, value in known.items() if getattr(rows[index], name) is None}
            gaps |= {"other_columns": others | rows[index].other_columns} if others else {}
            rows[index] = replace(rows[index], **gaps) if gaps else rows[index]
    return rows


def ages_and_sexes(visits: Sequence[Recording]) -> np.ndarray:
    """(visits, 2): the age, and 1 for female or 0 for male. NaN where unknown."""
    sexes = {"f": 1, "m": 0, None: None}
    return np.array([(visit.age, sexes[visit.sex]) for visit in visits], dtype=float).reshape(-1, 2)


def age_and_sex_terms(ages_and_sexes: np.ndarray) -> np.ndarray:
    """(visits, 2) -> (visits, 3), for a regression: the age, its square and the sex."""
    ages, sexes = ages_and_sexes.T
    return np.column_stack([ages, (ages - 45) ** 2, sexes])
