"""From a file's bytes to sheets and tables. The content says what a file is, as its name may not."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import zip_longest
from unicodedata import normalize

from taskagent.spreadsheets.blocks import find_blocks
from taskagent.spreadsheets.columns import Cells, free_name, typed_columns
from taskagent.spreadsheets.delimited import read_delimited
from taskagent.spreadsheets.layout import Layout, column_names, find_layout, listed
from taskagent.spreadsheets.limits import COMPOUND, ZIP, SpreadsheetError, check_cells, check_size
from taskagent.spreadsheets.sheet import Cell, Column, Hints, Row, Sheet, Table
from taskagent.spreadsheets.subtotals import with_subtotals

NO_HINTS = Hints()
ACCENTED = re.compile(r".[\u0300-\u036f\u3099\u309a]{1,4}")
PADDING = " \t\r\n\u200b\u202f\u3000\ufeff"


def read_rows(content: bytes, encoding: str | None = None) -> list[Sheet]:
    """Each sheet that holds anything. There is at least one."""
    check_size(content)
    if content.startswith((ZIP, COMPOUND)):
        from taskagent.spreadsheets.workbook import read_workbook  # Most processes never need its libraries.

        sheets = read_workbook(content)
    else:
        sheets = [read_delimited(content, encoding)]
    if not any(sheet.rows for sheet in sheets):
        raise SpreadsheetError("The file is empty.")
    return [sheet for sheet in sheets if sheet.rows]


def read_tables(content: bytes, hints: Hints = NO_HINTS) -> list[Table]:
    return [table for sheet in read_rows(content, hints.encoding) for table in _tables(sheet, hints)]


def _tables(sheet: Sheet, hints: Hints) -> Iterator[Table]:
    for number, rows in enumerate(find_blocks(sheet.rows, hints), 1):
        has_line = not hints.header_line or any(row.line == hints.header_line for row in rows)
        layout = find_layout(rows, hints if has_line else replace(hints, header_line=None))
        yield replace(_table(sheet, layout, hints), number=number)


def _table(sheet: Sheet, layout: Layout, hints: Hints) -> Table:
    lines, cells = [row.line for row in layout.rows], _cells(layout)
    names = dict(zip(cells, column_names(layout.header, list(cells)), strict=True))
    shown = {place for row in layout.rows for place in row.units}
    texts = [
        Cells(name, cells[place], lines, [row.units.get(place, "") for row in layout.rows] if place in shown else [])
        for place, name in names.items()
    ]
    columns = typed_columns(texts, hints)
    notes = [*sheet.notes, *layout.notes, *_header_notes(layout, names)]
    if hidden := [name for place, name in names.items() if place in sheet.hidden_columns]:
        notes.append(f"Columns that are hidden in the sheet are included: {', '.join(hidden)}.")
    if any(row.struck for row in layout.rows):
        columns.append(_struck_out(layout.rows, columns))
    table = Table(sheet.name, columns, lines, notes + [note for column in columns for note in column.notes])
    return table if hints.keep_totals else with_subtotals(table, layout.rows)


def _cells(layout: Layout) -> dict[int, list[Cell]]:
    """Of each column that has a name or a value, by its place."""
    cells: dict[int, list[Cell]] = {}
    rows = [row.values for row in layout.rows]
    for place, (name, *stored) in enumerate(zip_longest(layout.header.values, *rows, fillvalue="")):
        if str(name).strip() or any(cell != "" and str(cell).strip() for cell in stored):
            check_cells((len(cells) + 1) * len(stored), len(cells) + 1)
            has_text = str in set(map(type, stored))
            cells[place] = [_tidy(cell) if isinstance(cell, str) else cell for cell in stored] if has_text else stored
    return cells


def _tidy(text: str) -> str:
    """macOS writes an accent as a character of its own, and no query would match that."""
    if not text.isascii():
        text = ACCENTED.sub(lambda match: normalize("NFC", match[0]), text.replace("\u00a0", " "))
    return text.strip(PADDING)


def _struck_out(rows: list[Row], columns: list[Column]) -> Column:
    name = free_name("struck_out", {column.name.casefold() for column in columns})
    struck = listed([row for row in rows if row.struck])
    note = f"Rows with struck-out cells are included: {struck}. WHERE NOT {name} leaves them out."
    return Column(name, "integer", [int(row.struck) for row in rows], [note])


def _header_notes(layout: Layout, names: dict[int, str]) -> list[str]:
    header, notes, width = layout.header, [], len(layout.header.values)
    renamed = [name for place, name in names.items() if name != " ".join(header.cell(place).split())]
    if width and renamed:
        notes.append(f"Columns with a blank or repeated header were named {', '.join(renamed)}.")
    longer = (row.line for row in layout.rows if len(row.values) > width and row.filled[-1] >= width)
    if width and (line := next(longer, None)):
        notes.append(f"Line {line} has more cells than the header, so its values may be in the wrong columns.")
    return notes
