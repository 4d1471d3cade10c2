"""A manifest's rows as the people and visits that the page shows."""

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property
from pathlib import Path
from typing import NoReturn

from mvpd_torch.corpus.recording import COLUMNS, Recording, id_key
from mvpd_torch.corpus.sources.synthetic import MARKER
from mvpd_torch.corpus.tables.table import plain
from mvpd_torch.dataset.visits import completed, group_into_visits, visit_key
from mvpd_torch.errors import MvpdError


class NotFoundError(MvpdError):
    """A key that names nothing in the folder."""


def key_of(*names: str) -> str:
    """Stands for a person, visit or take in addresses and file names, where an ID never appears."""
    return hashlib.sha256(ascii(names).encode()).hexdigest()[:20]


def person_key(speaker: str) -> str:
    return key_of(id_key(speaker))


def cell_of(row: Recording, column: str) -> str | float | None:
    """What the row says in any column."""
    if column in COLUMNS:
        return getattr(row, column)
    return next((cell for name, cell in row.other_columns.items() if plain(name) == plain(column) and cell), None)


@dataclass(frozen=True)
class Take:
    row: Recording  # completed from the others of its visit
    index: int  # among the manifest's recordings

    @property
    def key(self) -> str:
        return key_of(self.row.speaker_key, id_key(self.row.visit or ""), self.row.name, self.row.kind)

    @property
    def file(self) -> Path:
        return Path(self.row.location)

    @property
    def synthetic(self) -> bool:
        return self.file.with_name(MARKER).exists()


@dataclass(frozen=True)
class Visit:
    details: Recording
    takes: list[Take]  # none, if the visit has only been begun

    @property
    def key(self) -> str:
        return key_of(self.details.speaker_key, id_key(self.details.visit or ""))

    @property
    def person_key(self) -> str:
        return person_key(self.details.speaker)

    @property
    def devices(self) -> list[str]:
        return list(dict.fromkeys(take.row.device for take in self.takes if take.row.device))


@dataclass(frozen=True)
class Person:
    visits: list[Visit]  # the oldest first

    @property
    def latest(self) -> Recording:
        return self.visits[-1].details

    @property
    def name(self) -> str:
        return self.latest.speaker

    @property
    def key(self) -> str:
        return person_key(self.name)

    @property
    def takes(self) -> list[Take]:
        return [take for visit in self.visits for take in visit.takes]

    def age_on(self, day: date) -> float | None:
        """The least that it can be. Every visit counts, or someone who comes twice a year would never grow older."""
        known = [(row.age, row.date) for row in (v.details for v in self.visits) if row.age is not None and row.date]
        return max((age + max((day - date.fromisoformat(then)).days, 0) // 365.25 for age, then in known), default=None)


@dataclass(frozen=True)
class Listing:
    """All that the folder holds at one moment."""

    rows: list[Recording]  # the manifest's
    begun: list[Recording]  # visits that were given no recording, and so no row, when they began

    @cached_property
    def visits(self) -> dict[str, Visit]:
        rows = completed(_with_visit_names(self.rows))
        recorded = [_visit([Take(rows[index], index) for index in group]) for group in group_into_visits(rows)]
        return {visit.key: visit for visit in (*(Visit(details, []) for details in self.begun), *recorded)}

    @cached_property
    def people(self) -> dict[str, Person]:
        by_person = defaultdict(list)
        for visit in sorted(self.visits.values(), key=lambda visit: (visit.details.date or "", not visit.takes)):
            by_person[visit.person_key].append(visit)
        return {key: Person(visits) for key, visits in by_person.items()}

    @cached_property
    def takes(self) -> dict[str, Take]:
        return {take.key: take for visit in self.visits.values() for take in visit.takes}

    def person(self, key: str) -> Person:
        return self.people.get(key) or _gone("person")

    def visit(self, key: str) -> Visit:
        return self.visits.get(key) or _gone("visit")

    def take(self, key: str) -> Take:
        return self.takes.get(key) or _gone("take")


def _gone(what: str) -> NoReturn:
    raise NotFoundError(f"the folder holds no such {what}; it may have been withdrawn, removed or renamed")


def _visit(takes: list[Take]) -> Visit:
    others = {name: cell for take in reversed(takes) for name, cell in take.row.other_columns.items() if cell}
    return Visit(replace(takes[0].row, other_columns=others), takes)


def _with_visit_names(rows: Sequence[Recording]) -> list[Recording]:
    """A row that is a visit of its own is named after its file, as every command names it."""
    named, taken = [], {visit_key(row) for row in rows}
    for row in rows:
        if row.visit is None:
            row = replace(row, visit=row.name)
            while visit_key(row) in taken:
                row = replace(row, visit=f"{row.visit} again")
            taken.add(visit_key(row))
        named.append(row)
    return named
