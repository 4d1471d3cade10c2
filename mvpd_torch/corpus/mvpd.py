"""Folders named as in the Malaysian Voice Pathology Database: `diagnosis-participant-age-sex-race-task`.

The paper does not say whether participant numbers restart in each group, so one number is always one speaker
here. That may join two people, but never splits one.
"""

import re
from pathlib import Path

from mvpd_torch.corpus.faults import require_no_faults
from mvpd_torch.corpus.recording import DIAGNOSIS_CODES, RACE_CODES, Corpus, Exclusion, Recording
from mvpd_torch.errors import MvpdError
from mvpd_torch.files import candidate_files

UNKNOWN = "x"  # stands for a missing age, sex or race
_DASH = r"\s*[-_‐‑‒–—―−﹘﹣\uff0d]+\s*"
_NAME = re.compile(_DASH.join([r"\s*([a-z]+)", r"(\d+)", r"(\d+|x)", "([a-z]+)", "([a-z]+)", "([a-z0-9]+)"]))
_PATTERN = "diagnosis-participant-age-sex-race-5a"


def read_mvpd(root: Path) -> Corpus:
    recordings, excluded, faults = [], [], []
    for file in candidate_files(root):
        path = file.relative_to(root).as_posix()
        match = _NAME.match(file.name.lower())
        if not match:
            excluded.append(Exclusion(path, "", "", f"not an MVPD name: expected {_PATTERN}"))
            continue
        code, speaker, age, sex, race, task = match.groups()
        if code not in DIAGNOSIS_CODES:
            faults.append(f"{path}: the diagnosis {code!r} is none of {', '.join(DIAGNOSIS_CODES)}")
        elif sex not in ("f", "m", UNKNOWN):
            faults.append(f"{path}: the sex {sex!r} is neither f nor m")
        elif race not in (*RACE_CODES, UNKNOWN):
            faults.append(f"{path}: the race {race!r} is none of {', '.join(RACE_CODES)}")
        elif age != UNKNOWN and int(age) > 120:
            faults.append(f"{path}: the age {age} is above 120; the order is {_PATTERN}")
        elif task != "5a":
            excluded.append(Exclusion(path, speaker, DIAGNOSIS_CODES[code], f"not the vowel /a/: task {task}"))
        else:
            known = (None if age == UNKNOWN else float(age), None if sex == UNKNOWN else sex, RACE_CODES.get(race))
            recordings.append(Recording(path, str(file.absolute()), speaker, DIAGNOSIS_CODES[code], *known))
    require_no_faults(root, faults, "misnamed file")
    if not recordings:
        raise MvpdError(
            f"{root} holds no recording named {_PATTERN}, and is no SVD or VOICED download; "
            "for other names, give a manifest with the columns path, speaker and diagnosis"
        )
    return Corpus(recordings, excluded)


def mvpd_name(recording: Recording, participant: str) -> str:
    """The six-part name, without a suffix."""
    codes = {word: code for code, word in (DIAGNOSIS_CODES | RACE_CODES).items()}
    age = UNKNOWN if recording.age is None else int(recording.age)
    race = (
        UNKNOWN
        if recording.race is None
        else codes[recording.race if recording.race in RACE_CODES.values() else "other"]
    )
    return f"{codes[recording.diagnosis]}-{participant}-{age}-{recording.sex or UNKNOWN}-{race}-5a"
