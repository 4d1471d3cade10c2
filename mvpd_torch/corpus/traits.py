"""The groups into which people fall, for tables of figures and for what a model may say about whom."""

from collections import Counter
from collections.abc import Callable, Iterable

from mvpd_torch.corpus.recording import Recording

UNKNOWN = "unknown"
ADULT_YEARS = 18
PUBERTY_YEARS = 13  # about when a child's voice begins to change
CHILDREN, TEENAGERS, ADULTS = "children under 13", "teenagers", "adults"
USUAL_MICROPHONE_SHARE = 0.1  # of the recordings; fewer do not teach a model that microphone


def age_band(age: float) -> str:
    bands = ((ADULT_YEARS, "0 to 17"), (30, "18 to 29"), (45, "30 to 44"), (60, "45 to 59"))
    return next((name for limit, name in bands if age < limit), "60 and over")


def stage_of_life(age: float | None) -> str:
    """Someone whose age is not known is taken for an adult."""
    if age is None or age >= ADULT_YEARS:
        return ADULTS
    return TEENAGERS if age >= PUBERTY_YEARS else CHILDREN


def usual_microphones(recordings: Iterable[Recording]) -> list[str]:
    """The commonest first."""
    counts = Counter(recording.device for recording in recordings if recording.device)
    return [name for name, count in counts.most_common() if count >= USUAL_MICROPHONE_SHARE * counts.total()]


TRAITS: dict[str, Callable[[Recording], str]] = {
    "sex": lambda r: {"f": "female", "m": "male"}.get(r.sex or "", UNKNOWN),
    "age": lambda r: UNKNOWN if r.age is None else age_band(r.age),
    "race": lambda r: r.race or UNKNOWN,
    "device": lambda r: r.device or UNKNOWN,
}
