"""Writes the rows of an undo in batches, leaves those that the database refuses, and reads the others back."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

from approvals.phrases import say
from taskagent.tools.builtin.sql_preview.engines.engine import Key
from taskagent.tools.errors import ToolError
from taskagent.tools.undo.rows.access.access import Access, Batch
from taskagent.tools.undo.rows.constraints import block_dependants, is_carried
from taskagent.tools.undo.rows.order import Group, is_circle, order_of
from taskagent.tools.undo.rows.reversals import RecordedTable, Reversal
from taskagent.tools.undo.rows.stand_ins import stand_ins
from taskagent.tools.undo.rows.values import Row, Value

REFUSED = say("A constraint or a trigger refused it.")
VERBS = ("delete", "update", "insert")  # in this order they free unique values before others take them
MAX_MENDS = 3  # rounds of writing again what triggers have altered


class Writer:
    def __init__(self, access: Access, tables: Sequence[RecordedTable], *, is_alone: bool) -> None:
        """`is_alone` says that a row which turns up in these tables was made by a trigger, and by nobody else."""
        self.access, self.is_alone = access, is_alone
        self.tables = [table for table in tables if not table.obstacle]
        self.rows = [row for table in self.tables for row in table.rows]
        self.has_triggers = any(table.shape.triggers for table in self.tables)
        self.stuck: set[Reversal] = set()

    def write(self) -> None:
        """Afterwards each row's `held` is what the database holds."""
        while not self.access.attempt(self._write_all):
            if not self.stuck:
                raise self.access.refused()
        self.access.finish()
        self._read_back()
        for _ in range(MAX_MENDS):
            if not sum(map(self._mend, self.tables)):
                break
        self._refuse_losses()
        for row in self.rows:  # a trigger can also drop a write in silence
            if not row.table.is_same(row.held, row.goal) and (row.held == row.now or not (row.held and row.goal)):
                row.block(REFUSED)
        for table in self.tables:
            if any(row.is_written and row.goal for row in table.rows):
                self.access.advance_counters(table.shape)

    def _refuse_losses(self) -> None:
        """A trigger may alter a row that the card leaves, as it does a counter. It may not delete one."""
        lost = (row for row in self.rows if row.now and not (row.is_written or row.held))
        if self.has_triggers and (row := next(lost, None)):
            label = row.table.shape.label
            raise ToolError(
                say("A trigger would delete rows of {table} that were to stay, so nothing was changed.", table=label)
            )

    def _write_all(self) -> bool:
        """False if it must start again, as it has written a row that depends on one that was then refused."""
        for row in self.rows:
            row.held = row.now
        self.stuck = set()
        written = [row for row in self.rows if row.is_written]
        order = order_of(written)
        self._make_way(order.in_the_way)
        if not self.stuck:
            self._write_levels(order.levels)
        causes = [row for row in self.stuck if self.stuck.isdisjoint(other for other, _ in row.needs)]
        for rows in (causes, self.stuck) if self.stuck else ():
            for row in rows:
                row.block(REFUSED)
            block_dependants(written)
        return all(row.held == row.now if not row.is_written else self._is_done(row) for row in written)

    def _is_done(self, row: Reversal) -> bool:
        return not self.stuck or row.table.is_same(row.held, row.goal)

    def _write_levels(self, levels: list[list[Group]]) -> None:
        """Tries the refused rows again while that helps, since a partial or computed unique key has its own order."""
        waiting = sum(map(len, chain.from_iterable(levels)))
        while True:
            self.stuck = set()
            for groups, is_ordered in _runs(levels):
                self._write_or_split(groups, is_ordered)
            if len(self.stuck) in (0, waiting):
                return
            waiting = len(self.stuck)
            levels = [[group for group in reversed(level) if group[0] in self.stuck] for level in levels]

    def _write_or_split(self, groups: Sequence[Group], is_ordered: bool) -> None:
        groups = [group for group in groups if not self._must_wait(group)] if self.stuck else groups
        rows = [row for group in groups for row in group]
        if not rows or self._try(rows, is_ordered=is_ordered, at_once=is_circle(groups[0])):
            return
        if len(groups) == 1:
            self.stuck.update(rows)
            return
        self._write_or_split(groups[: len(groups) // 2], is_ordered)
        self._write_or_split(groups[len(groups) // 2 :], is_ordered)

    def _must_wait(self, group: Group) -> bool:
        earlier = (other for row in group for other in chain(row.after, (one for one, _ in row.takes)))
        if must_wait := not self.stuck.isdisjoint(earlier):
            self.stuck.update(group)
        return must_wait

    def _try(self, rows: Sequence[Reversal], *, is_ordered: bool = False, at_once: bool = False) -> bool:
        if self.has_triggers and self.is_alone:
            self._find_made_by_triggers([row for row in rows if row.goal and not row.held])
        batches = list(_batches(rows, is_ordered))

        def write() -> None:
            if at_once:  # parents come before their children move, and go after that
                self.access.write_together(sorted(batches, key=lambda batch: -VERBS.index(batch.verb)))
            for batch in () if at_once else batches:
                self.access.write(batch)

        if batches and not self.access.attempt(write):
            return False
        for row in rows:
            _move(row, row.goal)
        return True

    def _find_made_by_triggers(self, rows: Sequence[Reversal]) -> None:
        """A trigger that adds a child for each new parent has already made the child that is to be put back."""
        for table, own in _by_table(rows).items():
            keys = [table.shape.key_of(row.goal or ()) for row in own]
            for row, found in zip(own, self.access.by_key(table.shape, keys, lock=True), strict=True):
                row.held = found

    def _make_way(self, in_the_way: Sequence[tuple[Reversal, Key]]) -> None:
        by_key: dict[tuple[RecordedTable, int], tuple[Key, list[Reversal]]] = {}
        for row, key in in_the_way:
            by_key.setdefault((row.table, id(key)), (key, []))[1].append(row)
        for key, rows in by_key.values():
            if (present := [row for row in dict.fromkeys(rows) if row.held]) and not self._set_aside(present, key):
                self.stuck.update(present)

    def _set_aside(self, rows: Sequence[Reversal], key: Key) -> bool:
        """Frees the rows' values in a unique key. Failing all else they are deleted, if nothing can refer to them."""
        shape = rows[0].table.shape
        if any(self._try_stand_ins(rows, *choice) for choice in stand_ins(self.access, key, rows)):
            return True
        batch = Batch(shape, "delete", (), [shape.key_of(row.held or ()) for row in rows])
        if shape.children or not shape.denied.isdisjoint({"delete", "insert"}):
            return False
        if is_deleted := self.access.attempt(lambda: self.access.write(batch)):
            for row in rows:
                row.held = None
        return is_deleted

    def _try_stand_ins(self, rows: Sequence[Reversal], name: str, values: Sequence[Value]) -> bool:
        shape = rows[0].table.shape
        held, place = [row.held or () for row in rows], shape.places[name]
        moved = [(*row[:place], value, *row[place + 1 :]) for row, value in zip(held, values, strict=True)]
        given = [(value, *shape.key_of(row)) for row, value in zip(held, values, strict=True)]

        def write() -> bool:
            self.access.write(Batch(shape, "update", (name,), given))
            return None not in self.access.by_key(shape, list(map(shape.key_of, moved)))  # MySQL cuts a value to fit

        if is_moved := self.access.attempt(write):
            for row, to in zip(rows, moved, strict=True):
                _move(row, to)
        return is_moved

    def _read_back(self) -> None:
        """Looks for each row where it should be, and then where it was."""
        for table in self.tables:
            key_of, claimed = table.shape.key_of, set()
            rows = [row for row in table.rows if row.is_written or self.has_triggers]
            for row in rows:
                row.held = None
            for is_first in (True, False):
                sought = [(row, row.goal if is_first and row.is_written else row.now) for row in rows if not row.held]
                known = [(row, key_of(one)) for row, one in sought if one and (is_first or row.is_written)]
                found = self.access.by_key(table.shape, [key for _, key in known], lock=True)
                for (row, _), held in zip(known, found, strict=True):
                    # A row under the key of a deleted one is somebody else's, unless they were kept out.
                    if held and key_of(held) not in claimed and (row.goal or self.is_alone or held == row.now):
                        claimed.add(key_of(held))
                        row.held = held

    def _mend(self, table: RecordedTable) -> bool:
        """Writes again what triggers have altered. Unless that helps it is rolled back, with all that it set off."""
        if not (rows := [row for row in table.rows if row.is_written and not table.is_same(row.held, row.goal)]):
            return False
        faults, held = _count_faults(self.rows), [row.held for row in self.rows]

        def write() -> bool:
            if not self._try(rows):
                return False
            self._read_back()
            return _count_faults(self.rows) < faults

        if not (has_helped := self.access.attempt(write)):
            for row, was in zip(self.rows, held, strict=True):
                row.held = was
        return has_helped


def altered_columns(row: Reversal) -> list[str]:
    """The columns in which a written row is not as it should be."""
    held, goal, table = row.held, row.goal, row.table
    if not (held and goal):
        return [] if held == goal else table.compared
    return [name for name in table.compared if held[table.shape.places[name]] != goal[table.shape.places[name]]]


def _count_faults(rows: Iterable[Reversal]) -> int:
    return sum(len(altered_columns(row)) for row in rows if row.is_written and row.held != row.goal)


def _runs(levels: Sequence[Sequence[Group]]) -> Iterator[tuple[list[Group], bool]]:
    """Groups that are written alike, and whether their order matters. A chain of rows in one table is one run.

    A table with triggers comes before the others, since those may be the tables that its triggers write.
    """
    run: list[Group] = []
    latest: object = None
    is_ordered = False
    for level in levels:
        alike: dict[tuple[int, RecordedTable | None], list[Group]] = defaultdict(list)
        for group in level:
            row = group[0]
            if is_circle(group):
                alike[len(VERBS), None].append(group)
            elif not is_carried(row, row.table.writable):
                alike[VERBS.index(_verb(row)), row.table].append(group)
        for kind in sorted(alike, key=lambda one: (one[0], not (one[1] and one[1].shape.triggers))):
            groups = alike[kind]
            if kind == latest and kind[1]:
                run += groups
                is_ordered = True
                continue
            yield run, is_ordered
            run, latest, is_ordered = groups, kind, False
    yield run, is_ordered


def _verb(row: Reversal) -> str:
    return "delete" if not row.goal else "update" if row.held else "insert"


def _batches(rows: Sequence[Reversal], is_ordered: bool) -> Iterator[Batch]:
    for table, own in _by_table(rows).items():
        shape, unsettable = table.shape, table.shape.getter(table.shape.columns[at].name for at in table.unsettable)
        deleted: list[Row] = []
        updated: list[tuple[Row, Row]] = []
        inserted: dict[tuple[str, ...], list[Row]] = defaultdict(list)
        every = tuple(column.name for column in shape.columns if not column.is_generated)
        for row in own:
            if row.held and row.goal and unsettable(row.held) == unsettable(row.goal):
                updated += [(row.held, row.goal)] if row.held != row.goal else []
                continue
            if row.held:
                deleted.append(shape.key_of(row.held))
            if row.goal:  # a column that was added since keeps its value, or gets its default
                inserted[every if row.now else table.writable].append(row.goal)
        if deleted:
            yield Batch(shape, "delete", (), deleted, is_ordered)
        if names := _columns_to_set(table, updated):
            values_of = shape.getter(names)
            yield Batch(shape, "update", names, [values_of(to) + shape.key_of(at) for at, to in updated], is_ordered)
        for names, goals in inserted.items():
            yield Batch(shape, "insert", names, list(map(shape.getter(names), goals)), is_ordered)


def _columns_to_set(table: RecordedTable, updated: Sequence[tuple[Row, Row]]) -> tuple[str, ...]:
    """Those that differ. MySQL's ON UPDATE CURRENT_TIMESTAMP spares a column only if it is given a value too."""
    columns = [(place, one) for place, one in enumerate(table.shape.columns) if not one.is_generated]
    differing = {one.name for place, one in columns if any(at[place] != to[place] for at, to in updated)}
    return tuple(one.name for _, one in columns if one.name in differing or one.is_derived) if differing else ()


def _by_table(rows: Iterable[Reversal]) -> dict[RecordedTable, list[Reversal]]:
    found = defaultdict(list)
    for row in rows:
        found[row.table].append(row)
    return found


def _move(first: Reversal, to: Row | None) -> None:
    """Notes that a row has been written, and what ON UPDATE CASCADE has done to its children."""
    moves = [(first, to)]
    while moves:
        row, to = moves.pop()
        was, row.held = row.held, to
        for child, link in row.followers if was and to else ():
            referred, shape = row.table.shape.getter(link.parent_columns), child.table.shape
            if child.held and shape.getter(link.columns)(child.held) == referred(was or ()) != referred(to or ()):
                new = dict(zip(link.columns, referred(to or ()), strict=True))
                moves.append((child, tuple(map(new.get, shape.places, child.held))))
