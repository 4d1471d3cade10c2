"""Why a recording is refused, left out or scored with a caution, and why a verdict is withheld."""

from dataclasses import dataclass
from enum import StrEnum


class Refusal(StrEnum):
    """Why a recording cannot be scored or learned."""

    MISSING = "missing"
    UNREADABLE = "unreadable"
    EMPTY = "empty"
    UNDECODABLE = "undecodable"
    TOO_LARGE = "too large"
    TOO_LONG = "too long"
    OUTSIDE_THE_FILE = "outside the file"
    SAMPLE_RATE = "sample rate"
    TOO_MANY_CHANNELS = "too many channels"
    NO_SUCH_CHANNEL = "no such channel"
    CHANNELS_DIFFER = "channels differ"
    NON_FINITE = "non-finite"
    SILENT = "silent"
    TOO_SHORT = "too short"
    NO_VOICE = "no voice"
    NO_HELD_VOWEL = "no held vowel"
    NO_SPEECH = "no speech"
    OTHER_VOWEL = "another vowel"
    CLIPPED = "clipped"
    DROPOUTS = "dropouts"
    NOISY = "noisy"
    TOO_NARROW = "too narrow"
    UNFAMILIAR = "unfamiliar"
    OTHER_TEXT = "another text"
    SEVERAL_VOICES = "not one voice"


# The right sound was found, but no model can score it reliably.
SPOILED = (Refusal.CLIPPED, Refusal.DROPOUTS, Refusal.NOISY, Refusal.UNFAMILIAR)


class Caution(StrEnum):
    """Why a result deserves less trust."""

    CLIPPED = "clipped"
    DROPOUTS = "dropouts"
    SHORT = "short"
    TRUNCATED = "truncated"
    LOSSY = "lossy"
    UNFAMILIAR = "unfamiliar"
    OTHER_TEXT = "another text"
    TAKE_REFUSED = "a recording was refused"
    OTHER_MICROPHONE = "another microphone"
    BEYOND_THE_RANGE = "beyond the range"


class Withholding(StrEnum):
    """Why a visit that was measured gets no verdict."""

    NO_MODEL = "no model yet"
    TOO_FEW = "too few people"
    CHANCE = "no better than chance"
    AGE_AND_SEX = "only age and sex"
    ELSEWHERE = "another clinic"
    OTHER_AGE = "another age group"


class Omission(StrEnum):
    """Why a usable recording is neither learned nor tested."""

    NO_CONSENT = "no consent"
    NOT_YET_KNOWN = "diagnosis not yet known"
    NO_VALUE = "value not yet known"
    OUTSIDE_TASK = "outside the task"
    UNUSED_KIND = "kind not used"
    SCREENING = "control failed screening"
    DUPLICATE = "duplicate"
    CONFLICT = "conflicting diagnoses"
    CONFLICTING_VALUES = "conflicting values"
    TEST_SPEAKER = "of a test speaker"
    IN_TRAINING_CORPUS = "in the training corpus too"


CONFLICTS = (Omission.CONFLICT, Omission.CONFLICTING_VALUES)


@dataclass(frozen=True)
class Reason:
    """A kind, for programs to compare and count, and the details and remedy, for people to read."""

    kind: str  # a member of one of the enumerations here, or a rule of a corpus
    detail: str = ""

    def __str__(self) -> str:
        return f"{self.kind}: {self.detail}" if self.detail else str(self.kind)
