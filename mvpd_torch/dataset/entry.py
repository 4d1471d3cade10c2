"""A row of a corpus together with what reading its file gave."""

from dataclasses import dataclass, field
from enum import StrEnum

import numpy as np

from mvpd_torch.audio import AudioProperties
from mvpd_torch.config import SPEECH
from mvpd_torch.corpus.recording import Recording
from mvpd_torch.reasons import Reason, Refusal


@dataclass(frozen=True, eq=False)
class Reading:
    """The gate's verdict on one recording: a refusal, or its properties with whatever features were asked for."""

    refusal: Reason | None = None
    digest: str = ""  # of its samples, if they could be decoded
    properties: AudioProperties | None = None
    fingerprints: list[np.ndarray] = field(default_factory=list)  # one for each take
    features: dict[str, np.ndarray] = field(default_factory=dict)  # by recipe: (takes, versions, in_features)
    voiceprints: list[np.ndarray] = field(
        default_factory=list
    )  # one for each held sound; runs before format 3 have none
    waived: bool = False  # whether it was let through for an external test, though too clipped or noisy for `predict`

    def refusal_at(self, sample_rate: int) -> Reason | None:
        """Why a model that works at this rate cannot use the recording, if it cannot."""
        if self.refusal or not self.properties or self.properties.source_rate >= sample_rate:
            return self.refusal
        return Reason(
            Refusal.TOO_NARROW,
            f"it was recorded or once saved at {self.properties.source_rate} Hz, and the model needs a sample rate "
            f"of {sample_rate} Hz or more",
        )


class Side(StrEnum):
    TRAIN = "train"
    TEST = "test"
    RESERVE = "reserve"  # a test speaker's other visit: neither learned nor added to the frozen test


class Origin(StrEnum):
    TRAINING = "training"
    UPDATE = "update"
    ELSEWHERE = "elsewhere"  # an update at or after which the model did clearly worse than its figures


@dataclass(frozen=True, eq=False)
class Entry:
    recording: Recording
    reading: Reading = field(default_factory=Reading)  # blank if the row was ruled out
    side: Side = Side.TRAIN
    in_use: bool = False  # whether it was learned or tested when its run was last written
    origin: Origin = Origin.TRAINING

    @property
    def is_learned(self) -> bool:
        return self.in_use and self.side == Side.TRAIN

    @property
    def speech_seconds(self) -> float:
        """0 for a held sound, and for a recording that was refused."""
        properties = self.reading.properties if self.recording.kind == SPEECH else None
        return sum(end - start for start, end in properties.spans) if properties else 0

    @property
    def take_spans(self) -> list[list[tuple[float, float]]]:
        """Where each take lies. All pieces of speech are one take."""
        spans = self.reading.properties.spans if self.reading.properties else []
        return [spans] if spans and self.recording.kind == SPEECH else [[span] for span in spans]

    def preference(self) -> tuple[bool, int, str]:
        """Sorts accepted copies of a recording, whatever the order of their rows: the closest to the original first."""
        properties = self.reading.properties
        assert properties
        return properties.lossy, -properties.source_rate, properties.digest
