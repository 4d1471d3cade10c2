"""A manifest: a table with a row for each recording."""

import os
import unicodedata
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from mvpd_torch.corpus import cells
from mvpd_torch.corpus.faults import require_no_faults
from mvpd_torch.corpus.mapping import COLUMNS, Mapping
from mvpd_torch.corpus.recording import DIAGNOSIS_CODES, RACE_CODES, Corpus, Recording
from mvpd_torch.corpus.table import SURPLUS, plain, read_table
from mvpd_torch.files import csv_text

REQUIRED = COLUMNS[:3]
_RACES = RACE_CODES | {name.casefold(): name for name in RACE_CODES.values()}


def read_manifest(path: Path, mapping: Mapping) -> Corpus:
    """Raises one error that lists every bad row."""
    rows = read_table(path, REQUIRED, mapping.columns)
    order = mapping.dates or cells.date_order(row.get("date", "") for row in rows.values())
    diagnoses = f"use {', '.join(DIAGNOSIS_CODES.values())}, or translate it with --mapping"
    readers: dict[str, Callable[[str], Any]] = {
        "diagnosis": lambda cell: _look_up(mapping.diagnoses, cell, diagnoses),
        "sex": lambda cell: _look_up(mapping.sexes, cell, "use f or m, or translate it with --mapping") or None,
        "race": lambda cell: _RACES.get(plain(cell), " ".join(cell.casefold().split())),
        "device": lambda cell: " ".join(cell.split()),
        "date": lambda cell: cells.read_date(cell, order),
        "age": lambda cell: cells.read_number(cell, 120),
        "vhi10": lambda cell: cells.read_number(cell, 40),
        "rsi": lambda cell: cells.read_number(cell, 45),
    }
    recordings, faults = [], []
    for number, row in rows.items():
        values = {}
        if row.pop(SURPLUS):
            faults.append(f"row {number}: more cells than the header has; quote any that holds the delimiter")
        for column, cell in row.items():
            if "\n" in cell and column in REQUIRED:
                faults.append(f"row {number}: {column} runs over several lines; look for an unclosed quote")
            elif (column == "diagnosis" and cell) or not cells.is_blank(cell):
                try:
                    values[column] = readers.get(column, str)(cell)
                except ValueError as remedy:
                    faults.append(f"row {number}: {column} {cell!r} is not understood; {remedy}")
            elif column in REQUIRED:
                faults.append(f"row {number}: {column} is empty")
        if values.keys() >= set(REQUIRED):
            recordings.append(Recording(file=_locate(path.parent, values["path"]), **values))
    require_no_faults(path, faults)
    return Corpus(recordings)


def manifest_text(recordings: list[Recording], folder: Path) -> str:
    """A clean manifest, to be stored in `folder`."""
    rows = [replace(recording, path=_relative(recording.file, folder)) for recording in recordings]
    columns = [c for c in COLUMNS if c in REQUIRED or any(getattr(row, c) is not None for row in rows)]
    values = ([getattr(row, column) for column in columns] for row in rows)
    return csv_text(columns, ([f"{v:g}" if isinstance(v, float) else v for v in row] for row in values))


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
