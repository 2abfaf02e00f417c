"""Records a write on MySQL or MariaDB. Its rows are read and locked first, and checked against the server's count."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import TypeVar

import pymysql

from approvals.phrases import say
from taskagent.tools.builtin.sql_preview import values
from taskagent.tools.builtin.sql_preview.effects import verbs_of
from taskagent.tools.builtin.sql_preview.engines.mysql import MySQLEngine
from taskagent.tools.builtin.sql_preview.writes import Write
from taskagent.tools.builtin.sql_record import picking
from taskagent.tools.builtin.sql_record.cascades import Changes
from taskagent.tools.builtin.sql_record.mysql_insert import Insert
from taskagent.tools.builtin.sql_record.recorder import Executed, Overtaken, not_understood, run_plainly
from taskagent.tools.builtin.sql_record.server import Planned, ServerRecorder
from taskagent.tools.connections.mysql_session import MySQLSession, is_refusal
from taskagent.tools.undo.record import Record
from taskagent.tools.undo.rows.access.mysql import MySQLAccess
from taskagent.tools.undo.rows.recording import Pair
from taskagent.tools.undo.rows.shape import Shape
from taskagent.tools.undo.rows.values import Row

T = TypeVar("T")
MAX_TIES = 10_000
FUNCTIONS = """
    SELECT DISTINCT lower(routine_name) FROM information_schema.routines
    WHERE routine_type = 'FUNCTION' AND routine_schema <> 'sys' AND lower(routine_name) IN %s
