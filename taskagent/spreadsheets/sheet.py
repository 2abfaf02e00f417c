"""A sheet is the text that a file holds. A table is what it means."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Literal

Value = str | int | float | None


class StoredNumber(str):
    """A cell that a workbook holds as a number, so that its point is a decimal point."""


@dataclass(slots=True)
class Row:
    line: int  # where it starts in a text file, or its number in a workbook
    cells: list[str]
    spanned: frozenset[int] = frozenset()  # the places that a merged cell to their left covers

    def cell(self, place: int) -> str:
        return self.cells[place] if place < len(self.cells) else ""

    @property
    def filled(self) -> list[int]:
        return [place for place, cell in enumerate(self.cells) if cell.strip()]


@dataclass(frozen=True)
class Sheet:
    name: str  # empty for a text file
    rows: list[Row]  # without the empty ones
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Hints:
    """Settles what a file leaves open."""

    encoding: str | None = None
    header_line: int | None = None  # 0 if there is no header
    decimal_mark: str | None = None  # "." or ","
    date_order: str | None = None  # "day_first" or "month_first"
    text_columns: Collection[str] = ()
    keep_totals: bool = False


@dataclass(frozen=True)
class Column:
    name: str
    type: Literal["text", "integer", "number", "date"]
    values: list[Value]
    notes: list[str] = field(default_factory=list)
    unsettled: bool = False  # numbers with two readings, left as text


@dataclass(frozen=True)
class Table:
    sheet: str
    columns: list[Column]
    lines: list[int]  # of each row
    notes: list[str]  # what was skipped, changed or left open, including the columns' notes
