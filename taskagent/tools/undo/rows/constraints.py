"""What foreign keys and unique keys ask of an undo: which rows cannot go back, and which depend on others.

It only reads. What a database would do in silence, such as cascading into a row that was added since, is found here.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from decimal import Decimal, InvalidOperation
from itertools import count
from typing import TypeVar

from approvals.phrases import say
from taskagent.tools.builtin.sql_preview.effects import FOLLOWING
from taskagent.tools.builtin.sql_preview.engines.engine import Key
from taskagent.tools.connections.database import ForeignKey
from taskagent.tools.undo.rows.access.access import Access
from taskagent.tools.undo.rows.reversals import KEY_REUSED, RecordedTable, Reversal
from taskagent.tools.undo.rows.shape import Shape
from taskagent.tools.undo.rows.values import Row, native

T = TypeVar("T")
Getter = Callable[[Row], Row]


class Constraints:
    def __init__(self, access: Access, tables: Sequence[RecordedTable]) -> None:
        self.access = access
        self.tables = {table.shape.place: table for table in tables if not table.obstacle}

    def apply(self) -> None:
        """Blocks the rows that cannot go back, and notes on the others what they depend on."""
        for table in self.tables.values():
            for link in table.shape.children:
                self._check_children(table, link)
        for table in self.tables.values():
            for link in table.shape.parents:
                self._check_parents(table, link)
            for key in table.shape.uniques:
                if key.is_plain:
                    self._check_unique(table, key)
        block_dependants([row for table in self.tables.values() for row in table.rows])

    def settle_rowids(self) -> None:
        """Gives each row its earlier rowid if that is free, and otherwise another: only its order is at stake."""
        for table in self.tables.values():
            if table.shape.columns[0].is_rowid:
                self._settle_rowids(table, Key("", [table.shape.columns[0].name], True))

    def _check_children(self, table: RecordedTable, link: ForeignKey) -> None:
        """No row may lose its parent, or follow it, unless the undo puts that row back too."""
        if not _has(table.shape, link.parent_columns):
            return
        referred = table.shape.getter(link.parent_columns)
        rows = self._really_leaving(table, link, _leaving(table.rows, referred))
        child = self.access.shape(*link.child) if rows else None
        if not child or "select" in child.denied or child.hides_rows:
            unseen = say("Rows of {table} may refer to it, and the connection cannot see them all.", table=link.label)
            for row in rows:
                if (link.on_update if row.goal and not row.is_replaced else link.on_delete) in FOLLOWING:
                    row.block(unseen)
        if not child or "select" in child.denied:
            return
        why = say("Rows of {table} refer to it, and they are staying as they are.", table=link.label)
        children, referring = self.tables.get(child.place), child.getter(link.columns)
        for place, found in self.access.referring(table.shape, link, child, _now(rows, referred)):
            row, other = rows[place], children and children.owner_of(found)
            if other is row:
                row.refers_to_itself = True
                continue
            if not other or row.is_replaced or (other.goal and referring(other.goal) == referring(found)):
                row.block(why)
                continue
            row.needs = _with(row.needs, (other, why))
            is_followed = link.on_update == "CASCADE" and row.goal
            if is_followed:
                row.followers = _with(row.followers, (other, link))
            if is_followed and row.goal and other.goal and referring(other.goal) == referred(row.goal):
                other.carried |= frozenset(link.columns)
            else:
                row.after = _with(row.after, other)

    def _really_leaving(self, table: RecordedTable, link: ForeignKey, rows: list[Reversal]) -> list[Reversal]:
        """Leaves out a row whose key only changes in a way that the foreign key ignores, such as its case."""
        if link.on_update in FOLLOWING and self.access.database.dialect != "sqlite":
            return rows
        updated = [row for row in rows if row.goal and not row.is_replaced]
        goals = _goals(updated, table.shape.getter(link.parent_columns))
        found = self.access.matching(table.shape, link.parent_columns, goals)
        same = {updated[place] for place, row in found if table.owner_of(row) is updated[place]}
        return [row for row in rows if row not in same]

    def _check_parents(self, table: RecordedTable, link: ForeignKey) -> None:
        referring = table.shape.getter(link.columns)
        rows = _arriving((row for row in table.rows if row.is_written), referring)
        parent = self.access.shape(*link.parent) if rows else None
        if not parent or "select" in parent.denied or parent.hides_rows or not _has(parent, link.parent_columns):
            return  # the database is left to judge
        why = say("The row of {table} that it refers to is gone, or is not put back.", table=parent.label)
        parents, referred = self.tables.get(parent.place), parent.getter(link.parent_columns)
        returning = _arriving(parents.rows if parents else (), referred)
        exactly = dict(zip(_goals(returning, referred), returning, strict=True))
        wanted = [values for values in dict.fromkeys(_goals(rows, referring)) if values not in exactly]
        staying = {
            wanted[place]
            for place, found in self.access.matching(parent, link.parent_columns, wanted)
            if _stays(parents.owner_of(found) if parents else None, referred)
        }
        loosely = {_loose(values): row for values, row in exactly.items()} if len(staying) < len(wanted) else {}
        for row, values in zip(rows, _goals(rows, referring), strict=True):
            if values in staying:
                continue
            if not (other := exactly.get(values) or loosely.get(_loose(values))):
                row.block(why)
            elif other is not row:
                row.needs, row.after = _with(row.needs, (other, why)), _with(row.after, other)

    def _check_unique(self, table: RecordedTable, key: Key) -> None:
        shape, unique = table.shape, table.shape.getter(key.columns)
        rows = _arriving((row for row in table.rows if row.is_written), unique)
        why = _taken(key)
        is_checked_at_once = not key.is_deferrable or tuple(key.columns) == shape.key  # by which rows are found
        for place, found in self.access.matching(shape, key.columns, _goals(rows, unique)):
            row, other = rows[place], table.owner_of(found)
            if other is row:
                continue
            if not other or (other.goal and unique(other.goal) == unique(found)):
                row.block(why)
                continue
            row.needs = _with(row.needs, (other, why))
            if is_checked_at_once and not is_carried(row, key.columns):
                row.takes = _with(row.takes, (other, key))

    def _settle_rowids(self, table: RecordedTable, key: Key) -> None:
        rowid = table.shape.getter(key.columns)
        rows = _arriving((row for row in table.rows if row.is_written), rowid)
        wanted = _goals(rows, rowid)
        if not (taken := self.access.matching(table.shape, key.columns, wanted)):
            return
        highest = max(self.access.highest(table.shape, key.columns[0]), *(int(one or 0) for (one,) in wanted))
        spare = count(highest + 1)
        for place, found in taken:
            row, other = rows[place], table.owner_of(found)
            if other and other.is_written and not (other.goal and other.goal[0] == found[0]):
                row.needs, row.takes = _with(row.needs, (other, _taken(key))), _with(row.takes, (other, key))
            elif row.goal:
                row.goal = (next(spare), *row.goal[1:])


def block_dependants(rows: Sequence[Reversal]) -> None:
    """Blocks each row that needs one that is not written, and so on down the line."""
    dependants: dict[Reversal, list[tuple[Reversal, str]]] = defaultdict(list)
    for row in rows:
        for other, why in row.needs:
            dependants[other].append((row, why))
    left = [row for row in dependants if not row.is_written]
    while left:
        for row, why in dependants.pop(left.pop(), ()):
            if row.is_written:
                row.block(why)
                left.append(row)


def gives_up_keys(table: RecordedTable) -> bool:
    """Whether a written row is deleted or loses a unique value, which is what sets off a cascade."""
    return any(_leaving(table.rows, table.shape.getter(key.columns)) for key in table.shape.uniques if key.is_plain)


def is_carried(row: Reversal, names: Iterable[str]) -> bool:
    """Whether a cascade from its parent is all that these columns need."""
    if not (row.carried and row.now and row.goal):
        return False
    others = row.table.shape.getter(name for name in names if name not in row.carried)
    return others(row.now) == others(row.goal)


def _taken(key: Key) -> str:
    return say("Another row has its value of {columns} now.", columns=", ".join(key.columns))


def _leaving(rows: Iterable[Reversal], values_of: Getter) -> list[Reversal]:
    """The written rows that give up their values in some columns."""
    return [
        row
        for row in rows
        if row.now and row.is_written and None not in (values := values_of(row.now))
        if not row.goal or values_of(row.goal) != values or row.is_replaced
    ]


def _arriving(rows: Iterable[Reversal], values_of: Getter) -> list[Reversal]:
    """The rows that would get other values in some columns."""
    return [
        row
        for row in rows
        if row.goal and None not in (values := values_of(row.goal))
        if not row.now or values_of(row.now) != values
    ]


def _stays(parent: Reversal | None, referred: Getter) -> bool:
    """Whether a present row is still the parent after the undo. One that has only taken a deleted row's key is not."""
    if not parent:
        return True
    if not parent.is_written:
        return parent.why != KEY_REUSED
    return bool(parent.now and parent.goal and referred(parent.now) == referred(parent.goal))


def _now(rows: Iterable[Reversal], values_of: Getter) -> list[Row]:
    return [values_of(row.now or ()) for row in rows]


def _goals(rows: Iterable[Reversal], values_of: Getter) -> list[Row]:
    return [values_of(row.goal or ()) for row in rows]


def _has(shape: Shape, names: Iterable[str]) -> bool:
    """SQLite accepts a foreign key that points at no column."""
    return all(name in shape.places for name in names)


def _loose(values: Row) -> tuple[object, ...]:
    """A child may spell its parent's key in another case, or as another kind of number."""
    found: list[object] = []
    for value in values:
        found.append(text := str(native(value)).rstrip().casefold())
        with suppress(InvalidOperation):
            found[-1] = number if (number := Decimal(text)).is_finite() else text
    return tuple(found)


def _with(items: Sequence[T], item: T) -> list[T]:
    """Most rows depend on no other, so a list is made only for those that do."""
    listed = items if isinstance(items, list) else []
    listed.append(item)
    return listed
