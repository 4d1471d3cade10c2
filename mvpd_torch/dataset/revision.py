"""Bringing a run's entries in line with the latest rows, with or without the old audio.

A row is matched with the entry that holds its audio, in any format. If its file cannot be read, it is matched by
its path. Entries that no row speaks of stay as they are.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from pathlib import PurePath
from typing import Self

from mvpd_torch.config import SPEECH
from mvpd_torch.corpus.recording import COLUMNS, VISIT_DETAILS, Recording
from mvpd_torch.dataset.entry import Entry, Reading, Side
from mvpd_torch.dataset.identity import identify
from mvpd_torch.dataset.visits import visit_key
from mvpd_torch.errors import MvpdError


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
    both, first_listed = [*known, *listed], len(known)
    identity, pairs = identify(both), _Pairs(len(known), len(listed))
    rows = [entry.recording for entry in both]

    def audio(index: int) -> Hashable:
        """An uncut file holds a vowel and speech, which are two recordings."""
        reading = both[index].reading
        return (
            (identity.originals[index], rows[index].kind == SPEECH)
            if reading.properties
            else (reading.digest, rows[index].location)
        )

    def row(index: int) -> Hashable:
        return rows[index].speaker_key, visit_key(rows[index]), rows[index].date, rows[index].kind

    pairs.match(lambda i: (audio(i), rows[i].location, row(i)))
    pairs.match(lambda i: (audio(i), rows[i].location, rows[i].kind))
    pairs.match(lambda i: (audio(i), rows[i].speaker_key, rows[i].kind))
    pairs.match(audio)
    pairs.match(lambda i: (identity.families[i], rows[i].speaker_key, rows[i].kind))
    same_audio = set(pairs.earlier)

    # What is left may be a wrong file that was replaced: in place, or by naming another in its row.
    pairs.match(lambda i: (rows[i].location, row(i)))
    pairs.match(
        lambda i: (
            i if i >= first_listed and both[i].reading.digest else (rows[i].location, rows[i].speaker_key, rows[i].date)
        )
    )
    if 2 * len(same_audio) >= len(known):  # a manifest that keeps its old rows, so one that has gone was edited
        pairs.match(lambda i: (rows[i].location, rows[i].kind) if both[i].reading.digest else i)
        pairs.match(lambda i: row(i) if both[i].reading.digest and (rows[i].visit or rows[i].date) else i)
        gone = [index for index in pairs.unmatched_known() if both[index].reading.digest]
        if {row(index) for index in gone} <= {row(index) for index in pairs.unmatched_listed()}:
            pairs.match(lambda i: row(i) if both[i].reading.digest else i)

    sides = {entry.recording.speaker_key: entry.side for entry in known if entry.in_use}
    latest = [
        _successor(both[pairs.earlier[index]], entry, columns, index in same_audio, sides)
        if index in pairs.earlier
        else entry
        for index, entry in enumerate(listed, start=first_listed)
    ]
    earlier = [both[pairs.earlier[i]] if i in pairs.earlier else None for i in range(first_listed, len(both))]
    _require_one_version(latest, earlier, identity.originals[first_listed:])

    relisted = defaultdict(list)
    for index in range(first_listed, len(both)):
        relisted[audio(index)].append(rows[index])
    spoken_of = {row.speaker_key for row in rows[first_listed:]} | {row.location for row in rows[first_listed:]}
    absent = [
        both[index]
        for index in pairs.unmatched_known()
        if not any(_supersedes(newer, rows[index]) for newer in relisted[audio(index)])
        # A row whose file was never read holds nothing, and its mistake has been mended or replaced.
        if both[index].reading.digest or not {rows[index].speaker_key, rows[index].location} & spoken_of
    ]
    entries = [*_with_corrected_visits(absent, latest, earlier), *latest]
    return Revision(
        entries,
        [*absent, *earlier],
        [False] * len(absent) + [True] * len(latest),
        len(absent) < len(pairs.unmatched_known()),
    )


class _Pairs:
    """One-to-one matches between known and listed entries, which are numbered together, the known ones first."""

    def __init__(self, known: int, listed: int) -> None:
        self._known, self._listed = range(known), range(known, known + listed)
        self.earlier: dict[int, int] = {}  # from listed to known

    def unmatched_known(self) -> list[int]:
        return sorted(set(self._known) - set(self.earlier.values()))

    def unmatched_listed(self) -> list[int]:
        return [index for index in self._listed if index not in self.earlier]

    def match(self, key: Callable[[int], Hashable]) -> None:
        waiting = defaultdict(list)
        for index in reversed(self.unmatched_known()):
            waiting[key(index)].append(index)
        for index in self.unmatched_listed():
            if candidates := waiting.get(key(index)):
                self.earlier[index] = candidates.pop()


def with_stored_readings(known: Sequence[Entry], listed: Sequence[Entry]) -> list[Entry]:
    """The rows, with the run's own reading wherever it has that very audio or the file can no longer be read."""
    stored = [entry for entry in known if entry.reading.properties]
    by_digest = {(entry.reading.digest, entry.recording.kind): entry.reading for entry in stored}
    clues: list[Callable[[Recording], Hashable]] = [
        lambda r: (r.location, r.kind, r.speaker_key, visit_key(r), r.date),
        lambda r: (r.location, r.kind),
        lambda r: (r.path, r.kind, r.speaker_key, visit_key(r), r.date),
        lambda r: (PurePath(r.location).name, r.kind, r.speaker_key, visit_key(r), r.date),
    ]
    named = {(entry.recording.path, entry.recording.speaker_key) for entry in listed}
    if 2 * sum((entry.recording.path, entry.recording.speaker_key) in named for entry in stored) >= len(stored):
        clues.append(lambda r: (r.path, r.kind))  # the same manifest, in another folder
    tables: list[dict[Hashable, dict[str, Reading]]] = [defaultdict(dict) for _ in clues]
    for entry in stored:
        for clue, table in zip(clues, tables, strict=True):
            table[clue(entry.recording)][entry.reading.digest] = entry.reading

    def reading(entry: Entry) -> Reading:
        row, fresh = entry.recording, entry.reading
        if fresh.digest:
            old = by_digest.get((fresh.digest, row.kind))
            return replace(old, fingerprints=old.fingerprints or fresh.fingerprints) if old and old.features else fresh
        found = next(filter(None, (table.get(clue(row)) for clue, table in zip(clues, tables, strict=True))), {})
        if len(found) > 1 and not row.ruled_out:
            raise MvpdError(
                f"{row.path} cannot be read, and the run holds {len(found)} recordings that it could be; "
                "restore the file, or give the row the speaker and date that it had"
            )
        return next(iter(found.values()), fresh)

    return [replace(entry, reading=reading(entry)) for entry in listed]


