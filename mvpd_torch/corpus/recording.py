"""The rows of a corpus."""

import math
import re
import unicodedata
from dataclasses import dataclass, field

from mvpd_torch.config import VOWEL
from mvpd_torch.reasons import Reason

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
# What a row says about its visit, and so about every other recording of that visit.
VISIT_DETAILS = ("diagnosis", "age", "sex", "race", "date", "device", "vhi10", "rsi")
COLUMNS = ("path", "speaker", *VISIT_DETAILS, "visit", "kind", "split", "start", "end", "consent")
CONSENTED = "yes"
MAX_AGE = 120


@dataclass(frozen=True)
class Recording:
    """One audio file, and what its corpus says about it. None means unknown."""

    path: str  # as the corpus writes it, and as tables show it
    location: str  # the absolute path on this computer
    speaker: str
    diagnosis: str | None = None
    age: float | None = None
    sex: str | None = None  # "f" or "m"
    race: str | None = None
    date: str | None = None  # ISO 8601
    device: str | None = None
    vhi10: float | None = None
    rsi: float | None = None
    visit: str | None = None  # a name within the speaker; without one, the recording is a visit of its own
    kind: str = VOWEL
    split: str | None = None  # "train" or "test"
    start: float | None = None  # in seconds, if the row means only a segment of its file
    end: float | None = None
    consent: str | None = None  # to being learned: `CONSENTED` for any clear yes, or else as it is written
    ruled_out: Reason | None = None  # by the corpus's own rules, so that it is never read
    other_columns: dict[str, str] = field(default_factory=dict, hash=False)  # without their empty cells

    @property
    def speaker_key(self) -> str:
        return id_key(self.speaker)

    @property
    def segment(self) -> tuple[float, float] | None:
        """None for the whole file. An infinite end is the file's."""
        return None if not self.start and self.end is None else (self.start or 0.0, self.end or math.inf)

    @property
    def place(self) -> tuple[str, tuple[float, float] | None]:
        """The same for rows that name the same samples."""
        return self.location, self.segment

    @property
    def name(self) -> str:
        """Its path, with its segment if it has one."""
        if not self.segment:
            return self.path
        return f"{self.path} from {self.start or 0:g} s" + ("" if self.end is None else f" to {self.end:g} s")

    def cell(self, column: str) -> str | None:
        """What the row says in any column, as text."""
        value = getattr(self, column) if column in COLUMNS else self.other_columns.get(column)
        return f"{value:.10g}" if isinstance(value, float) else value


@dataclass(frozen=True)
class Corpus:
    recordings: list[Recording]
    columns: frozenset[str]  # those that this source speaks of, even where it leaves them empty
    synthetic: bool = False
    unused_columns: tuple[str, ...] = ()  # of a manifest
    text: str | None = None  # the words that its speakers read, if they are known


def id_key(name: str) -> str:
    """The same for IDs that differ only in case, spacing or leading zeros."""
    plain = "".join(unicodedata.normalize("NFKC", name).casefold().split())
    return re.sub(r"(?<!\d)0+(?=\d)", "", plain)
