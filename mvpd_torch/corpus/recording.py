"""The rows of a corpus."""

import re
import unicodedata
from dataclasses import dataclass, field
from typing import Self

DIAGNOSIS_CODES = {
    "no": "normal",
    "ml": "malignant",
    "pm": "premalignant",
    "bn": "benign",
    "in": "inflammatory",
    "fc": "functional",
    "ne": "neurogenic",
    "un": "unspecified",  # dysphonic, cause unknown; not in the paper
}
RACE_CODES = {"mly": "Malay", "chi": "Chinese", "ind": "Indian", "oth": "other"}


@dataclass(frozen=True)
class Recording:
    path: str  # as the source gives it
    file: str  # absolute
    speaker: str
    diagnosis: str
    age: float | None = None
    sex: str | None = None  # "f" or "m"
    race: str | None = None
    date: str | None = None  # ISO 8601
    device: str | None = None
    vhi10: float | None = None
    rsi: float | None = None


@dataclass(frozen=True)
class Exclusion:
    path: str
    speaker: str
    diagnosis: str
    reason: str  # its kind, then perhaps a colon and details
    file: str = ""
    digest: str = ""  # of its audio, if that was read: `forget` finds its cache entries by this

    @classmethod
    def of(cls, recording: Recording, reason: str, digest: str = "") -> Self:
        return cls(recording.path, recording.speaker, recording.diagnosis, reason, recording.file, digest)

    @property
    def kind(self) -> str:
        return self.reason.partition(":")[0]


@dataclass(frozen=True)
class Corpus:
    recordings: list[Recording]
    excluded: list[Exclusion] = field(default_factory=list)
    synthetic: bool = False


def speaker_key(speaker: str) -> str:
    """The same for IDs that differ only in case, spacing or leading zeros, and so may be one person."""
    plain = "".join(unicodedata.normalize("NFKC", speaker).casefold().split())
    return re.sub(r"(?<!\d)0+(?=\d)", "", plain)
