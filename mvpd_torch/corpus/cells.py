"""Numbers and dates as people type them. A cell that cannot be read raises ValueError with the remedy."""

import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from datetime import date, datetime, timedelta

from dateutil import parser

_DAY_AND_MONTH = re.compile(r"(\d{1,2})([./ -])(\d{1,2})[./ -]\d{2}")
_EXCEL_EPOCH = date(1899, 12, 30)


def is_blank(cell: str) -> bool:
    return cell.casefold() in ("", "na", "n/a", "#n/a", "nan", "null", "none", "unknown", "?", "-", "–", "—")


def read_number(cell: str, highest: int) -> float:
    cell = unicodedata.normalize("NFKC", cell)
    if re.fullmatch(r"\d+([.,]\d*)?([eE][+-]?\d+)?", cell) and (number := float(cell.replace(",", "."))) <= highest:
        return number
    raise ValueError(f"write a number from 0 to {highest}")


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
