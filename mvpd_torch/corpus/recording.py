"""The rows of a corpus."""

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
COLUMNS = ("path", "speaker", *VISIT_DETAILS, "visit", "kind", "split")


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
    ruled_out: Reason | None = None  # by the corpus's own rules, so that it is never read
    other_columns: dict[str, str] = field(default_factory=dict, hash=False)  # without their empty cells

    @property
    def speaker_key(self) -> str:
        return id_key(self.speaker)

    def cell(self, column: str) -> str | None:
        """What the row says in any column, as text."""
        value = getattr(self, column) if column in COLUMNS else self.other_columns.get(column)
        return f"{value:g}" if isinstance(value, float) else value


@dataclass(frozen=True)
class Corpus:
    recordings: list[Recording]
    columns: frozenset[str]  # those that this source speaks of, even where it leaves them empty
    synthetic: bool = False
    unused_columns: tuple[str, ...] = ()  # of a manifest


def id_key(name: str) -> str:
    """The same for IDs that differ only in case, spacing or leading zeros."""
    plain = "".join(unicodedata.normalize("NFKC", name).casefold().split())
    return re.sub(r"(?<!\d)0+(?=\d)", "", plain)
