"""Stratified splits that keep each person on one side. Row order never changes them."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from mvpd_torch.dataset.entry import Entry, Side
from mvpd_torch.dataset.visits import Visit, group_into_visits
from mvpd_torch.errors import MvpdError


def held_out(persons: np.ndarray, strata: np.ndarray, fraction: float, seed: int) -> set[str]:
    """The people to test. Each stratum gives at least one and keeps at least two. Both arrays are (visits,)."""
    chosen = []
    for stratum in _dealt(persons, strata, str(seed)) if fraction else []:
        chosen += stratum[: max(min(max(round(fraction * len(stratum)), 1), len(stratum) - 2), 0)]
    return set(chosen)


def fold_numbers(persons: np.ndarray, strata: np.ndarray, folds: int, seed: int, repeat: int) -> np.ndarray:
    """The fold in which each visit is tested, (visits,)."""
    dealt = [person for stratum in _dealt(persons, strata, f"{seed}.{repeat}") for person in stratum]
    fold = {person: position % folds for position, person in enumerate(dealt)}
    return np.array([fold[person] for person in persons])


def some_speakers(persons: np.ndarray, strata: np.ndarray, share: float, seed: int) -> np.ndarray:
    """(visits,): whether each is among this share of each stratum's people. A larger share holds a smaller one."""
    chosen = (stratum[: max(round(share * len(stratum)), 2)] for stratum in _dealt(persons, strata, f"{seed} some"))
    return np.isin(persons, [person for stratum in chosen for person in stratum])


def split_by_date(entries: Sequence[Entry], persons: Sequence[str], visits: Sequence[Visit], date: str) -> list[Entry]:
    """Visits from the date on are tested. The earlier visits of those people are not learned, but held in reserve."""
    if undated := [visit for visit in visits if not visit.details.date]:
        raise MvpdError(
            f"split.test_from needs the date of every visit, and {len(undated)} have none, such as {undated[0].paths}"
        )
    later = [visit for visit in visits if (visit.details.date or "") >= date]
    if len(later) in (0, len(visits)):
        dates = sorted(visit.details.date or "" for visit in visits)
        raise MvpdError(f"split.test_from={date} must lie among the visits, which run from {dates[0]} to {dates[-1]}")
    tested, in_test = {visit.person for visit in later}, {entry for visit in later for entry in visit.entries}
    return [
        replace(entry, side=Side.TEST if entry in in_test else Side.RESERVE if person in tested else Side.TRAIN)
        for entry, person in zip(entries, persons, strict=True)
    ]


def declared_sides(entries: Sequence[Entry], persons: Sequence[str]) -> dict[str, Side]:
    """The side of each person whose rows name one in the `split` column."""
    first: dict[str, Entry] = {}
    for entry, person in zip(entries, persons, strict=True):
        if (
            entry.recording.split
            and (other := first.setdefault(person, entry).recording).split != entry.recording.split
        ):
            cause = "speaker" if other.speaker_key == entry.recording.speaker_key else "person, as shared audio shows"
            raise MvpdError(
                f"the split column puts {other.path} in {other.split} and {entry.recording.path} in "
                f"{entry.recording.split}, but they are of the same {cause}; give both the same side"
            )
    return {person: Side(entry.recording.split or "") for person, entry in first.items()}


def with_test_persons(entries: Sequence[Entry], persons: Sequence[str], tested: set[str]) -> list[Entry]:
    sides = (Side.TEST if person in tested else Side.TRAIN for person in persons)
    return [replace(entry, side=side) for entry, side in zip(entries, sides, strict=True)]


def kept_apart(entries: Sequence[Entry], persons: Sequence[str]) -> list[Entry]:
    """With nobody on both sides. A test speaker's other visits are held in reserve, so that the test stays as it is."""
    declared = declared_sides(entries, persons)
    tested = {person for entry, person in zip(entries, persons, strict=True) if entry.side != Side.TRAIN}
    sides = [Side.TRAIN] * len(entries)
    for group in group_into_visits([entry.recording for entry in entries]):
        person, in_test = persons[group[0]], any(entries[index].side == Side.TEST for index in group)
        for index in group:
            sides[index] = declared.get(person) or (
                Side.TEST if in_test else Side.RESERVE if person in tested else Side.TRAIN
            )
    return [
        entry if entry.side == side else replace(entry, side=side) for entry, side in zip(entries, sides, strict=True)
    ]


def shuffled(names: Iterable[str], salt: str) -> list[str]:
    """In the order of their hashes, so that one more name moves few others."""
    return sorted(names, key=lambda name: hashlib.sha256(f"{salt} {name!a}".encode()).digest())


def _dealt(persons: np.ndarray, strata: np.ndarray, salt: str) -> list[list[str]]:
    """People by the strata that they appear in, each list shuffled."""
    appears_in, lists = defaultdict(set), defaultdict(list)
    for person, stratum in zip(persons.tolist(), strata.tolist(), strict=True):
        appears_in[person].add(stratum)
    for person in shuffled(appears_in, salt):
        lists[tuple(sorted(appears_in[person]))].append(person)
    return [lists[key] for key in sorted(lists)]
