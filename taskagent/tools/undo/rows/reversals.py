"""Compares each recorded row with the present one, which says what an undo would do to it."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from approvals.phrases import say
from taskagent.tools.builtin.sql_preview.engines.engine import Column, Key
from taskagent.tools.connections.database import ForeignKey
from taskagent.tools.undo.record import Fate, keyed_digest
from taskagent.tools.undo.rows.access.access import Access
from taskagent.tools.undo.rows.recording import Pair
from taskagent.tools.undo.rows.shape import Shape
from taskagent.tools.undo.rows.values import Row

Entry = Mapping[str, Any]  # one table of a record
CHANGED = say("It has been changed since.")
DELETED = say("It has been deleted since.")
KEY_REUSED = say("Another row has been added under its key since.")
FILLED = say("A column has been added since, and has a value in it.")


@dataclass(eq=False, slots=True)
class Reversal:
    """What it takes to put one row back."""

    table: "RecordedTable"
    key: Row  # by which people know it
    now: Row | None
    goal: Row | None
    fate: Fate
    why: str = ""
    needs: Sequence[tuple["Reversal", str]] = ()  # it is blocked, for that reason, unless these are written too
    after: Sequence["Reversal"] = ()  # a foreign key has these written first
    takes: Sequence[tuple["Reversal", Key]] = ()  # these give up a unique value that it needs
    followers: Sequence[tuple["Reversal", ForeignKey]] = ()  # ON UPDATE CASCADE moves these along with it
    carried: frozenset[str] = frozenset()  # the columns that such a cascade puts back
    refers_to_itself: bool = False  # by a value that it gives up, which InnoDB refuses
    held: Row | None = None  # while the undo runs, the row as it is by then

    @property
    def is_written(self) -> bool:
        return self.fate in (Fate.RESTORED, Fate.OVERWRITTEN)

    @property
    def verb(self) -> str:
        return "delete" if not self.goal else "update" if self.now else "insert"

    @property
    def id(self) -> str:
        shape = self.table.shape
        return keyed_digest([(shape.place, self.key, self.now and shape.content_of(self.now))])

    @property
    def is_replaced(self) -> bool:
        """Whether it must be deleted and inserted, as a column that has changed takes no UPDATE."""
        now, goal = self.now, self.goal
        return bool(now and goal and any(now[place] != goal[place] for place in self.table.unsettable))

    def block(self, why: str) -> None:
        if self.is_written:
            self.fate, self.why = Fate.BLOCKED, why


@dataclass(eq=False)
class RecordedTable:
    shape: Shape  # as it is now, or as it was recorded if there is an obstacle
    names: Sequence[str]  # the columns that the record has
    obstacle: str = ""  # why none of its rows can be put back
    rows: list[Reversal] = field(default_factory=list)
    by_key: dict[Row, Reversal] = field(default_factory=dict)  # of the rows that are there now
    meant: dict[Row, Row] = field(default_factory=dict)  # what later undos wrote, under what a trigger made of it

    def __post_init__(self) -> None:
        columns = [self.shape.column(name) for name in self.names]
        self.writable = tuple(column.name for column in columns if not column.is_generated)
        self.compared = [column.name for column in columns if not (column.is_generated or column.is_rowid)]
        self.content_of = self.shape.getter(self.compared)

    @cached_property
    def added(self) -> list[Column]:
        """The columns that it has gained since."""
        return [one for one in self.shape.columns if one.name not in self.names and not one.is_generated]

    @cached_property
    def unsettable(self) -> list[int]:
        return [place for place, column in enumerate(self.shape.columns) if column.is_always_automatic]

    def is_same(self, one: Row | None, other: Row | None) -> bool:
        return self.content_of(one) == self.content_of(other) if one and other else one == other

    def stands_for(self, now: Row | None, recorded: Row | None) -> bool:
        """Whether it is the recorded row, or what a trigger made of that when an undo put it back."""
        if not (now and recorded and self.meant):
            return self.is_same(now, recorded)
        content, wanted, seen = self.content_of(now), self.content_of(recorded), set()
        while content != wanted and content not in seen:
            seen.add(content)
            content = self.meant.get(content, content)
        return content == wanted

    def altered(self) -> dict[str, Any]:
        """After the writing: each row that a trigger has altered, as it is and as it was written."""
        pairs = ((row.held, row.goal) for row in self.rows if row.is_written and not self.is_same(row.held, row.goal))
        rows = [(self.content_of(held), self.content_of(goal)) for held, goal in pairs if held and goal]
        return {"place": list(self.shape.place), "columns": self.compared, "rows": rows}

    def owner_of(self, row: Row) -> Reversal | None:
        return self.by_key.get(self.shape.key_of(row))


def compare(
    access: Access, entry: Entry, picked: Collection[str], altered: Iterable[Entry], *, lock: bool
) -> RecordedTable:
    """Reads the present rows of one table of a record. `altered` is from the records of later undos."""
    shape, names = access.shape(*entry["place"]), [name for name, _ in entry["columns"]]
    obstacle = _obstacle(access, entry, shape)
    if obstacle or not shape:
        return _all_blocked(entry, obstacle)
    table = RecordedTable(shape, names)
    for one in altered:
        if (one["place"], one["columns"]) == (entry["place"], table.compared):
            table.meant |= {tuple(held): tuple(goal) for held, goal in one["rows"]}
    pairs = _in_present_order(entry["rows"], names, shape)
    keys = list(dict.fromkeys(shape.key_of(row) for pair in pairs for row in pair if row))
    present = dict(zip(keys, access.by_key(shape, keys, lock=lock), strict=True))
    # The rows that the call left are found first, since one of them may be where a deleted row was.
    for before, after in sorted(pairs, key=lambda pair: not (pair[1] and present[shape.key_of(pair[1])])):
        row = _reversal(table, before, after, present)
        if row.fate == Fate.CONFLICT and picked and row.id in picked:
            row.fate = Fate.OVERWRITTEN
        if row.now:
            table.by_key[shape.key_of(row.now)] = row
        table.rows.append(row)
    _block_unwritable(table)
    return table


def _obstacle(access: Access, entry: Entry, shape: Shape | None) -> str:
    table = entry["label"]
    if not shape:
        return say("The table {table} has been dropped or renamed since.", table=table)
    if "select" in shape.denied:
        return say("The connection's user may not read {table}.", table=table)
    for name, kind in entry["columns"]:
        if name not in shape.places:
            return say("The column {column} of {table} has been dropped or renamed since.", column=name, table=table)
        if shape.column(name).type != kind:
            return say("The type of the column {column} of {table} has changed since.", column=name, table=table)
    if list(shape.key) != entry["key"]:
        return say("The key of {table} has changed since.", table=table)
    if not access.session.can_roll_back(shape.place[1], shape.place[0]):
        return say("{table} has no transactions, so an undo could stop halfway.", table=table)
    return ""


def _all_blocked(entry: Entry, obstacle: str) -> RecordedTable:
    columns = [Column(name, kind, False, None) for name, kind in entry["columns"]]
    shape = Shape((entry["place"][0], entry["place"][1]), entry["label"], columns, tuple(entry["key"]))
    table = RecordedTable(shape, [column.name for column in columns], obstacle)
    for before, after in _in_present_order(entry["rows"], table.names, shape):
        table.rows.append(Reversal(table, shape.key_of(before or after or ()), after, before, Fate.BLOCKED, obstacle))
    return table


def _in_present_order(pairs: Sequence[Sequence[Any]], names: Sequence[str], shape: Shape) -> list[Pair]:
    """The rows with their values in the order of the present columns, and None in those that are new."""
    if list(names) == list(shape.places):
        return [(before and tuple(before), after and tuple(after)) for before, after in pairs]
    places = [names.index(name) if name in names else None for name in shape.places]

    def arranged(row: Sequence[Any] | None) -> Row | None:
        return tuple(None if place is None else row[place] for place in places) if row else None

    return [(arranged(before), arranged(after)) for before, after in pairs]


def _reversal(
    table: RecordedTable, before: Row | None, after: Row | None, present: Mapping[Row, Row | None]
) -> Reversal:
    def at_key_of(row: Row | None) -> Row | None:
        found = present[table.shape.key_of(row)] if row else None
        return None if found and table.owner_of(found) else found

    now = at_key_of(after)
    if not after or (before and not table.stands_for(now, after) and table.stands_for(at_key_of(before), before)):
        now = at_key_of(before)
    goal = _goal(table, before, after, now)
    if table.stands_for(now, after) and goal != now:
        is_filled = not goal and now and any(now[table.shape.places[one.name]] is not None for one in table.added)
        fate, why = (Fate.CONFLICT, FILLED) if is_filled else (Fate.RESTORED, "")
    elif table.stands_for(now, before):
        fate, why = Fate.UNCHANGED, ""
    else:
        fate, why = Fate.CONFLICT, DELETED if not now else CHANGED if after else KEY_REUSED
    return Reversal(table, table.shape.key_of(before or after or ()), now, goal, fate, why)


def _goal(table: RecordedTable, before: Row | None, after: Row | None, now: Row | None) -> Row | None:
    """The earlier row. It keeps what it has in new columns, and its rowid unless the call changed that."""
    if not (before and now):
        return before
    kept = [table.shape.places[column.name] for column in table.added]
    if table.shape.columns[0].is_rowid and not (after and before[0] != after[0] == now[0]):
        kept.append(0)
    return tuple(now[place] if place in kept else value for place, value in enumerate(before)) if kept else before


def _block_unwritable(table: RecordedTable) -> None:
    label, refused = table.shape.label, {}
    if unfilled := [one.name for one in table.added if one.is_required and not (one.default or one.is_automatic)]:
        refused["insert"] = say(
            "The column {column} has been added to {table} since, and needs a value.", column=unfilled[0], table=label
        )
    for verb in table.shape.denied:
        refused[verb] = say("The connection's user may not run {verb} on {table}.", verb=verb.upper(), table=label)
    for row in table.rows if refused else ():
        if row.verb in refused and row.fate != Fate.UNCHANGED:
            row.fate, row.why = Fate.BLOCKED, refused[row.verb]
