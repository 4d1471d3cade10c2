"""A manifest: a table with a row for each recording."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Collection
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from mvpd_torch.config import VOWEL
from mvpd_torch.corpus.recording import COLUMNS, DIAGNOSIS_CODES, MAX_AGE, RACE_CODES, Corpus, Recording
from mvpd_torch.corpus.sources.audio_folder import Locator
from mvpd_torch.corpus.sources.faults import require_no_faults
from mvpd_torch.corpus.sources.mapping import Mapping
from mvpd_torch.corpus.tables import cells
from mvpd_torch.corpus.tables.table import SURPLUS, Row, plain, read_table
from mvpd_torch.files import csv_text

Diagnoses = Literal["required", "optional", "own words", "ignored"]  # what a command needs of that column

UNDATED = "undated"  # names the visit of rows that have a kind, but neither a visit nor a date
_NEVER_EMPTY = ("path", "speaker")
_RACES = RACE_CODES | {name.casefold(): name for name in RACE_CODES.values()}
_SPLITS = {"train": "train", "training": "train", "test": "test", "testing": "test"}


def read_manifest(
    path: Path,
    mapping: Mapping,
    diagnoses: Diagnoses = "required",
    needed: Collection[str] = (),
    audio: Path | None = None,
) -> Corpus:
    """`needed` are further columns that must be there. It raises one error that lists every fault once."""
    required = dict.fromkeys((*_NEVER_EMPTY, *["diagnosis"] * (diagnoses == "required"), *needed))
    rows = read_table(path, required, {plain(name): name for name in needed} | mapping.columns)
    columns = {*COLUMNS}.intersection(next(iter(rows.values()), ())) - {"diagnosis" if diagnoses == "ignored" else ""}
    readers, locate = _readers(mapping, list(rows.values()), diagnoses), Locator(path.parent, audio)
    recordings, faults = [], defaultdict(list)
    for number, row in rows.items():
        values: dict[str, Any] = {}
        if row.pop(SURPLUS):
            faults["more cells than the header has; quote any that holds the delimiter"].append(number)
        for column, cell in ((column, cell) for column, cell in row.items() if column in columns):
            if "\n" in cell and column in (*_NEVER_EMPTY, "diagnosis"):
                faults[f"{column} runs over several lines; look for an unclosed quote"].append(number)
            # Words such as "none" or "-" may mean healthy or unknown, so they are not taken for an empty cell.
            elif (column in ("diagnosis", "consent") and cell) or not cells.is_blank(cell):
                try:
                    values |= {"location": locate(cell)} if column == "path" else {}
                    values[column] = readers.get(column, str)(cell)
                except ValueError as remedy:
                    faults[f"{column} {cell!r} is not understood; {remedy}"].append(number)
            elif column in _NEVER_EMPTY:
                faults[f"{column} is empty"].append(number)
        if values.get("end", math.inf) <= values.get("start", 0):
            faults["the end is not after the start"].append(number)
        if "kind" in columns:
            values.setdefault("visit", values.get("date", UNDATED))
        if values.keys() >= set(_NEVER_EMPTY):
            others = {name: cell for name, cell in row.items() if not (name in COLUMNS or cells.is_missing_value(cell))}
            recordings.append(Recording(other_columns=others, **values))
    require_no_faults(path, [f"{_rows(numbers)}: {fault}" for fault, numbers in faults.items()])
    unused = tuple(name for name in next(iter(rows.values()), ()) if name not in (*COLUMNS, *needed))
    return Corpus(recordings, frozenset({*columns, *needed, *["visit"] * ("kind" in columns)}), unused_columns=unused)


def manifest_text(recordings: list[Recording], folder: Path) -> str:
    """A clean manifest, to be stored in `folder`."""
    rows = [replace(recording, path=_relative(recording.location, folder)) for recording in recordings]
    used = (c for c in COLUMNS[3:] if any(getattr(row, c) != (VOWEL if c == "kind" else None) for row in rows))
    columns = [*COLUMNS[:3], *used, *dict.fromkeys(name for row in rows for name in row.other_columns)]
    return csv_text(columns, (list(map(row.cell, columns)) for row in rows))


def _rows(numbers: list[int]) -> str:
    listed = ", ".join(map(str, numbers[:5])) + (f" and {len(numbers) - 5} more" if len(numbers) > 5 else "")
    return f"rows {listed}" if len(numbers) > 1 else f"row {listed}"


def _readers(mapping: Mapping, rows: list[Row], diagnoses: Diagnoses) -> dict[str, Callable[[str], Any]]:
    """For each column, a function from a cell to its value. It raises ValueError with the remedy."""
    order = mapping.dates or cells.date_order(row.get("date", "") for row in rows)
    visit = cells.id_reader(row.get("visit", "") for row in rows)
    return {
        "speaker": cells.id_reader(row["speaker"] for row in rows),
        "visit": lambda cell: re.sub(r"^(\d+)\.0$", r"\1", visit(cell)),  # as pandas writes a column with gaps
        "diagnosis": lambda cell: _diagnosis(cell, mapping, diagnoses == "own words"),
        "kind": cells.read_kind,
        "split": lambda cell: _look_up(_SPLITS, cell, "use train or test"),
        "sex": lambda cell: _look_up(mapping.sexes, cell, "use f or m, or translate it with --mapping") or None,
        "start": cells.read_seconds,
        "end": cells.read_seconds,
        "consent": lambda cell: _consent(cell, mapping),
        "race": lambda cell: _RACES.get(plain(cell), " ".join(cell.casefold().split())),
        "device": lambda cell: " ".join(cell.split()),
        "date": lambda cell: cells.read_date(cell, order),
        "age": lambda cell: cells.read_number(cell, MAX_AGE),
        "vhi10": lambda cell: cells.read_number(cell, 40),
        "rsi": lambda cell: cells.read_number(cell, 45),
    }


def _diagnosis(cell: str, mapping: Mapping, own_words: bool) -> str | None:
    if cells.is_missing_value(cell) and plain(cell) not in mapping.diagnoses:
        return None
    if own_words and (plain(cell) not in mapping.diagnoses or "?" in cell):
        return " ".join(cell.split())
    remedy = (
        f"use {', '.join(DIAGNOSIS_CODES.values())}, leave it empty, or translate it with --mapping. "
        "With task=diagnosis, your own words are the classes"
    )
    return _look_up(mapping.diagnoses, cell, remedy)


def _consent(cell: str, mapping: Mapping) -> str:
    """Only a word or number that stands alone is looked up, so that neither "yes?" nor "-1" passes for a yes."""
    words = cells.value_key(cell).rstrip(".!")
    return mapping.consents.get(plain(words), cell) if re.fullmatch(r"\w[\w ]*", words) else cell


def _look_up(table: dict[str, str], cell: str, remedy: str) -> str:
    # "benign?" is a doubt, not a spelling of "benign".
    if plain(cell) not in table or "?" in cell:
        raise ValueError(remedy)
    return table[plain(cell)]


def _relative(file: str, folder: Path) -> str:
    path, folder = Path(file).resolve(), folder.resolve()
    return (path.relative_to(folder) if path.is_relative_to(folder) else path).as_posix()
