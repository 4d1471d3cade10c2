"""What a therapist types about a visit, as checked cells of the manifest."""

import unicodedata
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date, timedelta

from mvpd_torch.clinic.spreadsheet import Cell
from mvpd_torch.corpus.recording import COLUMNS, DIAGNOSIS_CODES, MAX_AGE, Recording
from mvpd_torch.corpus.tables import cells
from mvpd_torch.corpus.tables.table import plain
from mvpd_torch.errors import MvpdError
from mvpd_torch.tasks import Number, Task

CONSENT = "consent"
LONGEST_TEXT = 80


def read_text(text: str) -> str:
    """On one line, and as the manifest will give it back."""
    if len(text := " ".join(text.split())) > LONGEST_TEXT:
        raise ValueError(f"use {LONGEST_TEXT} characters at most")
    if any(unicodedata.category(letter) in ("Cc", "Cs") for letter in text) or text.startswith("'"):
        raise ValueError("use letters, digits and ordinary punctuation, and do not begin with an apostrophe")
    return text


def read_pseudonym(text: str) -> str:
    try:
        if cells.is_blank(name := read_text(text)):
            raise ValueError("give the person a code such as P-001, and never their name")
        return cells.id_reader([])(name)
    except ValueError as remedy:
        raise MvpdError(f"that pseudonym cannot be used; {remedy}") from None


def _read_date(text: str) -> str:
    day = cells.read_date(text, None)
    if day > (date.today() + timedelta(1)).isoformat():
        raise ValueError("it lies in the future")
    return day


def _read_any_number(text: str) -> float:
    if (number := cells.as_number(text)) is None:
        raise ValueError("write a plain number")
    return number


@dataclass(frozen=True)
class Field:
    name: str  # in a sentence
    read: Callable[[str], Cell] = read_text
    choices: Sequence[str] = ()  # if there are none, anything that `read` accepts


FIELDS = {
    "date": Field("date", _read_date),
    "age": Field("age", lambda text: cells.read_number(text, MAX_AGE)),
    "sex": Field("sex", choices=("f", "m")),
    "race": Field("race"),
    "vhi10": Field("VHI-10 total", lambda text: cells.read_number(text, 40)),
    "rsi": Field("RSI total", lambda text: cells.read_number(text, 45)),
    "diagnosis": Field("diagnosis", choices=list(DIAGNOSIS_CODES.values())),
}


def fields_for(task: Task) -> dict[str, Field]:
    """With the column that the model learns, and the model's own words for it."""
    values = [value for values in task.values for value in values]
    if task.column == "diagnosis":
        return FIELDS | {
            "diagnosis": Field("diagnosis", choices=[*dict.fromkeys([*FIELDS["diagnosis"].choices, *values])])
        }
    if task.column in COLUMNS:
        return FIELDS
    own = Field(task.column, _read_any_number) if isinstance(task, Number) else Field(task.column, choices=values)
    return FIELDS | {task.column: own if isinstance(task, Number) or all(task.values) else Field(task.column)}


def read_details(typed: Mapping[str, str], fields: Mapping[str, Field]) -> dict[str, Cell]:
    """The cells of those `fields` that were given. An empty field means unknown."""
    details: dict[str, Cell] = {}
    for column in (column for column in fields if column in typed):
        field, text = fields[column], typed[column].strip()
        try:
            if text and field.choices and text not in field.choices:
                raise ValueError(f"choose one of {', '.join(field.choices)}")
            details[column] = field.read(text) if text else None
        except ValueError as remedy:
            raise MvpdError(f"the {field.name} is not valid; {remedy}") from None
    return details


def with_cells(row: Recording, changed: Mapping[str, Cell]) -> Recording:
    others = {name: cell for name, cell in row.other_columns.items() if plain(name) not in map(plain, changed)}
    others |= {
        name: cell if isinstance(cell, str) else f"{cell:g}"
        for name, cell in changed.items()
        if name not in COLUMNS and cell is not None
    }
    own: dict = {name: cell for name, cell in changed.items() if name in COLUMNS}
    return replace(row, other_columns=others, **own)
