"""Lays out a SQL preview for the card: each change with its share of the table, and its cells."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from django.utils.translation import gettext_lazy

NUMBER = re.compile(r"-?\d+(?:\.\d+)?(?:e[-+]?\d+)?")
LONG = 16  # characters, beyond which a value may wrap
# What stands in place of a value, by the cell's state.
STAND_INS = {
    "same": gettext_lazy("no change"),
    "automatic": gettext_lazy("set by the database"),
    "misfit": gettext_lazy("does not fit the column"),
    "volatile": gettext_lazy("known only when it runs"),
    "unevaluated": gettext_lazy("not worked out"),
    "hidden": gettext_lazy("hidden"),
}
Json = Mapping[str, Any]


@dataclass(frozen=True)
class Cell:
    value: Any = None
    state: str = "exact"
    is_replaced: bool = False

    @property
    def stand_in(self) -> str:
        return str(STAND_INS.get(self.state, ""))

    @property
    def needs_quotes(self) -> bool:
        """Whether it is a text that would be taken for NULL, or whose outer spaces would not be seen."""
        return isinstance(self.value, str) and (self.value.upper() == "NULL" or self.value != self.value.strip())

    @property
    def is_long(self) -> bool:
        return len(str(self.value)) > LONG and not NUMBER.fullmatch(str(self.value))


@dataclass(frozen=True)
class Column:
    name: str
    side: str  # "key", "before" or "after" in an update, and otherwise ""
    cells: Sequence[Cell]

    @property
    def is_number(self) -> bool:
        values = [str(cell.value) for cell in self.cells if cell.value is not None and not cell.stand_in]
        return bool(values) and all(map(NUMBER.fullmatch, values))


@dataclass(frozen=True)
class Grid:
    verb: str
    count: int
    changed: int | None
    columns: Sequence[Column]

    @property
    def rows(self) -> list[list[tuple[Column, Cell]]]:
        rows = zip(*(column.cells for column in self.columns), strict=True)
        return [list(zip(self.columns, cells, strict=True)) for cells in rows]

    @property
    def has_approximations(self) -> bool:
        return any(cell.state == "approximate" for column in self.columns for cell in column.cells)


@dataclass(frozen=True)
class SqlChange:
    found: Json
    grids: Sequence[Grid]
    notes: Sequence[str]
    number: int | None = None  # of its statement, if the call has several

    @property
    def share(self) -> str:
        """The percentage of the table's rows that are changed or removed. Only all of them make 100."""
        existing, total = self.found.get("existing"), self.found.get("total")
        if not (existing and total):
            return ""
        share = 100 * min(existing / total, 1)
        return "<0.1" if share < 0.1 else f"{math.floor(share * 10 + 1e-9) / 10:g}"


def sql_changes(preview: Json) -> list[SqlChange]:
    if not (changes := preview.get("changes")):
        sample = preview["sample"]
        columns = [_column(name, "", sample["rows"]) for name in sample.get("columns", [])]
        grids = [Grid("", preview["count"], None, columns)] if sample["rows"] else []
        return [SqlChange(preview, grids, preview["uncounted"])]
    is_numbered = any(change["statement"] for change in changes)
    return [
        SqlChange(one, list(map(_grid, one["parts"])), one["notes"], one["statement"] + 1 if is_numbered else None)
        for one in changes
    ]


def _grid(part: Json) -> Grid:
    rows, verb = part["rows"], part["verb"]
    columns = [_column(name, "key", [row["old"] for row in rows]) for name in part["key"]]
    for place, name in enumerate(part["columns"]):
        states = [row["states"][place] for row in rows]
        old = [
            Cell(
                row["old"].get(name), "exact" if name in row["old"] else "hidden", verb == "update" and state != "same"
            )
            for row, state in zip(rows, states, strict=True)
        ]
        new = [Cell(row["new"].get(name), state) for row, state in zip(rows, states, strict=True)]
        if verb == "update":
            columns += [Column(name, "before", old), Column(name, "after", new)]
        else:
            columns.append(Column(name, "", old if verb == "delete" else new))
    return Grid(verb, part["count"], part["changed"], columns)


def _column(name: str, side: str, rows: Sequence[Json]) -> Column:
    return Column(name, side, [Cell(row.get(name)) for row in rows])
