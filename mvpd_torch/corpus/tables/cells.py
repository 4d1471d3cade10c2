"""IDs, kinds, numbers and dates as people type them. A cell that cannot be read raises ValueError with the remedy."""

import re
import unicodedata
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import date, datetime, timedelta

from dateutil import parser

from mvpd_torch.config import SPEECH, VOWEL

_DAY_AND_MONTH = re.compile(r"(\d{1,2})([./ -])(\d{1,2})[./ -]\d{2}")
_EXCEL_EPOCH = date(1899, 12, 30)
# An error value in any language, a column too narrow, or a long number in or back from scientific notation.
_DESTROYED = re.compile(
    r"#[¡¿]?[^\W\d].*[!?]|#NV|#N/[BD]|#{3,}|Err:\d+|\d([.,]\d+)?[Ee]\+\d+|\d[.,]\d+[Ee]\d+|[1-9]\d{5}0{6,}"
)
_KINDS = dict.fromkeys(("aa", "ah", "vowel", "5a"), VOWEL) | dict.fromkeys(("sentence", "sentences", "phrase"), SPEECH)


def is_missing_value(cell: str) -> bool:
    """Whether the cell is empty, or holds what programs write for a missing value."""
    return cell.casefold() in ("", "na", "n/a", "#n/a", "nan", "null")


def is_blank(cell: str) -> bool:
    return is_missing_value(cell) or cell.casefold() in ("none", "unknown", "?", "-", "–", "—")


def id_reader(column: Iterable[str]) -> Callable[[str], str]:
    """Passes the IDs of a column, unless a spreadsheet has destroyed them, which would merge different people."""
    long_numbers = {cell for cell in column if cell.isdigit() and len(cell) > 15}
    # A spreadsheet keeps 15 digits of a number, and writes zeros for the rest.
    rounded = long_numbers if len(long_numbers) > 2 and not any(c[15:].strip("0") for c in long_numbers) else ()

    def read(cell: str) -> str:
        if cell in rounded or _DESTROYED.fullmatch(cell):
            raise ValueError("a spreadsheet has destroyed this ID; format the column as text, and enter it again")
        return cell

    return read


def read_kind(cell: str) -> str:
    """`/A/` is `a`, and `a high` is `a_high`."""
    name = "_".join(re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", cell).casefold()))
    if not name:
        raise ValueError("write a, speech, or the name of another held sound, such as i or a_high")
    return _KINDS.get(name, name)


def read_number(cell: str, highest: int) -> float:
    if (number := as_number(cell)) is not None and 0 <= number <= highest:
        return number
    raise ValueError(f"write a number from 0 to {highest}")


def read_seconds(cell: str) -> float:
    """A time within a file, as `83.5`, `83.5 s`, `1:23.5` or `0:01:23.5`."""
    parts = [as_number(part.strip()) for part in cell.removesuffix("s").split(":")]
    if len(parts) > 3 or any(part is None or part < 0 for part in parts):
        raise ValueError(
            "write the seconds from the beginning of the file, or rename a column that means something else"
        )
    return sum((part or 0) * 60**place for place, part in enumerate(reversed(parts)))


def as_number(cell: str) -> float | None:
    """With a decimal point or comma. None if the cell holds anything else."""
    text = unicodedata.normalize("NFKC", cell).replace("−", "-").replace(",", ".")
    return float(text) if re.fullmatch(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d\d?)?", text) else None


def value_key(cell: str) -> str:
    """The same for values that differ only in case, spacing or the way in which a number is written."""
    number = as_number(cell)
    return " ".join(unicodedata.normalize("NFKC", cell).casefold().split()) if number is None else f"{number:z.12g}"


def date_order(cells: Iterable[str]) -> str | None:
    """The order of day and month, if a column of dates shows it."""
    shown = set()
    for match in filter(None, map(_DAY_AND_MONTH.match, cells)):
        if int(match[3]) > 12:
            shown.add("month-first")
        elif int(match[1]) > 12 or match[2] == ".":
            shown.add("day-first")
    return shown.pop() if len(shown) == 1 else None


def read_date(cell: str, order: str | None) -> str:
    """The date in ISO form."""
    with suppress(ValueError):
        return date.fromisoformat(cell).isoformat()
    if re.fullmatch(r"[2-6]\d{4}([.,]\d+)?", cell):  # a spreadsheet's day number
        return (_EXCEL_EPOCH + timedelta(int(cell[:5]))).isoformat()
    match = _DAY_AND_MONTH.match(cell)
    if match and not order and int(match[1]) != int(match[3]) and max(int(match[1]), int(match[3])) <= 12:
        raise ValueError("day or month may come first; write YYYY-MM-DD, or set `dates` in a --mapping file")
    try:
        day_first = bool(match) and order == "day-first"
        parsed = parser.parse(cell, default=datetime(1, 1, 1), dayfirst=day_first, ignoretz=True)
    except (ValueError, OverflowError):
        parsed = datetime.min
    if parsed.year < 1900:
        raise ValueError("write the date as YYYY-MM-DD")
    return parsed.date().isoformat()
