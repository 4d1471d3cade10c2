"""Folders named as in the Malaysian Voice Pathology Database: `diagnosis-participant-age-sex-race-task`.

The paper does not say whether participant numbers restart in each group, so one number is always one speaker
here. That may join two people, but never splits one.
"""

import re
from pathlib import Path

from mvpd_torch.config import VOWEL
from mvpd_torch.corpus.recording import DIAGNOSIS_CODES, RACE_CODES, Corpus, Recording
from mvpd_torch.corpus.sources.faults import require_no_faults
from mvpd_torch.corpus.tables.cells import read_kind
from mvpd_torch.errors import MvpdError
from mvpd_torch.files import candidate_files
from mvpd_torch.reasons import Reason

UNKNOWN = "x"  # stands for a missing diagnosis, age, sex or race
_DASH = r"\s*[-_‐‑‒–—―−﹘﹣\uff0d]+\s*"
_NAME = re.compile(
    _DASH.join([r"\s*([a-z]+)", r"(\d+)", r"(\d+|x)", "([a-z]+)", "([a-z]+)", "([a-z0-9]+(?:_high|_low)?)"])
)
_PATTERN = "diagnosis-participant-age-sex-race-5a"


def has_mvpd_names(root: Path) -> bool:
    return any(_NAME.match(file.name.lower()) for file in candidate_files(root))


def read_mvpd(root: Path) -> Corpus:
    recordings, faults = [], []
    for file in candidate_files(root):
        path, location = file.relative_to(root).as_posix(), str(file.absolute())
        match = _NAME.match(file.name.lower())
        if not match:
            recordings.append(
                Recording(path, location, "", ruled_out=Reason("not an MVPD name", f"expected {_PATTERN}"))
            )
            continue
        code, speaker, age, sex, race, task = match.groups()
        if code not in (*DIAGNOSIS_CODES, UNKNOWN):
            faults.append(f"{path}: the diagnosis {code!r} is none of {', '.join(DIAGNOSIS_CODES)}")
        elif sex not in ("f", "m", UNKNOWN):
            faults.append(f"{path}: the sex {sex!r} is neither f nor m")
        elif race not in (*RACE_CODES, UNKNOWN):
            faults.append(f"{path}: the race {race!r} is none of {', '.join(RACE_CODES)}")
        elif age != UNKNOWN and int(age) > 120:
            faults.append(f"{path}: the age {age} is above 120; the order is {_PATTERN}")
        else:
            known = (None if age == UNKNOWN else float(age), None if sex == UNKNOWN else sex, RACE_CODES.get(race))
            kind = read_kind(task.removeprefix("5") or task)  # the 5 is the vowel's length in seconds
            recordings.append(Recording(path, location, speaker, DIAGNOSIS_CODES.get(code), *known, kind=kind))
    require_no_faults(root, faults, "misnamed file")
    if all(recording.ruled_out for recording in recordings):
        raise MvpdError(
            f"{root} holds no recording named {_PATTERN}, and is no SVD or VOICED download; "
            "for other names, give a manifest with the columns path, speaker and diagnosis"
        )
    return Corpus(recordings, frozenset({"path", "speaker", "diagnosis", "age", "sex", "race", "kind"}))


def mvpd_name(recording: Recording, participant: str) -> str:
    """The six-part name, without a suffix."""
    codes = {word: code for code, word in (DIAGNOSIS_CODES | RACE_CODES).items()}
    age = UNKNOWN if recording.age is None else int(recording.age)
    race = (
        UNKNOWN
        if recording.race is None
        else codes[recording.race if recording.race in RACE_CODES.values() else "other"]
    )
    task = "5a" if recording.kind == VOWEL else recording.kind
    return (
        f"{codes.get(recording.diagnosis or '', UNKNOWN)}-{participant}-{age}-{recording.sex or UNKNOWN}-{race}-{task}"
    )
