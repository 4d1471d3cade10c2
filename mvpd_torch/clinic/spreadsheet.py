"""Changing cells of a CSV manifest, and keeping all else as its last editor left it."""

import codecs
import csv
import io
from collections.abc import Callable, Collection
from pathlib import Path

from mvpd_torch.clinic.storage import store
from mvpd_torch.corpus.sources.mapping import Mapping
from mvpd_torch.corpus.tables.table import DELIMITERS, HEADER_WITHIN, plain, read_table
from mvpd_torch.errors import MvpdError
from mvpd_torch.files import unescape_cell

Cell = str | float | None
Row = list[str]

_REQUIRED = ("path", "speaker")
_NEW = b"path,speaker,diagnosis,age,sex,date,visit,kind\n"


class Spreadsheet:
    """A manifest that `read` accepts, or one that does not exist yet. `rows` follows its recordings."""

    def __init__(self, path: Path, mapping: Mapping, read: Callable[[Path], object]) -> None:
        self._path, self._mapping, self._read = path, mapping, read
        exists = path.exists() and path.stat().st_size > 0
        content = path.read_bytes() if exists else _NEW
        self._had_bom, self._was_ascii = content.startswith(codecs.BOM_UTF8), content.isascii()
        self._line_end = "\r\n" if b"\r\n" in content else "\n"
        self._delimiter, self._lines, at = self._split(content.decode("utf-8-sig"))
        self._headers = [line for line in self._lines if line == self._lines[at]]  # it may be repeated further down
        self.rows = [self._lines[n - 1] for n in (read_table(path, _REQUIRED, mapping.columns) if exists else ())]

    def has(self, column: str) -> bool:
        return self._place(column) is not None

    def get(self, row: Row, column: str) -> str:
        place = self._place(column)
        return row[place].strip() if place is not None and place < len(row) else ""

    def set(self, row: Row, column: str, value: Cell) -> None:
        """A column is added when it gets its first value."""
        if self.has(column) or value is not None:
            place = self._place(column)
            place = self._add_column(column) if place is None else place
            self._pad(row)[place] = self._text(value)

    def append(self, cells: dict[str, Cell]) -> None:
        row: Row = []
        self._lines.append(row)
        self.rows.append(row)
        for column, value in cells.items():
            self.set(row, column, value)

    def remove(self, rows: Collection[Row]) -> None:
        gone = set(map(id, rows))
        self._lines = [line for line in self._lines if id(line) not in gone]
        self.rows = [row for row in self.rows if id(row) not in gone]

    def fill_gaps(self, row: Row, source: Row, skipped: Collection[str]) -> None:
        """Copy each cell of `source` whose place in `row` is empty, except in the `skipped` columns."""
        places = set(map(self._place, skipped))
        for place, (own, other) in enumerate(zip(self._pad(row), source, strict=False)):
            row[place] = own if own.strip() or place in places else other

    def save(self) -> None:
        """It raises, and changes nothing, unless every command could read the result."""
        self._require_closed()
        text = io.StringIO()
        csv.writer(text, delimiter=self._delimiter, lineterminator=self._line_end).writerows(self._lines)
        bom = self._had_bom or (self._was_ascii and not text.getvalue().isascii())  # or Excel garbles the accents
        try:
            store(self._path, text.getvalue().encode("utf-8-sig" if bom else "utf-8"), self._check)
        except PermissionError:
            raise MvpdError(
                f"{self._path} cannot be written, so nothing was changed; close the program that has it open, such "
                "as Excel, and try again"
            ) from None

    def _check(self, written: Path) -> None:
        try:
            self._read(written)
        except MvpdError as error:
            fault = str(error).replace(str(written), "it")
            raise MvpdError(f"that would spoil {self._path}, so nothing was changed: {fault}") from None

    def _require_closed(self) -> None:
        """A spreadsheet program that saved its older copy would undo the change."""
        for name in (f"~${self._path.name}", f".~lock.{self._path.name}#"):
            if self._path.with_name(name).exists():
                raise MvpdError(
                    f"{self._path} is open in a spreadsheet program, so nothing was changed; close it there and try "
                    f"again. If it is not open, delete the file {name} beside it"
                )

    def _split(self, text: str) -> tuple[str, list[Row], int]:
        """The delimiter, the lines, and the place of the header among them."""
        for delimiter in DELIMITERS:
            lines = list(csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True))
            for at, line in enumerate(lines[:HEADER_WITHIN]):
                if set(_REQUIRED) <= set(map(self._meaning, line)):
                    return delimiter, lines, at
        raise MvpdError(f"{self._path} has no columns for path and speaker; rename its columns")

    def _meaning(self, heading: str) -> str:
        return self._mapping.columns.get(plain(heading), f"other {plain(heading)}")

    def _place(self, column: str) -> int | None:
        wanted = column if column in self._mapping.columns.values() else f"other {plain(column)}"
        return next((at for at, heading in enumerate(self._headers[0]) if self._meaning(heading) == wanted), None)

    def _add_column(self, column: str) -> int:
        heading = next((word for word, meant in self._mapping.columns.items() if meant == column), column)
        place = len(self._headers[0])
        for header in self._headers:
            header.append(self._text(heading))
        for row in self.rows:
            self._pad(row)
        return place

    def _pad(self, row: Row) -> Row:
        row += [""] * (len(self._headers[0]) - len(row))
        return row

    def _text(self, value: Cell) -> str:
        if isinstance(value, str):
            is_formula = unescape_cell(f"'{value}") == value
            return f"'{value}" if is_formula else value
        return "" if value is None else f"{value:g}".replace(".", "," if self._delimiter == ";" else ".")
