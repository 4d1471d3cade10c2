"""VOICED 1.0.0 (Cesari et al. 2018, PhysioNet): WFDB records at 8 kHz, each with a questionnaire.

Its Voice Handicap Index is not the ten-item form, so it is not read as `vhi10`.
"""

import re
from dataclasses import replace
from pathlib import Path

from mvpd_torch.corpus.recording import Corpus, Recording
from mvpd_torch.corpus.sources.faults import require_no_faults
from mvpd_torch.corpus.sources.label_tables import LabelTables
from mvpd_torch.corpus.tables import cells
from mvpd_torch.errors import MvpdError
from mvpd_torch.reasons import Reason

QUESTIONS = {  # the questionnaire's further answers, by the column that they become
    "vhi": "Voice Handicap Index (VHI) Score",
    "smoker": "Smoker",
    "cigarettes": "Number of cigarettes smoked per day",
    "alcohol": "Alcohol consumption",
    "water": "Amount of water's litres drink every day",
    "coffee": "Coffee",
    "occupation": "Occupation status",
}


def voiced_headers(root: Path) -> list[Path]:
    return sorted(root.rglob("voice[0-9][0-9][0-9].hea"))


def read_voiced(root: Path, labels: LabelTables) -> Corpus:
    headers = voiced_headers(root)
    if not headers:
        raise MvpdError(f"{root} is no VOICED download: it holds no voiceNNN.hea")
    recordings, faults = [], []
    for header in headers:
        path, fields = header.relative_to(root).as_posix(), _describe(header)
        try:
            diagnosis, reason = labels.group(fields.get("Diagnosis", ""))
            numbers = (fields.get(name, "") for name in ("Age", "Reflux Symptom Index (RSI) Score"))
            age, rsi = (cells.read_number(number, 120) if number.isdigit() else None for number in numbers)
        except ValueError as fault:
            faults.append(f"{path}: {fault}")
            continue
        sex = fields.get("Gender", "").lower() or None
        answers = {name: cell for name, asked in QUESTIONS.items() if (cell := fields.get(asked, "")) not in ("", "NU")}
        recording = Recording(
            path, str(header.absolute()), header.stem, diagnosis, age, sex, rsi=rsi, other_columns=answers
        )
        if diagnosis == "excluded":
            recording = replace(recording, diagnosis=None, ruled_out=Reason("excluded diagnosis", reason))
        recordings.append(recording)
    require_no_faults(root, faults)
    return Corpus(recordings, frozenset({"path", "speaker", "diagnosis", "age", "sex", "rsi", *QUESTIONS}))


def _describe(header: Path) -> dict[str, str]:
    """The questionnaire, which has the subtype. Two describe another person; their headers are right."""
    info = header.with_name(f"{header.stem}-info.txt")
    lines = info.read_text("latin-1").splitlines() if info.is_file() else []
    fields = {key.strip(": "): value.strip() for key, _, value in (line.partition("\t") for line in lines)}
    if fields.get("ID") == header.stem:
        return fields
    names = {"age": "Age", "sex": "Gender", "diagnoses": "Diagnosis"}
    tags = re.findall(r"<(age|sex|diagnoses)>:([^<]*)", header.read_text("latin-1"))
    return {names[tag]: value.strip() for tag, value in tags}
