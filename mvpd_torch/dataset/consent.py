"""Who may be learned. Every command that learns, tests or copies recordings follows this rule.

An empty cell leaves consent to whoever made the manifest. A filled cell that is not a clear yes keeps its visit out.
Unless it only says that the answer is unknown, it keeps out the whole person, since no date tells when it was written.
"""

from collections.abc import Sequence

from mvpd_torch.corpus.recording import CONSENTED, Recording
from mvpd_torch.corpus.tables.cells import is_missing_value
from mvpd_torch.dataset.entry import Entry
from mvpd_torch.dataset.visits import group_into_visits
from mvpd_torch.reasons import Omission, Reason
from mvpd_torch.tasks.task import is_unknown


def declines(recording: Recording) -> bool:
    """Whether this row keeps its whole person out."""
    return recording.consent not in (None, CONSENTED) and not is_unknown(recording.consent or "")


def objections(recordings: Sequence[Recording], persons: Sequence[str] | None = None) -> list[Reason | None]:
    """For each row, why it may not be learned, or None. By default, the speakers' IDs tell who is who."""
    persons = persons or [recording.speaker_key for recording in recordings]
    declined = {person: row.consent for row, person in zip(recordings, persons, strict=True) if declines(row)}
    found: list[Reason | None] = [None] * len(recordings)
    for visit in group_into_visits(recordings):
        cells = {cell for index in visit if (cell := recordings[index].consent)}
        # R writes NA into the rows that a visit's one yes leaves empty.
        doubts = {cell for cell in cells - {CONSENTED} if not (CONSENTED in cells and is_missing_value(cell))}
        if cell := declined.get(persons[visit[0]]) or min(doubts, default=None):
            detail = f"a consent cell of this person says {cell!r}; if they consent, write yes in it"
            for index in visit:
                found[index] = Reason(Omission.NO_CONSENT, detail)
    return found


def honouring_consent(entries: Sequence[Entry], persons: Sequence[str]) -> list[Entry]:
    """The entries, with nothing left of those without consent but what it takes to know their rows again."""
    reasons = objections([entry.recording for entry in entries], persons)
    return [_emptied(entry, reason) if reason else entry for entry, reason in zip(entries, reasons, strict=True)]


def lacks_consent(recording: Recording) -> bool:
    """For a row that has passed `honouring_consent`."""
    return bool(recording.ruled_out and recording.ruled_out.kind == Omission.NO_CONSENT)


def _emptied(entry: Entry, reason: Reason) -> Entry:
    kept = ("path", "location", "speaker", "visit", "date", "kind", "start", "end", "consent")
    return Entry(
        Recording(**{name: getattr(entry.recording, name) for name in kept}, ruled_out=reason), side=entry.side
    )
