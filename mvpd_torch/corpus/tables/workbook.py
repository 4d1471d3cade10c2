"""The sheets of an XLSX workbook, as the rows of text that a person sees in them."""

import io
import warnings
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import IO, Any
from xml.etree.ElementTree import Element, iterparse

from mvpd_torch.errors import MvpdError

MAX_COLUMNS = 500

_NAMESPACE = "{http://schemas.openxmlformats.org/spreadsheetml/2006/main}"
_ROW, _MERGE, _FORMULA, _VALUE = (_NAMESPACE + name for name in ("row", "mergeCell", "f", "v"))
_UNSTORED = "holds a formula whose result was not saved; open the workbook in Excel or LibreOffice and save it"


class Unreadable(str):
    """A cell that has no value. It is empty text, and `fault` says why, for those who need the value."""

    fault: str

    @classmethod
    def because(cls, fault: str) -> "Unreadable":
        cell = cls()
        cell.fault = fault
        return cell


class Merged(str):
    """The text of a merged cell, in a column after its first."""


@dataclass
class _Survey:
    """What openpyxl does not tell of a sheet that it streams. Rows and columns count from 1."""

    last_row: int = 0  # that holds anything
    merges: list[tuple[int, int, int, int]] = field(default_factory=list)  # left, top, right, bottom
    unstored: set[tuple[int, int]] = field(default_factory=set)  # row and column


def read_sheets(path: Path, max_bytes: int, max_rows: int) -> Iterator[tuple[str, Iterator[list[str]]]]:
    """Each sheet's name, as a message should give it, and its rows."""
    from openpyxl.reader.excel import ExcelReader  # slow to import

    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > 4 * max_bytes:
                raise MvpdError(f"{path} holds more than {max_bytes // 10**6} MB, which is the limit for a table")
            never_calculated = b'fullCalcOnLoad="1"' in archive.read("xl/workbook.xml")
        with warnings.catch_warnings(action="ignore"):  # about styles that openpyxl does not keep
            reader = ExcelReader(io.BytesIO(path.read_bytes()), read_only=True, data_only=True)
            reader.read()
    except (zipfile.BadZipFile, KeyError) as error:
        raise MvpdError(f"{path} is not an XLSX workbook, or has a password; save it again") from error
    parts = {sheet.name: relation.target for sheet, relation in reader.parser.find_sheets()}
    for sheet in reader.wb.worksheets:
        name = repr(sheet.title) + ("" if sheet.sheet_state == "visible" else " (hidden)")
        with reader.archive.open(parts[sheet.title]) as xml:
            survey = _survey(xml, never_calculated, max_rows)
        if survey.last_row > max_rows:
            raise MvpdError(f"{path}: sheet {name} has more than {max_rows} rows, which is the limit")
        yield name, _fill_merged(_rows(sheet, name, survey), survey.merges)


def _survey(xml: IO[bytes], never_calculated: bool, max_rows: int) -> _Survey:
    from openpyxl.utils.cell import coordinate_to_tuple, range_boundaries

    survey, number = _Survey(), 0
    for _, element in iterparse(xml):
        if element.tag == _MERGE:
            left, top, right, bottom = range_boundaries(element.attrib["ref"])
            survey.merges.append((left or 1, top or 1, min(right or MAX_COLUMNS, MAX_COLUMNS), bottom or max_rows))
        elif element.tag == _ROW:
            number = int(float(element.get("r", number + 1)))
            for column, cell in enumerate(element, start=1):
                if len(cell):
                    survey.last_row = number
                if _is_unstored(cell, never_calculated):
                    survey.unstored.add(coordinate_to_tuple(cell.attrib["r"]) if cell.get("r") else (number, column))
            if survey.last_row > max_rows:
                break
            element.clear()
    return survey


def _is_unstored(cell: Element, never_calculated: bool) -> bool:
    """Programs that write formulas without calculating them store nothing, or 0, as the result."""
    if cell.find(_FORMULA) is None:
        return False
    value = cell.findtext(_VALUE)
    return value is None or (value == "" and cell.get("t") != "str") or (value == "0" and never_calculated)


def _rows(sheet: Any, name: str, survey: _Survey) -> Iterator[list[str]]:
    sheet.reset_dimensions()
    for number, row in enumerate(islice(sheet.iter_rows(), survey.last_row), start=1):
        texts = []
        for column, cell in enumerate(row[:MAX_COLUMNS], start=1):
            if (number, column) in survey.unstored:
                fault = _UNSTORED
            elif cell.data_type == "e" and cell.value != "#N/A":  # #N/A is a way to say "unknown".
                fault = f"shows the error {cell.value}; mend its formula, or type the value"
            else:
                texts.append(_text(cell))
                continue
            texts.append(Unreadable.because(f"cell {cell.coordinate} of sheet {name} {fault}"))
        yield texts


def _text(cell: Any) -> str:
    """What the cell shows: a number formatted as 000 keeps its leading zeros."""
    value = cell.value
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int | float):
        pattern = cell.number_format
        if pattern.endswith("%") and not pattern.endswith("\\%"):
            return f"{100 * value:.12g}%"
        if value % 1 == 0:
            return str(int(value)).zfill(len(pattern) if set(pattern) == {"0"} else 0)
    return "" if value is None else str(value).strip()


def _fill_merged(rows: Iterator[list[str]], merges: list[tuple[int, int, int, int]]) -> Iterator[list[str]]:
    """Give every cell of a merged range its value. A row with nothing of its own stays empty."""
    waiting = sorted(merges, key=lambda merge: merge[1], reverse=True)
    current: list[tuple[int, int, int, str]] = []
    for number, cells in enumerate(rows, start=1):
        current = [merge for merge in current if merge[2] >= number]
        while waiting and waiting[-1][1] <= number:
            left, _, right, bottom = waiting.pop()
            if left <= min(len(cells), right):
                current.append((left, right, bottom, cells[left - 1]))
        if any(cells):
            for left, right, _, value in current:
                cells += [""] * (right - len(cells))
                cells[left - 1 : right] = [value] + [Merged(value) if value else value] * (right - left)
        yield cells
