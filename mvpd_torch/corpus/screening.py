"""The paper's screening of controls."""

from collections.abc import Callable
from dataclasses import replace

from mvpd_torch.corpus.recording import Corpus, Exclusion
from mvpd_torch.errors import MvpdError

RULES: dict[str, tuple[str, Callable[[float], bool]]] = {
    "vhi10": ("VHI-10 below 7.5", lambda score: score < 7.5),
    "rsi": ("RSI below 13", lambda score: score < 13),
    "age": ("age 18 to 60", lambda age: 18 <= age < 61),
}


def screen_controls(corpus: Corpus) -> Corpus:
    """Apply each rule whose column the corpus has. A control with an empty cell there does not pass."""
    columns = [name for name in RULES if any(getattr(r, name) is not None for r in corpus.recordings)]
    if not columns:
        raise MvpdError("data.screen_controls needs at least one of the columns vhi10, rsi and age")
    kept, excluded = [], list(corpus.excluded)
    for recording in corpus.recordings:
        values = {name: getattr(recording, name) for name in columns if recording.diagnosis == "normal"}
        failed = [RULES[name][0] for name, value in values.items() if value is None or not RULES[name][1](value)]
        if failed:
            excluded.append(Exclusion.of(recording, f"control failed screening: needs {' and '.join(failed)}"))
        else:
            kept.append(recording)
    return replace(corpus, recordings=kept, excluded=excluded)
