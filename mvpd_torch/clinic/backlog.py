"""Where each visit stands with the model, and what a first model still needs."""

from collections import Counter
from dataclasses import dataclass
from enum import StrEnum

from mvpd_torch.clinic.details import with_cells
from mvpd_torch.clinic.models import Memory, ServedModel
from mvpd_torch.clinic.people import Listing, Visit, cell_of
from mvpd_torch.corpus.recording import COLUMNS, VISIT_DETAILS, Recording
from mvpd_torch.dataset.consent import lacks_consent, objections
from mvpd_torch.dataset.entry import Side
from mvpd_torch.tasks import MIN_SPEAKERS, Task


class Standing(StrEnum):
    EMPTY = "no recording yet"
    UNKNOWN = "needs a diagnosis"
    WAITING = "waits to be learned"
    CORRECTED = "correction waits"
    LEARNED = "learned"
    TESTED = "kept for testing"
    UNUSED = "not used by the model"
    NO_CONSENT = "no consent to learn"
    TO_BE_REMOVED = "waits to leave the model"
    WITHDRAWN = "withdrawn from the model"


@dataclass(frozen=True)
class Backlog:
    listing: Listing
    task: Task
    standings: dict[str, Standing]  # by the visit's key

    def visits(self, *standings: Standing) -> list[Visit]:
        return [visit for key, visit in self.listing.visits.items() if self.standings[key] in standings]

    @property
    def waiting(self) -> list[Visit]:
        return self.visits(Standing.WAITING, Standing.CORRECTED, Standing.TO_BE_REMOVED)

    @property
    def learnable(self) -> list[Visit]:
        return self.visits(*set(Standing) - {Standing.UNKNOWN, Standing.NO_CONSENT, Standing.TO_BE_REMOVED})

    @property
    def speakers(self) -> dict[str, int]:
        """How many people each class has in the folder."""
        recorded = (_asked(visit.details, self.task) for visit in self.learnable if visit.takes)
        counts = Counter(index for index, _ in {(self.task.class_of(row), row.speaker_key) for row in recorded})
        return {name: counts[index] for index, name in self.task.shown_classes}

    @property
    def is_enough(self) -> bool:
        """Whether every class has enough people for a first model."""
        return min(self.speakers.values()) >= MIN_SPEAKERS

    def obstacle(self, learner: ServedModel | None) -> str | None:
        """Why this model, or a first one, cannot learn the folder, if it cannot."""
        if learner and not learner.run:
            return (
                "this model is a file without its run folder, so it can score but not learn. Start the server with "
                "the run folder, or without --model to train the clinic's own"
            )
        origins = {take.synthetic: take.row.speaker for visit in self.learnable for take in visit.takes}
        if learner and learner.detector().card.synthetic and False in origins:
            return (
                "this model learned synthetic voices, so it must not learn real people. Start the server with "
                "another folder and no --model to train the clinic's own"
            )
        if True in origins and (False in origins or (learner and not learner.detector().card.synthetic)):
            return (
                f"{origins[True]} has a synthetic demo voice, which must not enter a model of real people; withdraw "
                "that person, or empty the diagnosis"
            )
        return None


def backlog(listing: Listing, task: Task, memory: Memory | None) -> Backlog:
    """`memory` is that of the run which learns from the folder, if there is one yet."""
    takes = list(listing.takes.values())
    unconsented = {take.key for take, why in zip(takes, objections([take.row for take in takes]), strict=True) if why}
    standings = {key: _standing(visit, task, memory, unconsented) for key, visit in listing.visits.items()}
    return Backlog(listing, task, standings)


def _standing(visit: Visit, task: Task, memory: Memory | None, unconsented: set[str]) -> Standing:
    if not visit.takes:
        return Standing.EMPTY
    if memory and visit.details.speaker in memory.withdrawals:
        return Standing.WITHDRAWN
    held = [(take, memory and memory.by_file.get((take.row.place, take.row.kind))) for take in visit.takes]
    if visit.takes[0].key in unconsented:
        return (
            Standing.TO_BE_REMOVED if any(entry and entry.reading.digest for _, entry in held) else Standing.NO_CONSENT
        )
    details = _asked(visit.details, task)
    changed = not all(
        entry and not lacks_consent(entry.recording) and _says_the_same(details, entry.recording, task)
        for _, entry in held
    )
    in_use = [entry for _, entry in held if entry and entry.in_use]
    if in_use:
        return Standing.CORRECTED if changed else Standing.LEARNED if in_use[0].side == Side.TRAIN else Standing.TESTED
    if task.value(details) is None:
        return Standing.UNKNOWN
    if task.class_of(details) is None:
        return Standing.UNUSED
    if changed:
        return Standing.WAITING
    return Standing.TESTED if any(entry and entry.side != Side.TRAIN for _, entry in held) else Standing.UNUSED


def _asked(row: Recording, task: Task) -> Recording:
    """With the task's column under the task's name for it, however the manifest spells that."""
    return row if task.column in COLUMNS else with_cells(row, {task.column: cell_of(row, task.column)})


def _says_the_same(now: Recording, then: Recording, task: Task) -> bool:
    # `update` keeps a cell whose whole column is gone, so only the task's own cell counts when it is emptied.
    details = all(getattr(now, name) in (None, getattr(then, name)) for name in (*VISIT_DETAILS, "speaker_key"))
    return details and task.value(now) == task.value(then)