def _successor(old: Entry, new: Entry, columns: Collection[str], same_audio: bool, sides: dict[str, Side]) -> Entry:
    kept = {name: getattr(old.recording, name) for name in COLUMNS if name not in columns}
    side, speaker = old.side, new.recording.speaker_key
    if speaker != old.recording.speaker_key:  # it joins its true speaker; a tested person under a new ID stays tested
        side = Side.TEST if old.side == Side.TEST and sides.get(speaker) != Side.TRAIN else Side.TRAIN
    # A copy that is too narrow for the model has no features, and must not displace the original.
    reading = old.reading if same_audio and old.reading.features and not new.reading.features else new.reading
    return Entry(replace(new.recording, **kept), reading, side, old.in_use and same_audio)


def _supersedes(newer: Recording, absent: Recording) -> bool:
    """For two rows of the same audio. Another file under another ID stays, as the link between the two IDs."""
    same_source = newer.location == absent.location or newer.speaker_key == absent.speaker_key
    return newer.kind == absent.kind and (same_source or newer.diagnosis != absent.diagnosis)


def _with_corrected_visits(absent: list[Entry], latest: list[Entry], earlier: list[Entry | None]) -> list[Entry]:
    """A correction to one take reaches the takes of its visit that were not listed again."""
    changes: dict[Hashable, dict] = defaultdict(dict)
    for new, old in zip(latest, earlier, strict=True):
        if old and (visit := visit_key(new.recording)) and visit == visit_key(old.recording):
            now, before = vars(new.recording), vars(old.recording)
            changes[visit] |= {name: now[name] for name in VISIT_DETAILS if now[name] != before[name]}
    return [
        replace(entry, recording=replace(entry.recording, **change))
        if (change := changes.get(visit_key(entry.recording)))
        else entry
        for entry in absent
    ]


def _require_one_version(latest: list[Entry], earlier: list[Entry | None], originals: list[int]) -> None:
    """A correction that was appended beside the old row does not say which of the two is right."""
    in_use = {
        (original, e.recording.speaker_key): e.recording
        for e, original in zip(latest, originals, strict=True)
        if e.in_use
    }
    for entry, old, original in zip(latest, earlier, originals, strict=True):
        if not old and (other := in_use.get((original, entry.recording.speaker_key))):
            for name in ("diagnosis", "age", "sex"):
                values = getattr(other, name), getattr(entry.recording, name)
                if None not in values and values[0] != values[1]:
                    raise MvpdError(
                        f"{other.path} and {entry.recording.path} are the same recording, but the {name} is "
                        f"{values[0]} in one row and {values[1]} in the other. Keep only the row that is right; "
                        "nothing was changed"
                    )
