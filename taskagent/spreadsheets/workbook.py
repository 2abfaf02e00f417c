"""Reads XLSX. Formulas are never run: a cell has the value that was saved with it."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from contextlib import closing
from datetime import datetime, time, timedelta
from io import BytesIO
from itertools import islice
from typing import Any

from openpyxl import load_workbook
from openpyxl.utils.cell import coordinate_to_tuple
from openpyxl.utils.escape import unescape

from taskagent.spreadsheets.limits import SpreadsheetError, check_cells, office_parts
from taskagent.spreadsheets.sheet import Row, Sheet, StoredNumber

LAST_ROW = 1_048_576
MERGE = re.compile(rb"""mergeCell ref=["']([A-Z]+\d+):([A-Z]+\d+)""")
UNCALCULATED = re.compile(rb'<c r="(\w+)"(?![^<>]*t="str")[^<>]*><f[^<>]*>(?:[^<]*</f>)?(?:<v ?/>|<v></v>)?</c>')


def read_workbook(content: bytes) -> list[Sheet]:
    parts = office_parts(content, ".xlsx")
    if not any(re.fullmatch(r"xl/workbook\d*\.xml", part) for part in parts):
        raise SpreadsheetError("The file is not an XLSX workbook. Save an .ods, .xlsb or .numbers file as .xlsx.")
    try:
        with closing(load_workbook(BytesIO(content), read_only=True, data_only=True, keep_links=False)) as book:
            reader = Reader()
            return [reader.sheet(source) for source in book.worksheets]
    except SpreadsheetError:
        raise
    except Exception as error:  # openpyxl lets through whatever its parsers raise
        raise SpreadsheetError(f"The workbook is damaged: {str(error).partition(chr(10))[0][:200]}") from error


class Reader:
    """Counts cells across the sheets of one workbook."""

    cells = 0

    def sheet(self, source: Any) -> Sheet:
        source.reset_dimensions()  # Programs often state them wrongly.
        rows = list(self._rows(source))
        with source._get_source() as part:  # A read-only sheet offers no other way to its merged cells.
            xml = part.read()
        notes = [] if source.sheet_state == "visible" else ["This sheet is hidden."]
        if merges := MERGE.findall(xml):
            notes.append("A merged cell's text is repeated in each of its rows. A merged number counts once.")
        for first, last in merges:
            self._merge(rows, *coordinate_to_tuple(first.decode()), *coordinate_to_tuple(last.decode()))
        if formula := UNCALCULATED.search(xml):
            notes.append(f"Formulas such as {formula[1].decode()} were saved without values, so they are empty here.")
        if re.search(rb'<row [^<>]*hidden="(?:1|true)"', xml):
            notes.append("Hidden and filtered rows are included.")
        return Sheet(source.title, rows, notes)

    def _rows(self, source: Any) -> Iterator[Row]:
        for line, stored in enumerate(islice(source.iter_rows(), LAST_ROW), 1):
            cells = ["" if cell.value is None else _text(cell.value, cell.number_format) for cell in stored]
            while cells and not cells[-1].strip():
                cells.pop()
            self._count(len(stored), len(cells))
            if cells:
                yield Row(line, cells)

    def _merge(self, rows: list[Row], top: int, left: int, bottom: int, right: int) -> None:
        covered = rows[bisect_left(rows, top, key=_line) : bisect_right(rows, bottom, key=_line)]
        if covered and covered[0].line == top:
            self._count(len(covered) * right, left)
            covered[0].spanned |= set(range(left, right))
            if not isinstance(text := covered[0].cell(left - 1), StoredNumber):
                for row in covered[1:]:
                    row.cells += [""] * (left - len(row.cells))
                    row.cells[left - 1] = text

    def _count(self, cells: int, columns: int) -> None:
        self.cells += cells
        check_cells(self.cells, columns)


def _line(row: Row) -> int:
    return row.line


def _text(value: Any, number_format: str | None) -> str:
    match value:
        case bool():
            return str(value).upper()
        case int() if re.fullmatch("0{2,40}", number_format or ""):
            return str(value).zfill(len(number_format or ""))
        case int():
            return StoredNumber(value)
        case float():
            return StoredNumber(f"{value:.15g}")  # Excel's own precision, which hides 0.1 + 0.2
        case datetime():
            return value.date().isoformat() if value.time() == time() else value.isoformat(" ")
        case timedelta():
            minutes, seconds = divmod(round(value.total_seconds()), 60)
            return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    return unescape(str(value))
