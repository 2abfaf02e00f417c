"""The top left corner of each sheet, as it is written, for a person to look at."""

from dataclasses import dataclass, field
from decimal import Decimal

from taskagent.plain_text import decode
from taskagent.tools.spreadsheets.layout import find_blocks, find_layout
from taskagent.tools.spreadsheets.limits import COMPOUND, ZIP
from taskagent.tools.spreadsheets.reading import NO_HINTS, read_rows
from taskagent.tools.spreadsheets.sheet import Row, Sheet

MAX_SHEETS = 10
MAX_ROWS = 50
MAX_COLUMNS = 20
MAX_CELL = 5000  # characters. A page shows fewer, and needs the rest to recognise a credential that it cuts.


@dataclass
class Line:
    number: int
    cells: list[str]
    is_header: bool
    is_struck: bool


@dataclass
class SheetExcerpt:
    name: str
    rows: int  # that hold anything, in the whole sheet
    columns: int
    is_hidden: bool
    hidden_columns: int
    notes: list[str]
    lines: list[Line] = field(default_factory=list)


@dataclass
class Excerpt:
    sheets: list[SheetExcerpt]  # all that hold anything, though only the first have lines
    encoding: str = ""  # if it had to be guessed


def excerpt_of(content: bytes) -> Excerpt:
    """Raises SpreadsheetError. The whole file is read, which can be slow."""
    decoded = None if content.startswith((ZIP, COMPOUND)) else decode(content)
    encoding = decoded[1] if decoded else ""
    sheets = read_rows(content, encoding or None)
    excerpts = [_sheet(sheet, has_lines=place < MAX_SHEETS) for place, sheet in enumerate(sheets)]
    return Excerpt(excerpts, "" if encoding.startswith(("utf", "ascii")) else encoding)


def _sheet(sheet: Sheet, *, has_lines: bool) -> SheetExcerpt:
    places = sorted({place for row in sheet.rows for place in row.filled})
    hidden = len(sheet.hidden_columns.intersection(places))
    lines = _lines(sheet.rows[:MAX_ROWS], places[:MAX_COLUMNS]) if has_lines else []
    return SheetExcerpt(sheet.name, len(sheet.rows), len(places), sheet.is_hidden, hidden, sheet.notes, lines)


def _lines(rows: list[Row], places: list[int]) -> list[Line]:
    headers = {find_layout(block, NO_HINTS).header.line for block in find_blocks(rows, NO_HINTS)}
    return [Line(row.line, [_text(row, place) for place in places], row.line in headers, row.struck) for row in rows]


def _text(row: Row, place: int) -> str:
    value, unit = row.value(place), row.units.get(place, "")
    if isinstance(value, str):
        return value if len(value) <= MAX_CELL else f"{value[:MAX_CELL]}…"
    if unit == "%":
        return f"{(Decimal(str(value)) * 100).normalize():f}%"
    return f"{value} {unit}".rstrip()
