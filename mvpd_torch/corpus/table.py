"""CSV, TSV and XLSX files as rows of text, wherever their header stands."""

import csv
import io
import re
import unicodedata
import warnings
import zipfile
import zlib
from collections.abc import Collection, Iterator, Mapping
from itertools import islice
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError

from mvpd_torch.errors import MvpdError
from mvpd_torch.files import unescape_cell

MAX_BYTES = 50_000_000
MAX_ROWS = 200_000
MAX_COLUMNS = 500
HEADER_WITHIN = 50  # rows
DELIMITERS = ",;\t|"

Row = dict[str, str]
SURPLUS = "(surplus)"  # holds the cells of a row that lie beyond the header's last column


def plain(text: str) -> str:
    """A name without its case, spacing and punctuation."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", text).casefold())


def read_table(path: Path, required: Collection[str], names: Mapping[str, str] | None = None) -> dict[int, Row]:
    """The rows under the header, by their number in the file. Empty rows and repeats of the header are dropped.

    `names` translates a heading in `plain` form; with it, other columns are dropped.
    """
    if not path.is_file():
        raise MvpdError(f"{path}: there is no such file")
    _check_size(path, path.stat().st_size)
    tables = []
    nearest: tuple[int, list[str], list[str]] = (-1, [], [])
    try:
        for rows in _sheets(path) if path.suffix.lower() in (".xlsx", ".xlsm") else _splittings(path):
            for number, cells in enumerate(islice(rows, HEADER_WITHIN), start=1):
                header = [plain(cell) if names is None else names.get(plain(cell), "") for cell in cells]
                found = len(set(required) & set(header))
                if found == len(required):
                    tables.append(_body(path, header, cells, rows, number))
                    break
                if (found, len(cells)) > (nearest[0], len(nearest[1])):
                    nearest = found, cells, header
    except (csv.Error, ParseError, zlib.error) as error:
        raise MvpdError(f"{path} is not a valid table: {error}") from error
    if len(tables) > 1:
        raise MvpdError(f"{path}: {len(tables)} sheets hold such a table; join them, or keep one")
    if not tables:
        _, cells, header = nearest
        raise MvpdError(
            f"{path}: no column for {', '.join(name for name in required if name not in header)}; "
            f"the likeliest header is {cells[:20]}. Rename the columns, or translate them with --mapping"
        )
    return tables[0]


def _body(path: Path, header: list[str], headings: list[str], rows: Iterator[list[str]], start: int) -> dict[int, Row]:
    for name in filter(None, header):
        if header.count(name) > 1:
            twins = [heading for heading, meant in zip(headings, header, strict=True) if meant == name]
            raise MvpdError(f"{path}: the columns {twins} all stand for {name}; keep one, or use --mapping")
    body = {}
    for number, cells in enumerate(rows, start=start + 1):
        if number > MAX_ROWS:
            raise MvpdError(f"{path} has more than {MAX_ROWS} rows, which is the limit")
        # A stray quote, even in a column that nobody reads, would swallow the rows after it.
        later_lines = (line for cell in cells for line in cell.split("\n")[1:])
        if any(max(map(line.count, DELIMITERS)) >= len(header) - 1 for line in later_lines):
            raise MvpdError(f"{path}, row {number}: an unclosed quote makes one cell of several rows")
        padded = cells + [""] * (len(header) - len(cells))
        row = {name: cell for name, cell in zip(header, padded, strict=False) if name}
        if any(row.values()) and cells != headings:
            body[number] = row | {SURPLUS: "".join(cells[len(header) :])}
    return body


def _splittings(path: Path) -> Iterator[Iterator[list[str]]]:
    """The text's rows under each delimiter. Only the right one yields the required columns."""
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise MvpdError(f'{path} is not UTF-8 text: save it as "CSV UTF-8" or as .xlsx') from error
    for delimiter in DELIMITERS:
        reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
        yield ([unescape_cell(cell.strip()) for cell in row] for row in reader)


def _sheets(path: Path) -> Iterator[Iterator[list[str]]]:
    import openpyxl

    try:
        with zipfile.ZipFile(path) as archive:
            _check_size(path, sum(member.file_size for member in archive.infolist()) // 4)
        with warnings.catch_warnings(action="ignore"):  # about styles that openpyxl does not keep
            book = openpyxl.load_workbook(io.BytesIO(path.read_bytes()), read_only=True, data_only=True)
    except (zipfile.BadZipFile, KeyError) as error:
        raise MvpdError(f"{path} is not an XLSX workbook, or has a password; save it again") from error
    for sheet in book.worksheets:
        sheet.reset_dimensions()
        rows = ([_cell_text(cell) for cell in row[:MAX_COLUMNS]] for row in sheet.iter_rows())
        yield islice(rows, MAX_ROWS + 1)


def _cell_text(cell: Any) -> str:
    """What the cell shows: a number formatted as 000 keeps its leading zeros."""
    value = cell.value
    if isinstance(value, int | float) and value == int(value):
        return str(int(value)).zfill(len(cell.number_format) if set(cell.number_format) == {"0"} else 0)
    return "" if value is None else str(value).strip()


def _check_size(path: Path, size: int) -> None:
    if size > MAX_BYTES:
        raise MvpdError(f"{path} is larger than {MAX_BYTES // 10**6} MB, which is the limit for a table")
