"""A manifest: a table with a row for each recording."""

import os
import unicodedata
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from mvpd_torch.config import VOWEL
from mvpd_torch.corpus.recording import COLUMNS, DIAGNOSIS_CODES, RACE_CODES, Corpus, Recording
from mvpd_torch.corpus.sources.faults import require_no_faults
from mvpd_torch.corpus.sources.mapping import Mapping
from mvpd_torch.corpus.tables import cells
from mvpd_torch.corpus.tables.table import SURPLUS, Row, plain, read_table
from mvpd_torch.files import csv_text

Diagnoses = Literal["required", "optional", "ignored"]  # what a command needs of that column

UNDATED = "undated"  # names the visit of rows that have a kind, but neither a visit nor a date
_NEVER_EMPTY = ("path", "speaker")
_RACES = RACE_CODES | {name.casefold(): name for name in RACE_CODES.values()}
_SPLITS = {"train": "train", "training": "train", "test": "test", "testing": "test"}


def read_manifest(path: Path, mapping: Mapping, diagnoses: Diagnoses = "required") -> Corpus:
    """Raises one error that lists every bad row."""
    rows = read_table(path, (*_NEVER_EMPTY, "diagnosis") if diagnoses == "required" else _NEVER_EMPTY, mapping.columns)
    columns = set(COLUMNS).intersection(next(iter(rows.values()), ()))
    if diagnoses == "ignored":
        columns.discard("diagnosis")
    readers = _readers(mapping, list(rows.values()))
    recordings, faults = [], []
    for number, row in rows.items():
        values: dict[str, Any] = {}
        if row.pop(SURPLUS):
            faults.append(f"row {number}: more cells than the header has; quote any that holds the delimiter")
        for column, cell in ((column, cell) for column, cell in row.items() if column in columns):
            if "\n" in cell and column in (*_NEVER_EMPTY, "diagnosis"):
                faults.append(f"row {number}: {column} runs over several lines; look for an unclosed quote")
            # Words such as "none" or "-" may mean healthy or unknown, so a diagnosis is not guessed from them.
            elif (column == "diagnosis" and cell) or not cells.is_blank(cell):
                try:
                    values[column] = readers.get(column, str)(cell)
                except ValueError as remedy:
                    faults.append(f"row {number}: {column} {cell!r} is not understood; {remedy}")
            elif column in _NEVER_EMPTY:
                faults.append(f"row {number}: {column} is empty")
        if "kind" in columns:
            values.setdefault("visit", values.get("date", UNDATED))
        if values.keys() >= set(_NEVER_EMPTY):
            others = {column: cell for column, cell in row.items() if column not in COLUMNS}
            recordings.append(Recording(location=_locate(path.parent, values["path"]), other_columns=others, **values))
    require_no_faults(path, faults)
    return Corpus(recordings, frozenset(columns | {"visit"} if "kind" in columns else columns))


def manifest_text(recordings: list[Recording], folder: Path) -> str:
    """A clean manifest, to be stored in `folder`."""
    rows = [replace(recording, path=_relative(recording.location, folder)) for recording in recordings]
    used = (c for c in COLUMNS[3:] if any(getattr(row, c) != (VOWEL if c == "kind" else None) for row in rows))
    columns = [*COLUMNS[:3], *used, *dict.fromkeys(name for row in rows for name in row.other_columns)]
    values = (map((vars(row) | row.other_columns).get, columns) for row in rows)
    return csv_text(columns, ([f"{v:g}" if isinstance(v, float) else v for v in row] for row in values))


def _readers(mapping: Mapping, rows: list[Row]) -> dict[str, Callable[[str], Any]]:
    """For each column, a function from a cell to its value. It raises ValueError with the remedy."""
    order = mapping.dates or cells.date_order(row.get("date", "") for row in rows)
    remedy = f"use {', '.join(DIAGNOSIS_CODES.values())}, leave it empty, or translate it with --mapping"
    return {
        "speaker": cells.id_reader(row["speaker"] for row in rows),
        "visit": cells.id_reader(row.get("visit", "") for row in rows),
        "diagnosis": lambda cell: _diagnosis(cell, mapping, remedy),
        "kind": cells.read_kind,
        "split": lambda cell: _look_up(_SPLITS, cell, "use train or test"),
        "sex": lambda cell: _look_up(mapping.sexes, cell, "use f or m, or translate it with --mapping") or None,
        "race": lambda cell: _RACES.get(plain(cell), " ".join(cell.casefold().split())),
        "device": lambda cell: " ".join(cell.split()),
        "date": lambda cell: cells.read_date(cell, order),
        "age": lambda cell: cells.read_number(cell, 120),
        "vhi10": lambda cell: cells.read_number(cell, 40),
        "rsi": lambda cell: cells.read_number(cell, 45),
    }


def _diagnosis(cell: str, mapping: Mapping, remedy: str) -> str | None:
    if cells.is_missing_value(cell) and plain(cell) not in mapping.diagnoses:
        return None
    return _look_up(mapping.diagnoses, cell, remedy)


def _look_up(table: dict[str, str], cell: str, remedy: str) -> str:
    # "benign?" is a doubt, not a spelling of "benign".
    if plain(cell) not in table or "?" in cell:
        raise ValueError(remedy)
    return table[plain(cell)]


def _locate(folder: Path, given: str) -> str:
    """The file that a cell names. Windows writes backslashes, and macOS may store accents decomposed."""
    spellings = (given, *(unicodedata.normalize(form, given.replace("\\", "/")) for form in ("NFC", "NFD")))
    files = [str(folder.absolute() / os.path.expanduser(spelling)) for spelling in spellings]  # noqa: PTH111
    return next(filter(os.path.isfile, files), files[1])


def _relative(file: str, folder: Path) -> str:
    path, folder = Path(file).resolve(), folder.resolve()
    return (path.relative_to(folder) if path.is_relative_to(folder) else path).as_posix()
