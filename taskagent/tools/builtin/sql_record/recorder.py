"""Runs the statements of a SQL write, and notes the rows that they change."""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from approvals.phrases import say
from taskagent.tools.connections.database import Database, Session
from taskagent.tools.undo.record import Keep, Record
from taskagent.tools.undo.rows import recording
from taskagent.tools.undo.rows.access import access_to
from taskagent.tools.undo.rows.recording import Recording
from taskagent.tools.undo.rows.shape import Shape

MAX_BYTES = 64_000_000  # of one call's rows, as they were and as they became
INVERSES = {"insert": "delete", "update": "update", "delete": "insert"}


class Unrecordable(Exception):
    """Changes cannot be recorded. The message, from `say`, says why."""


class Overtaken(Exception):
    """Another writer changed which rows a statement finds, just after they were read. It may work next time."""


class Executed(NamedTuple):
    result: dict[str, Any]  # what `Session.execute` gives for the statement as it was written
    rows: int | None  # what `Session.rows_written` gives for it


class Recorder:
    """Each database has a subclass. If one raises Unrecordable or Overtaken while it runs, the call is rolled back."""

    def __init__(self, database: Database, session: Session, statements: Sequence[str], keep: Keep) -> None:
        """`keep` is for a statement that commits by itself. `record` then returns None."""
        self.database, self.session, self.statements, self.keep = database, session, statements, keep
        self.access, self.recording = access_to(database, session), Recording(database)

    def obstacle_to_call(self) -> str:
        """Why nothing of the call can be recorded, whatever could be of each statement, or ""."""
        return ""

    def foresee(self, statement: str) -> Sequence[str]:
        """What the record of a change to rows will lack, found by reading. Raises Unrecordable if that is all of it."""
        raise not_understood()

    def functions_that_write(self, names: Collection[str]) -> list[str]:
        """Those of these names, which are in lower case, that are of a stored function that may change rows."""
        return []

    def begin(self) -> None:
        """Comes before the first statement runs."""

    def execute(self, statement: str) -> Executed:
        return run_plainly(self.session, statement)

    def record(self) -> Record | None:
        """Of all the statements, just before the commit."""
        return self.recording.record()

    def close(self) -> None:
        """Comes last, whatever has become of the call."""


def run_plainly(session: Session, statement: str) -> Executed:
    result = session.execute(statement)
    return Executed(result, session.rows_written(result))


def obstacle(shape: Shape | None, label: str, verbs: Collection[str]) -> str:
    """Why such changes to a table could not be recorded and undone, or ""."""
    if not shape:
        return say("{table} is not an ordinary table, so changes to it are not recorded.", table=label)
    if "select" in shape.denied:
        return say("The connection's user may not read {table}, so changes to it are not recorded.", table=shape.label)
    if not shape.key:
        return say("{table} has no key that tells its rows apart.", table=shape.label)
    if lacking := sorted(shape.denied & {INVERSES[verb] for verb in verbs}):
        needs = {"table": shape.label, "right": lacking[0].upper()}
        return say("The connection's user lacks the right to {right} on {table}, which an undo would need.", **needs)
    return ""


def too_large() -> Unrecordable:
    most = {"rows": f"{recording.MAX_ROWS:,}", "megabytes": f"{MAX_BYTES / 1_000_000:g}"}
    return Unrecordable(say("It changes more than the {rows} rows or {megabytes} MB that a record holds.", **most))


def not_understood() -> Unrecordable:
    return Unrecordable(say("It could not be told which rows the statement changes."))
