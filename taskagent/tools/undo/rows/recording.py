"""The record of a call's rows: for each, what it was before the call and what it became.

    {"connection": name, "is_hidden": false,
     "tables": [{"place": [schema, name], "label": …, "columns": [[name, type], …], "key": [name, …],
                 "rows": [[before, after], …]}]}

`before` is null for a row that was inserted, and `after` for one that was deleted. Their keys may differ.

An undo's own record also has "altered": the rows in which a trigger set other values than the undo wrote.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from approvals.phrases import say
from approvals.undoability import except_for, not_at_all
from taskagent.tools.config import Config
from taskagent.tools.connections.database import Database, Place
from taskagent.tools.connections.sql import database
from taskagent.tools.errors import ToolError
from taskagent.tools.models import Connection
from taskagent.tools.undo.record import Record
from taskagent.tools.undo.rows.shape import Shape
from taskagent.tools.undo.rows.values import Row

KIND = "rows"
MAX_ROWS = 100_000  # of one call
Pair = tuple[Row | None, Row | None]  # a row before and after


@dataclass
class _Table:
    shape: Shape
    present: dict[Row, tuple[Row | None, Row]] = field(default_factory=dict)  # under each row's latest key
    deleted: dict[Row, Row] = field(default_factory=dict)  # under each row's first key

    def pairs(self) -> list[Pair]:
        """A row that was inserted under the key of a deleted one counts as that row, changed."""
        deleted = dict(self.deleted)
        kept: list[Pair] = [(old or deleted.pop(key, None), new) for key, (old, new) in self.present.items()]
        return [*((old, None) for old in deleted.values()), *(pair for pair in kept if pair[0] != pair[1])]


class Recording:
    """Gathers the changes of a call's statements, in their order."""

    def __init__(self, database: Database, *, is_hidden: bool = False) -> None:
        self.database = database
        self.is_hidden = is_hidden  # any cell may hold a credential, so a card must show none
        self.gaps: list[str] = []
        self._tables: dict[Place, _Table] = {}

    def __len__(self) -> int:
        return sum(len(table.present) + len(table.deleted) for table in self._tables.values())

    def gap(self, sentence: str) -> None:
        """Names something that the record lacks."""
        if sentence not in self.gaps:
            self.gaps.append(sentence)

    def changed(self, shape: Shape, pairs: Iterable[Pair]) -> None:
        """Adds rows that changed at one moment, so that one may take the key that another gives up."""
        if not shape.key:
            self.gap(say("{table} has no key that tells its rows apart.", table=shape.label))
            return
        table = self._tables.get(shape.place) or self._tables.setdefault(shape.place, _Table(shape))
        if table.shape is not shape and _columns(table.shape) != _columns(shape):
            self.gap(say("The call changes the columns of {table} as well as its rows.", table=shape.label))
            return
        key_of, merged = shape.key_of, []
        for old, new in pairs:
            if (old and None in key_of(old)) or (new and None in key_of(new)):
                self.gap(say("Rows of {table} with no value in their key cannot be told apart.", table=shape.label))
            else:
                earlier = table.present.pop(key_of(old), None) if old else None
                merged.append((earlier[0] if earlier else old, new))
        for old, new in merged:
            if new:
                table.present[key_of(new)] = old, new
            elif old:
                table.deleted[key_of(old)] = old

    def compared(self, shape: Shape, before: Iterable[Row], after: Iterable[Row]) -> None:
        """Adds the difference between two readings. A row whose key has changed is known by its other values."""
        old, new = list(before), list(after)
        others = [one.name for one in shape.columns if one.name not in shape.key and not one.is_derived]
        marks = [shape.key, *(key.columns for key in shape.uniques if key.is_plain), others]
        pairs: list[Pair] = []
        for names in filter(None, marks):
            found, old, new = _paired(old, new, shape.getter(names), may_be_null=names is others)
            pairs += found
        self.changed(shape, [*pairs, *((row, None) for row in old), *((None, row) for row in new)])

    def forget(self, shape: Shape) -> None:
        """Leaves out all that was gathered of a table."""
        self._tables.pop(shape.place, None)

    def record(self) -> Record:
        tables = [_entry(table.shape, pairs) for table in self._tables.values() if (pairs := table.pairs())]
        undoability = not_at_all(*self.gaps) if self.gaps and not tables else except_for(self.gaps)
        content = {"connection": self.database.name, "is_hidden": self.is_hidden, "tables": tables}
        return Record(KIND, content, undoability)


def database_of(content: Mapping[str, Any]) -> Database:
    """The connection as it is now. Raises ToolError unless it is still there, and may write."""
    name = content["connection"]
    connection = next((one for one in Config.current().connections_of(Connection.Kind.SQL) if one.name == name), None)
    if not connection:
        raise ToolError(say("The connection {name} has been removed or renamed.", name=name))
    found = database(connection)
    if not found.writable:
        raise ToolError(say("{name} is read-only. An admin can allow changes on its connection.", name=name))
    return found


def _paired(
    old: list[Row], new: list[Row], mark_of: Callable[[Row], Row], *, may_be_null: bool
) -> tuple[list[Pair], list[Row], list[Row]]:
    """The rows that have the same mark, and those that are left of each side."""
    waiting: dict[Row, list[Row]] = {}
    for row in reversed(new):
        waiting.setdefault(mark_of(row), []).append(row)
    pairs: list[Pair] = []
    left = []
    for row in old:
        mark = mark_of(row)
        if waiting.get(mark) and (may_be_null or None not in mark):
            pairs.append((row, waiting[mark].pop()))
        else:
            left.append(row)
    return pairs, left, [row for rows in reversed(waiting.values()) for row in rows]


def _columns(shape: Shape) -> list[list[str]]:
    return [[column.name, column.type] for column in shape.columns]


def _entry(shape: Shape, pairs: list[Pair]) -> dict[str, Any]:
    described = {"place": list(shape.place), "label": shape.label, "columns": _columns(shape), "key": list(shape.key)}
    return described | {"rows": pairs}
