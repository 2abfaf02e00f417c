"""Records a write on SQLite. Every table that a statement can reach is logged while it runs."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field

from approvals.phrases import say, sentences
from taskagent.tools.builtin.sql_record.recorder import (
    Executed,
    Recorder,
    Unrecordable,
    obstacle,
    run_plainly,
    too_large,
)
from taskagent.tools.builtin.sql_record.size import Size, is_within_limits
from taskagent.tools.builtin.sql_record.sqlite_log import Log
from taskagent.tools.builtin.sql_record.sqlite_reach import Reach, reach_of
from taskagent.tools.connections.database import Database, Session
from taskagent.tools.connections.sqlite import SQLiteSession, is_refusal
from taskagent.tools.undo.record import Keep
from taskagent.tools.undo.rows import recording
from taskagent.tools.undo.rows.shape import Shape
from taskagent.tools.undo.rows.values import Row

STEPS_PER_ROW = 4  # a log that is longer than this for each row that a record holds is not read


@dataclass
class Methods:
    """How each of a statement's tables is recorded."""

    logged: list[Shape] = field(default_factory=list)
    compared: list[Shape] = field(default_factory=list)  # read whole, before the statement and after it
    gaps: list[str] = field(default_factory=list)


class SQLiteRecorder(Recorder):
    session: SQLiteSession

    def __init__(self, database: Database, session: Session, statements: Sequence[str], keep: Keep) -> None:
        super().__init__(database, session, statements, keep)
        self._reaches: dict[str, Reach] = {}  # by statement
        self._bytes = 0  # of all the logs so far

    def foresee(self, statement: str) -> Sequence[str]:
        if not (reach := self._reach(statement)):
            raise Unrecordable(
                say("A statement cannot be checked beforehand, as when it uses a table that is yet to be made.")
            )
        methods = self._methods(reach)
        if methods.gaps and not (methods.logged or methods.compared):
            raise Unrecordable(sentences(*methods.gaps))
        recorded = [*methods.logged, *methods.compared]
        triggers = [
            say("The trigger {name} may run during an undo, and what it changes then would stay.", name=name)
            for shape in recorded
            for name in shape.triggers
        ]
        return [*methods.gaps, *self._nameless_rows(recorded), *triggers]

    def begin(self) -> None:
        """Compiling a statement between two others would alter what `changes()` tells the second."""
        for statement in self.statements:
            self._reach(statement)

    def execute(self, statement: str) -> Executed:
        if not (reach := self._reach(statement)):
            return run_plainly(self.session, statement)  # which raises the database's own error
        methods = self._methods(reach)
        for gap in methods.gaps:
            self.recording.gap(gap)
        logs = [Log(self.access, shape) for shape in methods.logged]
        try:
            earlier = list(map(self._all_rows, methods.compared))
            for log in logs:
                log.open()
            # Only with this does REPLACE tell triggers of the rows that it deletes. The user's own must not be told.
            with self.session.recursive_triggers() if reach.replacing and not reach.has_triggers else nullcontext():
                executed = run_plainly(self.session, statement)
        except sqlite3.Error as error:
            if is_refusal(error) and self.session.link.in_transaction:  # which ON CONFLICT ROLLBACK ends
                self._blame_logs(statement, logs)
            raise
        for log in logs:
            self._note_log(log, reach)
        for shape, rows in zip(methods.compared, earlier, strict=True):
            later = self._all_rows(shape)
            same = set(rows).intersection(later)
            self.recording.compared(shape, *([row for row in side if row not in same] for side in (rows, later)))
        Size(self.access).add(len(self.recording))
        if reach.changes_schema:
            self.access.forget()
            self._reaches.clear()
        return executed

    def _blame_logs(self, statement: str, logs: Sequence[Log]) -> None:
        """Raises Unrecordable if a statement that has failed works without them. Either way it is rolled back.

        A log reads generated columns, which may fail. And under a trigger, an UPDATE may take rows in another order.
        """
        with suppress(sqlite3.Error):
            for log in logs:
                log.close()
            self.session.execute(statement)
            raise Unrecordable(say("The statement fails while its rows are recorded, and works without that."))

    def _reach(self, statement: str) -> Reach | None:
        try:
            if statement not in self._reaches:
                self._reaches[statement] = reach_of(self.session, statement)
        except sqlite3.Error as error:
            if not is_refusal(error):
                raise
        return self._reaches.get(statement)

    def _methods(self, reach: Reach) -> Methods:
        methods = Methods()
        for name in reach.tables:
            shape = self.access.shape("", name)
            if (why := obstacle(shape, name, ())) or not shape:
                methods.gaps.append(why)
            elif not (reach.has_triggers and name in reach.replacing):
                methods.logged.append(shape)
            elif is_within_limits(self.access, shape):
                methods.compared.append(shape)
            else:
                methods.gaps.append(say("{table} is too large to find the rows that REPLACE deletes.", table=name))
        recorded = {shape.label for shape in [*methods.logged, *methods.compared]}
        if reach.target in set(reach.tables) - recorded:  # its side effects must not be undone without it
            return Methods(gaps=methods.gaps)
        return methods

    def _nameless_rows(self, shapes: Sequence[Shape]) -> Iterator[str]:
        """SQLite lets a primary key be NULL, unless its columns forbid that."""
        for shape in shapes:
            loose = [one for one in map(shape.column, shape.key) if not (one.is_required or one.is_automatic)]
            is_null = " OR ".join(f"{self.access.quote(one.name)} IS NULL" for one in loose)
            if loose and self.access.engine.count(f"FROM {self.access.table(shape)} WHERE {is_null} LIMIT 1"):
                yield say("Rows of {table} with no value in their key cannot be told apart.", table=shape.label)

    def _all_rows(self, shape: Shape) -> list[Row]:
        limit = 2 * recording.MAX_ROWS  # as many as it had, and as many as a record holds
        if len(rows := self.access.rows(shape, limit + 1)) > limit:
            raise too_large()
        return rows

    def _note_log(self, log: Log, reach: Reach) -> None:
        steps, size = log.size()
        self._bytes += size
        Size(self.access).add(steps // STEPS_PER_ROW, self._bytes)
        may_be_nested = reach.has_triggers or bool(log.shape.parents and log.shape.children)
        self.recording.changed(log.shape, log.changes(may_be_nested=may_be_nested))
        log.close()
