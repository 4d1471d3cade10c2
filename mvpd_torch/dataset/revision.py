"""Bringing a run's entries in line with the latest rows. Entries that no row speaks of stay as they are."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Self

from mvpd_torch.corpus.recording import COLUMNS, VISIT_DETAILS, Recording
from mvpd_torch.corpus.tables.cells import value_key
from mvpd_torch.dataset.consent import declines
from mvpd_torch.dataset.entry import Entry, Side
from mvpd_torch.dataset.identity import cannot_be_one_person
from mvpd_torch.dataset.matching import Matching, with_stored_readings
from mvpd_torch.dataset.visits import completed, visit_key
from mvpd_torch.errors import MvpdError
from mvpd_torch.progress import listing


@dataclass(frozen=True)
class Revision:
    entries: list[Entry]
    earlier: list[Entry | None]  # for each, the entry whose place it takes
    listed: list[bool]  # for each, whether one of the latest rows speaks of it
    drops_any: bool = False  # whether an entry has gone with none in its place
    erased: tuple[Entry, ...] = ()  # the earlier entries that `without` has removed

    @classmethod
    def unchanged(cls, entries: list[Entry]) -> Self:
        return cls(entries, list(entries), [False] * len(entries))

    def listed_entries(self) -> list[Entry]:
        return list(compress(self.entries, self.listed))

    def replaces_any(self) -> bool:
        """Whether one of the latest rows takes the place of a recording that was in use."""
        return any(old and old.in_use for old in compress(self.earlier, self.listed))

    def without(self, dropped: Sequence[bool]) -> Self:
        kept = [not gone for gone in dropped]
        entries, earlier = list(compress(self.entries, kept)), list(compress(self.earlier, kept))
        erased = tuple(filter(None, compress(self.earlier, dropped)))
        return replace(self, entries=entries, earlier=earlier, listed=list(compress(self.listed, kept)), erased=erased)


def revise(known: Sequence[Entry], listed: Sequence[Entry], columns: Collection[str]) -> Revision:
    """`columns` are those that the latest rows have. In the others, an entry keeps what it said before."""
    listed = with_stored_readings(known, listed)
    matching, sides = Matching(known, listed), {e.recording.speaker_key: e.side for e in known if e.in_use}
    earlier = [matching.earlier.get(entry) for entry in listed]
    latest = [
        _successor(old, entry, columns, entry in matching.same_audio, sides) if old else entry
        for entry, old in zip(listed, earlier, strict=True)
    ]
    _require_one_version(latest, earlier, list(map(matching.audio, listed)))

    relisted, absent = defaultdict(list), matching.absent()
    for entry in listed:
        relisted[matching.audio(entry)].append(entry.recording)
    spoken_of = {name for entry in listed for name in (entry.recording.speaker_key, entry.recording.location)}
    staying = [
        entry
        for entry in absent
        if not any(_supersedes(newer, entry.recording) for newer in relisted[matching.audio(entry)])
        # A row whose file was never read holds nothing but a refusal to consent, or a mistake that is now mended.
        if entry.reading.digest
        or declines(entry.recording)
        or not {entry.recording.speaker_key, entry.recording.location} & spoken_of
    ]
    entries = [*_with_corrected_visits(staying, latest, earlier), *latest]
    _require_one_person_for_each_id(entries, [*staying, *earlier])
    is_listed = [False] * len(staying) + [True] * len(latest)
    return Revision(entries, [*staying, *earlier], is_listed, drops_any=len(staying) < len(absent))


def _successor(old: Entry, new: Entry, columns: Collection[str], same_audio: bool, sides: dict[str, Side]) -> Entry:
    kept = {name: getattr(old.recording, name) for name in COLUMNS if name not in (*columns, "start", "end")}
    side, speaker = old.side, new.recording.speaker_key
    if speaker != old.recording.speaker_key:  # it joins its true speaker; a tested person under a new ID stays tested
        side = Side.TEST if old.side == Side.TEST and sides.get(speaker) != Side.TRAIN else Side.TRAIN
    # A copy that is too narrow for the model has no features, and must not displace the original.
    reading = old.reading if same_audio and old.reading.features and not new.reading.features else new.reading
    return Entry(replace(new.recording, **kept), reading, side, old.in_use and same_audio, old.origin)


def _supersedes(newer: Recording, absent: Recording) -> bool:
    """For two rows of the same audio. Another file under another ID stays, as the link between the two IDs."""
    same_source = newer.place == absent.place or newer.speaker_key == absent.speaker_key
    return newer.kind == absent.kind and (same_source or _labels(newer) != _labels(absent))


def _labels(recording: Recording) -> tuple:
    return recording.diagnosis, {name: value_key(cell) for name, cell in recording.other_columns.items()}


def _with_corrected_visits(absent: list[Entry], latest: list[Entry], earlier: list[Entry | None]) -> list[Entry]:
    """A correction to one take reaches the takes of its visit that were not listed again."""
    changes: dict[Hashable, dict] = defaultdict(dict)
    for new, old in zip(latest, earlier, strict=True):
        if old and (visit := visit_key(new.recording)) and visit == visit_key(old.recording):
            now, before = vars(new.recording), vars(old.recording)
            changes[visit] |= {
                name: now[name] for name in (*VISIT_DETAILS, "other_columns") if now[name] != before[name]
            }
    return [
        replace(entry, recording=replace(entry.recording, **change))
        if (change := changes.get(visit_key(entry.recording)))
        else entry
        for entry in absent
    ]


def _require_one_version(latest: list[Entry], earlier: list[Entry | None], originals: list[Hashable]) -> None:
    """A correction that was appended beside the old row does not say which of the two is right."""
    in_use = {
        (original, e.recording.speaker_key): e.recording
        for e, original in zip(latest, originals, strict=True)
        if e.in_use
    }
    for entry, old, original in zip(latest, earlier, originals, strict=True):
        if not old and (other := in_use.get((original, entry.recording.speaker_key))):
            for name in ("diagnosis", "age", "sex", *other.other_columns):
                values = other.cell(name), entry.recording.cell(name)
                if values[0] and values[1] and value_key(values[0]) != value_key(values[1]):
                    raise MvpdError(
                        f"{other.path} and {entry.recording.path} are the same recording, but the {name} is "
                        f"{values[0]} in one row and {values[1]} in the other. Keep only the row that is right; "
                        "nothing was changed"
                    )


def _require_one_person_for_each_id(entries: list[Entry], earlier: list[Entry | None]) -> None:
    """Another corpus may number its people from 1 too. They would be weighed, tested and withdrawn with the run's."""
    rows = [entry.recording for entry in entries]
    known = defaultdict(list)
    for row in completed([row for row, old in zip(rows, earlier, strict=True) if old]):
        if row.age is not None or row.sex:
            known[row.speaker_key].append(row)
    clashes = {
        row.speaker_key: f"{row.speaker} is {_described(others[0])} in the run, and {_described(row)} in {row.path}"
        for row in completed([row for row, old in zip(rows, earlier, strict=True) if not old])
        if (others := known.get(row.speaker_key)) and all(cannot_be_one_person(other, row) for other in others)
    }
    if clashes:
        raise MvpdError(
            f"{len(clashes)} ID(s) of the new rows stand for other people in the run, so nothing was changed. If the "
            "new rows come from another corpus, give all of its IDs a prefix, such as B-. If they are the same "
            f"people, correct the sex, age or date:{listing(list(clashes.values()))}"
        )


def _described(row: Recording) -> str:
    age = None if row.age is None else f"aged {row.age:g}" + (f" on {row.date}" if row.date else "")
    return " and ".join(filter(None, [{"f": "female", "m": "male"}.get(row.sex or ""), age]))
