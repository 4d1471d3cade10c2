"""The Saarbruecken Voice Database (Pützer and Barry, Saarland University).

The number in a file's name is a session, not a person. People return, some as both control and patient, so
the cohort keeps each adult's earliest eligible session.
"""

import os
import re
from dataclasses import replace
from datetime import date
from pathlib import Path

from mvpd_torch.config import SPEECH
from mvpd_torch.corpus.recording import Corpus, Recording
from mvpd_torch.corpus.sources.faults import require_no_faults
from mvpd_torch.corpus.sources.label_tables import LabelTables
from mvpd_torch.corpus.sources.mapping import Mapping
from mvpd_torch.corpus.tables import cells
from mvpd_torch.corpus.tables.table import DELIMITERS, Row, plain, read_table
from mvpd_torch.errors import MvpdError
from mvpd_torch.files import candidate_files
from mvpd_torch.reasons import Reason

_HEADER_WITHIN = 4096  # characters
SENTENCE = "Guten Morgen, wie geht es Ihnen?"
_COLUMNS = ("aufnahmeid", "aufnahmetyp", "aufnahmedatum", "sprecherid", "geburtsdatum", "geschlecht", "pathologien")
_NAME = re.compile(r"(?P<session>\d+)-(?:phrase|(?P<vowel>[aiu])_(?P<pitch>n|h|l|lhl))\.\w+")
_PITCHES = {"n": "", "h": "_high", "l": "_low", "lhl": "_lhl"}
_PRECEDENCE = ("malignant", "premalignant", "benign", "inflammatory", "neurogenic", "functional", "unspecified")


def svd_tables(root: Path) -> list[Path]:
    """The publisher's tables in a folder, or the given file if it is one. They are known by their header."""
    files = root.rglob("*") if root.is_dir() else [root]
    return sorted(file for file in files if file.suffix.lower() == ".csv" and _has_svd_header(file))


def read_svd(root: Path, labels: LabelTables, kinds: list[str]) -> Corpus:
    """The recordings of these kinds, such as `a`, `a_high`, `i_low` or `speech`."""
    tables = svd_tables(root)
    if not tables:
        raise MvpdError(f"{root} is no SVD download: put its summary.csv, overview.csv or voice_data.csv there")
    sessions: dict[str, Row] = {}
    for table in tables:
        for row in read_table(table, _COLUMNS).values():
            # A session with several diagnoses is in the archive of each.
            first = sessions.setdefault(row["aufnahmeid"], row)
            first["pathologien"] += "," + row["pathologien"]
    files = {}
    for file in candidate_files(root):
        if match := _NAME.fullmatch(file.name):
            files[match["session"], match["vowel"] + _PITCHES[match["pitch"]] if match["vowel"] else SPEECH] = file

    listed, faults = [], {}
    for (session, kind), file in sorted(files.items(), key=lambda item: (int(item[0][0]), item[0][1])):
        if kind in kinds:
            recording = Recording(file.relative_to(root).as_posix(), str(file.absolute()), "", kind=kind)
            try:
                listed.append((session, _described(recording, sessions.get(session), labels)))
            except ValueError as fault:
                faults[session] = f"session {session}: {fault}"
    require_no_faults(root, list(faults.values()))

    earliest: dict[str, str] = {}
    for session, recording in sorted(listed, key=lambda pair: pair[1].date or ""):
        if not recording.ruled_out:
            earliest.setdefault(recording.speaker, session)
    recordings = []
    for session, recording in listed:
        if not recording.ruled_out and session != earliest[recording.speaker]:
            recording = replace(recording, ruled_out=Reason("not the speaker's earliest session"))
        elif not recording.ruled_out and (recording.age or 0) < 18:
            recording = replace(recording, ruled_out=Reason("under 18"))
        recordings.append(recording)
    return Corpus(recordings, frozenset({"path", "speaker", "diagnosis", "age", "sex", "date", "kind"}), text=SENTENCE)


def _described(recording: Recording, row: Row | None, labels: LabelTables) -> Recording:
    """With what the publisher's table says of its session."""
    if row is None:
        return replace(recording, ruled_out=Reason("not in the publisher's table"))
    day, born = (cells.read_date(row[column], "day-first") for column in ("aufnahmedatum", "geburtsdatum"))
    sex, found = {"w": "f", "m": "m"}.get(row["geschlecht"]), _diagnose(row, labels)
    recording = replace(recording, speaker=row["sprecherid"], age=_age(born, day), sex=sex, date=day)
    return replace(recording, ruled_out=found) if isinstance(found, Reason) else replace(recording, diagnosis=found)


def _has_svd_header(file: Path) -> bool:
    if not (file.is_file() and os.access(file, os.R_OK)):
        return False
    with file.open(encoding="utf-8", errors="replace") as text:
        lines = text.read(_HEADER_WITHIN).splitlines()
    headers = (set(map(plain, re.split(f"[{DELIMITERS}]", line))) for line in lines if "sprecher" in line.lower())
    # With a column of paths, it is a manifest that someone has built on the publisher's table.
    return any(header >= set(_COLUMNS) and "path" not in map(Mapping().columns.get, header) for header in headers)


def _diagnose(row: Row, labels: LabelTables) -> str | Reason:
    """The diagnosis, or the reason for exclusion."""
    if row["aufnahmeid"] in labels.excluded_sessions:
        return Reason("excluded session", labels.excluded_sessions[row["aufnahmeid"]])
    if row["aufnahmetyp"] == "n":
        return "normal"
    groups = [labels.group(name.strip()) for name in row["pathologien"].split(",") if name.strip()]
    if any(group == "excluded" and reason.startswith(("surgery", "aphonic")) for group, reason in groups):
        return Reason("surgery or aphonia")
    found = [name for name in _PRECEDENCE if name in dict(groups)]
    return found[0] if found else Reason("no voice disorder")


def _age(born: str, day: str) -> float:
    return float(date.fromisoformat(day).year - date.fromisoformat(born).year - (day[5:] < born[5:]))
