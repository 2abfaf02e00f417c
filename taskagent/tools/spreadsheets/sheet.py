"""The data types: a Sheet has a file's raw rows, and a Table has the typed columns that were found in them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from types import MappingProxyType
from typing import Literal

from taskagent.tools.spreadsheets.dates import is_iso

Cell = str | int | float  # a number where a workbook stores one, and otherwise text
Value = Cell | None
NO_UNITS: Mapping[int, str] = MappingProxyType({})


@dataclass(slots=True)
class Row:
    line: int  # where it starts in a text file, or its number in a workbook
    values: list[Cell]
    units: Mapping[int, str] = field(default_factory=lambda: NO_UNITS)  # that cell formats show, by place
    spanned: frozenset[int] = frozenset()  # the places that a merged cell to their left covers
    struck: bool = False
    formulas: Sequence[int] = ()  # their places

    def value(self, place: int) -> Cell:
        return self.values[place] if place < len(self.values) else ""

    def cell(self, place: int) -> str:
        return str(self.value(place))

    @property
    def cells(self) -> list[str]:
        return list(map(str, self.values))

    @property
    def filled(self) -> list[int]:
        return [place for place, value in enumerate(self.values) if not isinstance(value, str) or value.strip()]

    def gap_after(self, before: "Row") -> int:
        """How many empty lines there are between them."""
        if (gap := self.line - before.line - 1) > 0:
            gap -= "".join(before.cells).count("\n")
        return max(gap, 0)


@dataclass(frozen=True)
class Sheet:
    name: str  # empty for a text file
    rows: list[Row]  # without the empty ones
    notes: list[str] = field(default_factory=list)
    hidden_columns: frozenset[int] = frozenset()
    is_hidden: bool = False


@dataclass(frozen=True)
class Hints:
    """The caller's choices for what a file leaves ambiguous."""

    encoding: str | None = None
    header_line: int | None = None  # 0 if there is no header
    decimal_mark: str | None = None  # "." or ","
    date_order: str | None = None  # "day_first", "month_first" or "year_first"
    text_columns: tuple[str, ...] = ()
    keep_totals: bool = False
    one_table: bool = False


# The first four keep their text as written. A number or date column may hold stray text as well.
Type = Literal["text", "boolean", "time", "month", "integer", "number", "date"]


@dataclass(frozen=True)
class Column:
    name: str
    type: Type
    values: list[Value]
    notes: list[str] = field(default_factory=list)
    unit: str = ""  # the currency, unit or time zone of all its values
    unit_column: str = ""  # the column that has each value's unit, where they differ
    doubt: str = ""  # why it cannot be ordered or compared as it is, and what to do about it
    is_code: bool = False  # like 007, 1.10 or 18-24: each sorts by its number, but is more than that
    has_synonyms: bool = False  # it names one currency in several ways, such as EUR, eur and €

    @property
    def is_numeric(self) -> bool:
        return self.type in ("integer", "number")

    @cached_property
    def texts(self) -> set[str]:
        return {value for value in self.values if isinstance(value, str)}

    @cached_property
    def has_strays(self) -> bool:
        return not all(map(is_iso, self.texts)) if self.type == "date" else self.is_numeric and bool(self.texts)


@dataclass(frozen=True)
class Table:
    sheet: str
    columns: list[Column]
    lines: list[int]  # of each row
    notes: list[str]  # what was skipped, changed or left open, including the columns' notes
    number: int = 1  # among the tables of its sheet
    subtotals: Column | None = None  # the one of its columns that marks rows which seem to be subtotals
