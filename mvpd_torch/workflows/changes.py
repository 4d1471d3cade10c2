"""What an update changes, for its caller to show."""

from collections import Counter
from dataclasses import dataclass

from mvpd_torch.corpus.recording import COLUMNS
from mvpd_torch.dataset.consent import lacks_consent
from mvpd_torch.dataset.dataset import Dataset
from mvpd_torch.dataset.entry import Entry, Side
from mvpd_torch.dataset.revision import Revision
from mvpd_torch.dataset.visits import Visit
from mvpd_torch.errors import MvpdError
from mvpd_torch.reasons import CONFLICTS


@dataclass(frozen=True)
class Correction:
    path: str
    column: str  # or "audio", for a file that was replaced
    old: str | None
    new: str | None

    def __str__(self) -> str:
        if self.column == "audio":
            return f"{self.path}: its audio takes the place of what {self.old} held"
        return f"{self.path}: {self.column} {self.old or 'unknown'} is now {self.new or 'unknown'}"


@dataclass(frozen=True)
class Changes:
    new: list[Visit]  # to be learned for the first time, or with a further recording
    corrections: list[Correction]
    skipped: dict[str, int]  # how many of the latest rows change nothing in the model, by reason
    consent_withdrawn: int  # how many of the run's recordings are erased, since their people no longer consent
    moved_to_test: bool  # whether a learned recording turned out to be a test speaker's
    any: bool  # whether the ledger changes at all


def changes(revision: Revision, dataset: Dataset, withdrawn: int) -> Changes:
    """`dataset` holds the revision's entries, with their final sides. It raises if a correction is ambiguous."""
    corrections = []
    skipped = Counter({"withdrawn": withdrawn})
    unconsented = 0
    moved = False
    differs = bool(revision.erased)
    rows = zip(dataset.entries, revision.earlier, revision.listed, dataset.admission.reasons, strict=True)
    for entry, old, listed, reason in rows:
        if reason and reason.kind in CONFLICTS and entry.in_use:
            raise MvpdError(
                f"{entry.recording.path}: {reason.detail}, so the correction is ambiguous. Give all of its rows the "
                "value that is right, or remove the wrong row; nothing was changed"
            )
        if old and old.reading.digest and lacks_consent(entry.recording):
            unconsented += 1
            continue
        own = _corrections(old, entry) if old else []
        corrections += own
        moved |= bool(old and old.in_use and old.side == Side.TRAIN != entry.side)
        differs |= not old or _stored(old, old.in_use) != _stored(entry, not reason)
        if listed and not own and (reason or entry.in_use):
            skipped[reason.kind if reason else "already in the run"] += 1
    new = [visit for visit in dataset.train if not all(entry.in_use for entry in visit.entries)]
    return Changes(
        new, corrections, dict(+skipped), unconsented, moved, differs or revision.drops_any or unconsented > 0
    )


def _corrections(old: Entry, new: Entry) -> list[Correction]:
    before, now, path = old.recording.cell, new.recording.cell, new.recording.name
    columns = [
        *(name for name in COLUMNS if name not in ("path", "consent")),
        *(old.recording.other_columns | new.recording.other_columns),
    ]
    found = [Correction(path, name, before(name), now(name)) for name in columns if before(name) != now(name)]
    if old.in_use and not new.in_use:
        found.append(Correction(path, "audio", old.recording.path, path))
    return found if old.reading.properties else []


def _stored(entry: Entry, in_use: bool) -> tuple:
    reading = entry.reading
    return entry.recording, entry.side, in_use, reading.digest, reading.refusal, len(reading.fingerprints)
