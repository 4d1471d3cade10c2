"""CSV, TSV and XLSX files as rows of text, wherever their header stands."""

import csv
import io
import re
import unicodedata
import zlib
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from xml.etree.ElementTree import ParseError

from mvpd_torch.corpus.tables.workbook import Merged, Unreadable, read_sheets
from mvpd_torch.errors import MissingColumnError, MvpdError
from mvpd_torch.files import unescape_cell

MAX_BYTES = 50_000_000
MAX_ROWS = 200_000
HEADER_WITHIN = 50  # rows
DELIMITERS = ",;\t|"

Row = dict[str, str]
SURPLUS = "(surplus)"  # holds the cells of a row that lie beyond the header's last column


def plain(text: str) -> str:
    """A name without its case, spacing and punctuation."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", text).casefold())


def read_table(path: Path, required: Collection[str], names: Mapping[str, str] | None = None) -> dict[int, Row]:
    """The rows under the header, by their number in the file. Empty rows and repeats of the header are dropped.

    `names` translates a heading in `plain` form. With it, other columns are kept under their own headings, but
    are never a reason to stop, and a row that holds nothing else counts as empty.
    """
    if not path.is_file():
        raise MvpdError(f"{path}: there is no such file")
    if path.stat().st_size > MAX_BYTES:
        raise MvpdError(f"{path} is larger than {MAX_BYTES // 10**6} MB, which is the limit for a table")
    is_workbook = path.suffix.lower() in (".xlsx", ".xlsm")
    try:
        sheets = read_sheets(path, MAX_BYTES, MAX_ROWS) if is_workbook else _splittings(path)
        tables = [_find_table(sheet, rows, required, names) for sheet, rows in sheets]
        table = min(tables, key=lambda table: table.rank)
        if table.lacking:
            raise MissingColumnError(
                f"{path}: no column for {', '.join(table.lacking)}; the likeliest header is {table.headings[:20]}. "
                "Rename the columns, or translate them with --mapping",
                table.lacking,
            )
        if is_workbook:
            _require_no_other_table(path, table, tables, required)
        return _body(path, table, {} if names is None else _extra_columns(table.headings, names))
    except (csv.Error, ParseError, zlib.error) as error:
        raise MvpdError(f"{path} is not a valid table: {error}") from error


@dataclass(frozen=True)
class _Table:
    """The likeliest header of a sheet, and what lies under it."""

    sheet: str  # empty for a text file
    headings: list[str]
    header: list[str]  # what each heading stands for, or nothing
    lacking: list[str]
    has_rows: bool
    rows: Iterator[tuple[int, list[str]]]

    @property
    def rank(self) -> tuple[int, bool, int]:
        """The likelier table sorts first."""
        return len(self.lacking), not (self.lacking or self.has_rows), -len(set(self.headings))

    @property
    def labels(self) -> set[str]:
        return {name or plain(heading) for name, heading in zip(self.header, self.headings, strict=True)} - {""}


def _find_table(
    sheet: str, rows: Iterator[list[str]], required: Collection[str], names: Mapping[str, str] | None
) -> _Table:
    top = list(islice(rows, HEADER_WITHIN)) or [[]]
    headers = [[plain(cell) if names is None else names.get(plain(cell), "") for cell in cells] for cells in top]
    lacking = [[name for name in required if name not in header] for header in headers]
    nearest = min(range(len(top)), key=lambda at: (len(lacking[at]), -len(set(top[at]))))
    at = lacking.index([]) if [] in lacking else nearest
    # In a header of two rows, with headings merged down, the lower row names the columns.
    while sheet and at + 1 < len(top) and not lacking[at + 1]:
        at += 1
    below = top[at + 1 :]
    numbered = enumerate(chain(below, rows), start=at + 2)
    return _Table(sheet, top[at], headers[at], lacking[at], any(map(any, below)), numbered)


def _require_no_other_table(path: Path, table: _Table, sheets: list[_Table], required: Collection[str]) -> None:
    """Stop rather than lose the rows of another sheet. Notes and lookup lists have too little in common to count."""
    for other in sheets:
        if other is table or not other.has_rows:
            continue
        if not other.lacking:
            raise MvpdError(
                f"{path}: the sheets {table.sheet} and {other.sheet} both hold such a table; join them, or keep one"
            )
        renamed = len(other.lacking) <= len(other.labels - table.labels) < len(other.labels & table.labels)
        # The first required column says what a row is about, so a sheet that has it lists the same kind of thing.
        incomplete = len(other.lacking) == 1 and next(iter(required)) not in other.lacking
        if renamed or incomplete:
            raise MvpdError(
                f"{path}: sheet {other.sheet} looks like more of the table in {table.sheet}, but has no column for "
                f"{', '.join(other.lacking)}; join them under one header, or move it to another workbook"
            )


def _extra_columns(headings: list[str], names: Mapping[str, str]) -> dict[str, int]:
    """The position of each heading that `names` neither translates nor gives to another column."""
    taken = {*names, *map(plain, names.values())}
    columns: dict[str, int] = {}
    for at, heading in enumerate(headings):
        if heading and heading != SURPLUS and plain(heading) not in taken:
            columns.setdefault(" ".join(heading.split()), at)
    return columns


def _body(path: Path, table: _Table, extras: dict[str, int]) -> dict[int, Row]:
    _require_readable(path, table.headings)
    width = len(table.header)
    columns = {name: [at for at in range(width) if table.header[at] == name] for name in table.header if name}
    for name, places in columns.items():
        twins = [table.headings[at] for at in places if not isinstance(table.headings[at], Merged)]
        if len(twins) > 1:
            raise MvpdError(f"{path}: the columns {twins} all stand for {name}; keep one, or use --mapping")
    body = {}
    for number, cells in table.rows:
        if number > MAX_ROWS:
            raise MvpdError(f"{path} has more than {MAX_ROWS} rows, which is the limit")
        if not table.sheet and _swallows_rows(cells, width):
            raise MvpdError(f"{path}, row {number}: an unclosed quote makes one cell of several rows")
        padded = cells + [""] * (width - len(cells))
        row = {name: _value(path, number, name, [padded[at] for at in places]) for name, places in columns.items()}
        if any(row.values()) and padded[:width] != table.headings:
            surplus = "".join(cell for cell in cells[width:] if not isinstance(cell, Merged))
            body[number] = row | {name: str(padded[at]) for name, at in extras.items()} | {SURPLUS: surplus}
    return body


def _value(path: Path, number: int, name: str, cells: list[str]) -> str:
    """The one value in the cells under a heading, which are several if the heading is merged."""
    _require_readable(path, cells)
    values = set(cells) - {""}
    if len(values) > 1:
        raise MvpdError(f"{path}, row {number}: {sorted(values)} all stand under {name}; give each column a heading")
    return "".join(map(str, values))


def _require_readable(path: Path, cells: list[str]) -> None:
    for cell in cells:
        if isinstance(cell, Unreadable):
            raise MvpdError(f"{path}: {cell.fault}")


def _swallows_rows(cells: list[str], width: int) -> bool:
    """A stray quote, even in a column that nobody reads, takes the rows after it into its cell."""
    later_lines = (line for cell in cells for line in cell.split("\n")[1:])
    return any(max(map(line.count, DELIMITERS)) >= width - 1 for line in later_lines)


def _splittings(path: Path) -> Iterator[tuple[str, Iterator[list[str]]]]:
    """The text's rows under each delimiter, as nameless sheets. Only the right one yields the required columns."""
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise MvpdError(f'{path} is not UTF-8 text: save it as "CSV UTF-8" or as .xlsx') from error
    for delimiter in DELIMITERS:
        reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
        yield "", ([unescape_cell(cell.strip()) for cell in row] for row in reader)
