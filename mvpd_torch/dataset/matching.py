"""Which of a run's entries each of the latest rows speaks of, with or without the old audio."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from pathlib import PurePath

from mvpd_torch.config import SPEECH
from mvpd_torch.corpus.recording import Recording
from mvpd_torch.dataset.entry import Entry, Reading
from mvpd_torch.dataset.identity import identify
from mvpd_torch.dataset.visits import visit_key
from mvpd_torch.errors import MvpdError


class Matching:
    """One-to-one pairs of a listed and a known entry: first by their audio, in any format, and then by their rows."""

    def __init__(self, known: Sequence[Entry], listed: Sequence[Entry]) -> None:
        self._known, self._listed, both = known, listed, [*known, *listed]
        identity = identify(both)
        self._originals = dict(zip(both, identity.originals, strict=True))
        families = dict(zip(both, identity.families, strict=True))
        self.earlier: dict[Entry, Entry] = {}  # from listed to known

        self._pair(lambda e: (self.audio(e), e.recording.place, _row(e)))
        self._pair(lambda e: (self.audio(e), e.recording.place, e.recording.kind))
        self._pair(lambda e: (self.audio(e), e.recording.speaker_key, e.recording.kind))
        self._pair(self.audio)
        self._pair(lambda e: (families[e], e.recording.speaker_key, e.recording.kind))  # trimmed since
        self.same_audio = set(self.earlier)
        self._pair_replaced_files()

    def audio(self, entry: Entry) -> Hashable:
        """The same for the same recording. The vowel and the speech of an uncut file are two recordings."""
        if entry.reading.properties:
            return self._originals[entry], entry.recording.kind == SPEECH
        return entry.reading.digest, entry.recording.place

    def absent(self) -> list[Entry]:
        """The known entries that no row speaks of."""
        paired = set(self.earlier.values())
        return [entry for entry in self._known if entry not in paired]

    def _pair_replaced_files(self) -> None:
        """A wrong file may have been overwritten, or its row may now name another."""
        self._pair(lambda e: (e.recording.place, _row(e)))
        unreadable = [entry for entry in self._listed if not entry.reading.digest]  # and now of another kind
        self._pair(lambda e: (e.recording.place, e.recording.speaker_key, e.recording.date), unreadable)
        # Only in a manifest that keeps its old rows does a row that has gone mean a row that was edited.
        if 2 * len(self.same_audio) < len(self._known):
            return
        readable = [entry for entry in self._listed if entry.reading.digest]
        self._pair(lambda e: (e.recording.place, e.recording.kind), readable)
        self._pair(_row, [entry for entry in readable if entry.recording.visit or entry.recording.date])
        # With no date, a new file could be a return visit. It is taken as an edit if nothing else has gone.
        added = {_row(entry) for entry in readable if entry not in self.earlier}
        if all(_row(entry) in added for entry in self.absent() if entry.reading.digest):
            self._pair(_row, readable)

    def _pair(self, key: Callable[[Entry], Hashable], among: Sequence[Entry] | None = None) -> None:
        waiting = defaultdict(list)
        for entry in reversed(self.absent()):
            waiting[key(entry)].append(entry)
        for entry in self._listed if among is None else among:
            if entry not in self.earlier and (candidates := waiting.get(key(entry))):
                self.earlier[entry] = candidates.pop()


def with_stored_readings(known: Sequence[Entry], listed: Sequence[Entry]) -> list[Entry]:
    """The rows, with the run's own reading wherever it has that very audio or the file can no longer be read."""
    stored = [entry for entry in known if entry.reading.properties]
    by_digest = {(entry.reading.digest, entry.recording.kind): entry.reading for entry in stored}
    clues: list[Callable[[Recording], Hashable]] = [
        lambda r: (r.place, r.kind, r.speaker_key, visit_key(r), r.date),
        lambda r: (r.place, r.kind),
        lambda r: (r.name, r.kind, r.speaker_key, visit_key(r), r.date),
        lambda r: (PurePath(r.location).name, r.segment, r.kind, r.speaker_key, visit_key(r), r.date),
    ]
    named = {(entry.recording.path, entry.recording.speaker_key) for entry in listed}
    if 2 * sum((entry.recording.path, entry.recording.speaker_key) in named for entry in stored) >= len(stored):
        clues.append(lambda r: (r.name, r.kind))  # the same manifest, in another folder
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


def _row(entry: Entry) -> Hashable:
    row = entry.recording
    return row.speaker_key, visit_key(row), row.date, row.kind
