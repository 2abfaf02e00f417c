"""Reads XLSX, XLS and ODS. Formulas are never run: a cell has the value that was saved with it.

Calamine reads the values. It knows nothing of formats and bounds nothing, so each sheet's appearance is found first.
"""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Mapping
from datetime import datetime, time, timedelta
from functools import lru_cache
from io import BytesIO
from operator import attrgetter

from python_calamine import CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum
from xlsxwriter.utility import xl_col_to_name  # type: ignore[import-untyped]

from taskagent.tools.interruption import Interrupted
from taskagent.tools.spreadsheets.appearance import Appearance, Style, masked
from taskagent.tools.spreadsheets.limits import COMPOUND, ENCRYPTED, SpreadsheetError, check_cells, office_parts
from taskagent.tools.spreadsheets.numbers import whole
from taskagent.tools.spreadsheets.ods import ods_appearances
from taskagent.tools.spreadsheets.sheet import Cell, Row, Sheet
from taskagent.tools.spreadsheets.xls import xls_appearances
from taskagent.tools.spreadsheets.xlsx import xlsx_appearances

SPAN = re.compile(r"(-?)PT(\d{1,9})H(\d\d)M(\d\d)(?:\.\d+)?S")  # how ODS holds a time of a day or more
LINE = attrgetter("line")


def read_workbook(content: bytes) -> list[Sheet]:
    try:
        appearances, reader = _appearances(content), _Reader()
        with CalamineWorkbook.from_filelike(BytesIO(content)) as book:
            return [
                reader.sheet(book.get_sheet_by_name(each.name), appearances[each.name], each.visible)
                for each in book.sheets_metadata
                if each.typ == SheetTypeEnum.WorkSheet
            ]
    except (SpreadsheetError, Interrupted, KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:  # The readers let through whatever their parsers raise, and a panic is no Exception.
        cause = str(error).partition("\n")[0][:200]
        raise SpreadsheetError(ENCRYPTED if "encrypted" in cause else f"The workbook is damaged: {cause}") from error


def _appearances(content: bytes) -> dict[str, Appearance]:
    if content.startswith(COMPOUND) and "EncryptedPackage".encode("utf-16-le") not in content:
        return xls_appearances(content)
    parts = office_parts(content, ".xlsx")
    if "encrypted-package" in parts:
        raise SpreadsheetError(ENCRYPTED)
    is_xlsx = any(re.fullmatch(r"xl/workbook\d*\.xml", part) for part in parts)
    is_ods = {"content.xml", "META-INF/manifest.xml"} <= set(parts)
    if is_xlsx == is_ods:
        raise SpreadsheetError("The file is not an XLSX, XLS or ODS workbook. Save an .xlsb or .numbers file as .xlsx.")
    return xlsx_appearances(content) if is_xlsx else ods_appearances(content)


class _Reader:
    """Reads the sheets of one workbook, and limits their cells together."""

    cells = 0

    def sheet(self, source: CalamineSheet, appearance: Appearance, visible: SheetVisibleEnum) -> Sheet:
        rows = list(self._rows(source, appearance))
        is_hidden = visible != SheetVisibleEnum.Visible
        notes = ["This sheet is hidden."] if is_hidden else []
        if formula := next(_uncalculated(rows, appearance), None):
            notes.append(f"Formulas such as {formula} were saved without values, so they are empty here.")
        if appearance.merges:
            notes.append("A merged cell's text is repeated in each of its rows. A merged number counts once.")
        for merge in appearance.merges:
            self._merge(rows, *merge)
        if appearance.has_hidden_rows:
            notes.append("Hidden and filtered rows are included.")
        return Sheet(source.name, rows, notes, frozenset(appearance.hidden_columns), is_hidden)

    def _rows(self, source: CalamineSheet, appearance: Appearance) -> Iterator[Row]:
        if not source.start:
            return
        margin: list[Cell] = [""] * source.start[1]
        cell = lru_cache(maxsize=2**16, typed=True)(_cell)  # Equal cells share their memory.
        units: Mapping[int, str] = {}
        for line, stored in enumerate(source.iter_rows(), 1):
            # Excel shows 15 digits, which hides the error in 0.1 + 0.2.
            values = margin + [
                (whole(value) if value.is_integer() else float(f"{value:.15g}"))
                if type(value) is float
                else cell(value)
                for value in stored
            ]
            for place, error in appearance.errors.get(line, {}).items():
                values += [""] * (place + 1 - len(values))
                values[place] = error
            while values and isinstance(values[-1], str) and not values[-1].strip():
                values.pop()
            if not values:
                continue
            self._count(len(values), len(values))
            row = Row(line, values, formulas=appearance.formulas.get(line, ()))
            if styles := appearance.styles.get(line):
                _apply(row, styles)
                row.units = units = units if units == row.units else row.units
            yield row

    def _merge(self, rows: list[Row], top: int, left: int, bottom: int, right: int) -> None:
        covered = rows[bisect_left(rows, top, key=LINE) : bisect_right(rows, bottom, key=LINE)]
        if covered and covered[0].line == top:
            self._count(len(covered) * (right + 1), left)
            covered[0].spanned |= set(range(left + 1, right + 1))
            if isinstance(text := covered[0].value(left), str):
                for row in covered[1:]:
                    row.values += [""] * (left + 1 - len(row.values))
                    row.values[left] = text

    def _count(self, cells: int, columns: int) -> None:
        self.cells += cells
        check_cells(self.cells, columns)


def _apply(row: Row, styles: Mapping[int, Style]) -> None:
    row.units = {place: style.unit for place, style in styles.items() if style.unit}
    for place, style in styles.items():
        if style.struck and row.value(place) != "":
            row.struck = True
        if style.mask and isinstance(value := row.value(place), int) and value >= 0:
            row.values[place] = masked(value, style.mask)


def _uncalculated(rows: list[Row], appearance: Appearance) -> Iterator[str]:
    by_line = {row.line: row for row in rows} if appearance.formulas else {}
    for line, places in appearance.formulas.items():
        for place in places:
            if line not in by_line or by_line[line].value(place) == "":
                yield f"{xl_col_to_name(place)}{line}"


def _cell(value: object) -> Cell:
    match value:
        case bool():
            return str(value).upper()
        case int():
            return value
        case str() if span := SPAN.fullmatch(value):
            return f"{span[1]}{int(span[2])}:{span[3]}:{span[4]}"
        case datetime():
            return value.date().isoformat() if value.time() == time() else value.isoformat(" ")
        case timedelta():
            minutes, seconds = divmod(round(abs(value.total_seconds())), 60)
            return f"{'-' * (value.days < 0)}{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    return str(value)
