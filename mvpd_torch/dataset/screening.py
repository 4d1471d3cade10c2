"""The paper's screening of controls."""

from collections.abc import Callable, Sequence

from mvpd_torch.corpus.recording import Recording
from mvpd_torch.errors import MvpdError
from mvpd_torch.reasons import Omission, Reason

RULES: dict[str, tuple[str, Callable[[float], bool]]] = {
    "vhi10": ("VHI-10 below 7.5", lambda score: score < 7.5),
    "rsi": ("RSI below 13", lambda score: score < 13),
    "age": ("age 18 to 60", lambda age: 18 <= age < 61),
}


def screen_controls(visits: Sequence[Recording]) -> list[Reason | None]:
    """Why each fails, by the rules whose column the corpus has. A control with an empty cell there does not pass."""
    columns = [name for name in RULES if any(getattr(visit, name) is not None for visit in visits)]
    if not columns:
        raise MvpdError("data.screen_controls needs at least one of the columns vhi10, rsi and age")
    reasons = []
    for visit in visits:
        values = {name: getattr(visit, name) for name in columns if visit.diagnosis == "normal"}
        failed = [RULES[name][0] for name, value in values.items() if value is None or not RULES[name][1](value)]
        reasons.append(Reason(Omission.SCREENING, f"needs {' and '.join(failed)}") if failed else None)
    return reasons
