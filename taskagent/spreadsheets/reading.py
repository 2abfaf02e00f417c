"""From a file's bytes to sheets and tables. The content says what a file is, as its name may not."""

from taskagent.spreadsheets.columns import Cells, typed_columns
from taskagent.spreadsheets.delimited import read_delimited
from taskagent.spreadsheets.layout import Layout, column_names, find_layout
from taskagent.spreadsheets.limits import COMPOUND, ZIP, SpreadsheetError, check_cells, check_size
from taskagent.spreadsheets.sheet import Hints, Sheet, StoredNumber, Table
from taskagent.spreadsheets.totals import sum_notes

NO_HINTS = Hints()


def read_rows(content: bytes, encoding: str | None = None) -> list[Sheet]:
    """Each sheet that holds anything, as text. There is at least one."""
    check_size(content)
    if content.startswith((ZIP, COMPOUND)):
        from taskagent.spreadsheets.workbook import read_workbook  # openpyxl is slow to import

        sheets = read_workbook(content)
    else:
        sheets = [read_delimited(content, encoding)]
    if not any(sheet.rows for sheet in sheets):
        raise SpreadsheetError("The file is empty.")
    return [sheet for sheet in sheets if sheet.rows]


def read_tables(content: bytes, hints: Hints = NO_HINTS) -> list[Table]:
    return [_table(sheet, hints) for sheet in read_rows(content, hints.encoding)]


def _table(sheet: Sheet, hints: Hints) -> Table:
    layout = find_layout(sheet.rows, hints)
    places = sorted({place for row in [layout.header, *layout.rows] for place in row.filled})
    check_cells(len(places) * len(layout.rows), len(places))
    lines, names = [row.line for row in layout.rows], list(column_names(layout.header, places))
    texts = [
        Cells(name, [_trimmed(row.cell(place)) for row in layout.rows], lines)
        for name, place in zip(names, places, strict=True)
    ]
    columns = list(typed_columns(texts, hints))
    notes = [*sheet.notes, *layout.notes, *_header_notes(layout, dict(zip(places, names, strict=True)))]
    notes += sum_notes(columns, lines)
    return Table(sheet.name, columns, lines, notes + [note for column in columns for note in column.notes])


def _header_notes(layout: Layout, names: dict[int, str]) -> list[str]:
    header, notes = layout.header, []
    renamed = [name for place, name in names.items() if name != " ".join(header.cell(place).split())]
    if header.cells and renamed:
        notes.append(f"Columns with a blank or repeated header were named {', '.join(renamed)}.")
    longer = (row.line for row in layout.rows if "".join(row.cells[len(header.cells) :]).strip())
    if header.cells and (line := next(longer, None)):
        notes.append(f"Line {line} has more cells than the header, so its values may be in the wrong columns.")
    return notes


def _trimmed(cell: str) -> str:
    return (
        cell if isinstance(cell, StoredNumber) else cell.replace("\u00a0", " ").strip(" \t\r\n\u200b\u202f\u3000\ufeff")
    )
