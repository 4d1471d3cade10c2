"""The Saarbruecken Voice Database (Pützer and Barry, Saarland University): /a/ at normal pitch.

The number in a file's name is a session, not a person. People return, some as both control and patient, so
the cohort keeps each adult's earliest eligible session.
"""

import os
import re
from datetime import date
from pathlib import Path

from mvpd_torch.corpus import cells
from mvpd_torch.corpus.faults import require_no_faults
from mvpd_torch.corpus.label_tables import LabelTables
from mvpd_torch.corpus.mapping import Mapping
from mvpd_torch.corpus.recording import Corpus, Exclusion, Recording
from mvpd_torch.corpus.table import DELIMITERS, Row, plain, read_table
from mvpd_torch.errors import MvpdError
from mvpd_torch.files import candidate_files

_HEADER_WITHIN = 4096  # characters
_COLUMNS = ("aufnahmeid", "aufnahmetyp", "aufnahmedatum", "sprecherid", "geburtsdatum", "geschlecht", "pathologien")
_PRECEDENCE = ("malignant", "premalignant", "benign", "inflammatory", "neurogenic", "functional", "unspecified")


def svd_tables(root: Path) -> list[Path]:
    """The publisher's tables in a folder, or the given file if it is one. They are known by their header."""
    files = root.rglob("*") if root.is_dir() else [root]
    return sorted(file for file in files if file.suffix.lower() == ".csv" and _has_svd_header(file))


def read_svd(root: Path, labels: LabelTables) -> Corpus:
    tables = svd_tables(root)
    if not tables:
        raise MvpdError(f"{root} is no SVD download: put its summary.csv, overview.csv or voice_data.csv there")
    sessions: dict[str, Row] = {}
    for table in tables:
        for row in read_table(table, _COLUMNS).values():
            # A session with several diagnoses is in the archive of each.
            first = sessions.setdefault(row["aufnahmeid"], row)
            first["pathologien"] += "," + row["pathologien"]
    matches = ((re.fullmatch(r"(\d+)-a_n\.\w+", file.name), file) for file in candidate_files(root))
    files = {match[1]: file for match, file in matches if match}

    eligible, excluded, faults = [], [], []
    for session in sorted(files, key=int):
        path = files[session].relative_to(root).as_posix()
        if session not in sessions:
            excluded.append(Exclusion(path, "", "", "not in the publisher's table"))
            continue
        row = sessions[session]
        try:
            diagnosis, reason = _diagnose(row, labels)
            day, born = (cells.read_date(row[column], "day-first") for column in ("aufnahmedatum", "geburtsdatum"))
        except ValueError as fault:
            faults.append(f"session {session}: {fault}")
            continue
        sex = {"w": "f", "m": "m"}.get(row["geschlecht"])
        file = str(files[session].absolute())
        recording = Recording(path, file, row["sprecherid"], diagnosis, _age(born, day), sex, date=day)
        if reason:
            excluded.append(Exclusion.of(recording, reason))
        else:
            eligible.append(recording)
    require_no_faults(root, faults)

    earliest: dict[str, Recording] = {}
    for recording in sorted(eligible, key=lambda r: r.date or ""):
        earliest.setdefault(recording.speaker, recording)
    recordings = []
    for recording in eligible:
        if recording is not earliest[recording.speaker]:
            excluded.append(Exclusion.of(recording, "not the speaker's earliest session"))
        elif (recording.age or 0) < 18:
            excluded.append(Exclusion.of(recording, "under 18"))
        else:
            recordings.append(recording)
    return Corpus(recordings, excluded)


def _has_svd_header(file: Path) -> bool:
    if not (file.is_file() and os.access(file, os.R_OK)):
        return False
    with file.open(encoding="utf-8", errors="replace") as text:
        lines = text.read(_HEADER_WITHIN).splitlines()
    headers = (set(map(plain, re.split(f"[{DELIMITERS}]", line))) for line in lines if "sprecher" in line.lower())
    # With a column of paths, it is a manifest that someone has built on the publisher's table.
    return any(header >= set(_COLUMNS) and "path" not in map(Mapping().columns.get, header) for header in headers)


def _diagnose(row: Row, labels: LabelTables) -> tuple[str, str]:
    """The diagnosis, or the reason for exclusion."""
    if row["aufnahmeid"] in labels.excluded_sessions:
        return "", f"excluded session: {labels.excluded_sessions[row['aufnahmeid']]}"
    if row["aufnahmetyp"] == "n":
        return "normal", ""
    groups = [labels.group(name.strip()) for name in row["pathologien"].split(",") if name.strip()]
    if any(group == "excluded" and reason.startswith(("surgery", "aphonic")) for group, reason in groups):
        return "", "surgery or aphonia"
    found = [name for name in _PRECEDENCE if name in dict(groups)]
    return (found[0], "") if found else ("", "no voice disorder")


def _age(born: str, day: str) -> float:
    return float(date.fromisoformat(day).year - date.fromisoformat(born).year - (day[5:] < born[5:]))