"""
NO_LOCK = say("The connection's user may not lock tables, so a row that is added as the table is emptied is not kept.")


class MySQLRecorder(ServerRecorder):
    cascades_fire_triggers = False
    session: MySQLSession
    access: MySQLAccess
    engine: MySQLEngine
    is_kept = False

    def functions_that_write(self, names: Collection[str]) -> list[str]:
        """The server does not hold a function to what it declares."""
        return [name for (name,) in self.session.run(FUNCTIONS, [list(names)])]

    def obstacle_to_call(self) -> str:
        for shape in self.named_shapes():
            if not self.session.can_roll_back(shape.place[1], shape.place[0]):
                return say("{table} has no transactions, as MyISAM tables have none.", table=shape.label)
        return super().obstacle_to_call()

    def gaps_of_triggers(self, shape: Shape) -> list[str]:
        if shape.triggers or self.engine.has_right("TRIGGER", *shape.place):
            return super().gaps_of_triggers(shape)
        return [say("The connection's user may not see whether {table} has triggers.", table=shape.label)]

    def foresee(self, statement: str) -> Sequence[str]:
        gaps, [planned] = super().foresee(statement), self.plans[statement]
        return [*gaps, *self._gaps_of_rights(planned)]

    def require_recordable(self, statement: str, plan: Sequence[Planned]) -> None:
        [planned] = plan
        write = planned.write
        if write.verb == "insert":
            Insert(self.access, self.past, planned).require_known_keys()
        elif write.verb in ("update", "delete"):
            picking.require_repeatable(self.engine, write, write.matching)
        elif write.verb != "truncate":
            raise not_understood()

    def write(self, statement: str, plan: Sequence[Planned], changes: Changes) -> Executed:
        [planned] = plan
        with self._clock_stopped(statement):
            executed, pairs = (self._insert if planned.write.verb == "insert" else self._change)(statement, planned)
        changes.add(planned.shape, pairs)
        return executed

    def truncate(self, statement: str, shapes: Sequence[Shape]) -> Executed:
        """It commits by itself, so the record is kept first. A locked table can be read only under its own name."""
        [shape] = shapes
        table = self.access.table(shape)
        if not self.session.lock([table]):
            self.recording.gap(NO_LOCK)
        rows = self.access.read(shape, f"SELECT {self.access.columns(shape, table)} FROM {table}")
        self.note(shape, [(row, None) for row in rows])
        self.keep(self.recording.record())
        self.is_kept = True
        return run_plainly(self.session, statement)

    def record(self) -> Record | None:
        return None if self.is_kept else super().record()

    def _gaps_of_rights(self, planned: Planned) -> Iterator[str]:
        """The catalogue lists foreign keys in full only to a user who may write in the whole database."""
        write, shape = planned.write, planned.shape
        if write.verb == "truncate":
            yield from [] if self.engine.has_right("LOCK TABLES", *shape.place) else [NO_LOCK]
            return
        sets_key = any(not planned.columns.isdisjoint(key.columns) for key in shape.uniques)
        may_cascade = sets_key or "delete" in verbs_of(write)
        if may_cascade and not self.engine.has_right("INSERT|UPDATE|DELETE|REFERENCES", shape.place[0], "*"):
            yield say("The connection's user may not see every foreign key that refers to {table}.", table=shape.label)

    def _insert(self, statement: str, planned: Planned) -> tuple[Executed, list[Pair]]:
        insert = Insert(self.access, self.past, planned)
        if insert.can_return:
            return insert.run_returning()
        self._beforehand(statement, insert.read_offered)
        executed = run_plainly(self.session, statement)
        return executed, insert.pairs(executed.rows or 0)

    def _change(self, statement: str, planned: Planned) -> tuple[Executed, list[Pair]]:
        """Only this statement can have changed the locked rows. So if enough of them differ, none is missing."""
        write, shape = planned.write, planned.shape
        picked = self._beforehand(statement, lambda: self._pick(planned))
        executed = run_plainly(self.session, statement)
        reported = self.session.rows_changed() if write.verb == "update" else executed.rows or 0
        if write.verb == "delete" and reported == len(picked) and self._takes_all(write):
            return executed, [(old, None) for old in picked]
        # Without a lock, a row that was left as it is would be read from an earlier snapshot.
        read, keys = partial(self.access.by_key, lock=True), list(picked.values())
        is_narrow = write.verb == "update" and self.is_undisturbed
        news = planned.other_versions(read, keys, list(picked)) if is_narrow else read(shape, keys)
        pairs: list[Pair] = [(old, new) for old, new in zip(picked, news, strict=True) if old != new]
        if write.verb == "update" and None in news:
            raise picking.unknown_keys(shape)
        if len(pairs) < reported:
            raise not_understood() if write.limit else Overtaken
        return executed, pairs

    def _takes_all(self, write: Write) -> bool:
        """Whether it must find each row that was locked for it. Other tables are not held still."""
        return not (write.limit or write.on_error or write.joined or write.common or write.where.has_query)

    def _pick(self, planned: Planned) -> dict[Row, Row]:
        """Each row that it may change, with the key that it will then have."""
        write, shape = planned.write, planned.shape
        # Oracle's MySQL asks for the right to change each table that is locked.
        lock = f"FOR UPDATE OF {write.target.alias}" if write.joined and not self.session.is_mariadb else "FOR UPDATE"
        names = list(shape.places)
        if planned.moves_keys:
            found = picking.pick_with_keys(self.access, write, shape, f"{write.matching} {lock}", names)
        else:
            rows = picking.pick(self.access, write, shape, f"{write.matching} {lock}", names)
            if ties := self._ties(write, len(rows)):
                rows += picking.pick(self.access, write, shape, f"{ties} {lock}", names)
            found = [(row, shape.key_of(row)) for row in rows]
        return {row: key for row, key in found if None not in key}  # an outer join may find no row of the table

    def _ties(self, write: Write, found: int) -> str:
        """Finds the rows that sort as the last within the LIMIT does, of which the statement may take any."""
        order, limit = self.engine.code(write.limit).cut("limit")
        if not (order and found and limit.text == str(found)):
            return ""
        terms = ", ".join((one[:-1] if one.word(-1) in ("asc", "desc") else one).text for one in order[2:].split(","))
        rows = f"FROM {write.target.source} WHERE ({write.where or '1 = 1'})"
        return f"{rows} AND ({terms}) <=> (SELECT {terms} {rows} {order} LIMIT {found - 1}, 1) LIMIT {MAX_TIES}"

    def _beforehand(self, statement: str, read: Callable[[], T]) -> T:
        """If the server refuses the query, the statement is run to tell whether the fault is its own."""
        try:
            return read()
        except pymysql.Error as error:
            if not is_refusal(error):
                raise
        run_plainly(self.session, statement)
        raise not_understood()

    @contextmanager
    def _clock_stopped(self, statement: str) -> Iterator[None]:
        """Makes NOW() the same for the statement and for the query that finds its rows, if the server allows that."""
        is_stopped = False
        if values.is_volatile(self.engine.code(statement)):
            with suppress(pymysql.OperationalError):
                self.session.run("SET timestamp = @@timestamp")
                is_stopped = True
        yield
        if is_stopped:
            self.session.run("SET timestamp = DEFAULT")
