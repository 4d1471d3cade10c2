"""The paper's three tasks."""

from collections.abc import Iterable
from dataclasses import dataclass

from mvpd_torch.corpus.recording import Recording, speaker_key
from mvpd_torch.errors import MvpdError

MIN_SPEAKERS = 5  # in each class
STRUCTURAL = ("malignant", "premalignant", "benign", "inflammatory")
NON_STRUCTURAL = ("functional", "neurogenic")


@dataclass(frozen=True)
class Task:
    name: str
    positive: str
    negative: str
    positive_diagnoses: tuple[str, ...]
    negative_diagnoses: tuple[str, ...]

    def covers(self, diagnosis: str) -> bool:
        return diagnosis in self.positive_diagnoses + self.negative_diagnoses

    def class_of(self, diagnosis: str) -> str:
        return self.label(diagnosis in self.positive_diagnoses)

    def label(self, positive: bool) -> str:
        return self.positive if positive else self.negative

    def speakers(self, recordings: Iterable[Recording]) -> dict[str, int]:
        """How many speakers each class has."""
        pairs = {(self.class_of(r.diagnosis), speaker_key(r.speaker)) for r in recordings if self.covers(r.diagnosis)}
        return {name: sum(found == name for found, _ in pairs) for name in (self.positive, self.negative)}

    def require_speakers(self, recordings: Iterable[Recording]) -> None:
        counts = self.speakers(recordings)
        if min(counts.values()) < MIN_SPEAKERS:
            raise MvpdError(
                f"task={self.name} needs at least {MIN_SPEAKERS} speakers in each class, and the data has "
                f"{' and '.join(f'{count} {name}' for name, count in counts.items())}; "
                "`inspect` shows which tasks it supports"
            )


TASKS = {
    task.name: task
    for task in (
        Task("detection", "dysphonic", "normal", (*STRUCTURAL, *NON_STRUCTURAL, "unspecified"), ("normal",)),
        Task("structural", "structural", "non-structural", STRUCTURAL, NON_STRUCTURAL),
        Task("malignancy", "malignant", "benign", ("malignant",), ("benign",)),
    )
}
