"""Runs the statements of a SQL write, and notes the rows that they change."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from taskagent.tools.builtin.sql_preview.engines.engine import Engine
from taskagent.tools.builtin.sql_preview.writes import Write
from taskagent.tools.connections.database import Database, Session
from taskagent.tools.undo.record import Record


class Unrecordable(Exception):
    """No record can be kept of the call. The message, from `say`, says why."""


class Executed(NamedTuple):
    result: dict[str, Any]  # what `Session.execute` gives for the statement as it was written
    rows: int | None  # what `Session.rows_written` gives for it


class Recorder:
    """This one notes nothing. Each database has a subclass."""

    def __init__(self, database: Database, session: Session) -> None:
        self.database, self.session = database, session

    @classmethod
    def foresee(cls, engine: Engine, write: Write) -> Sequence[str]:
        """What the record of this change will lack, found by reading. Raises Unrecordable if there will be none."""
        return ()

    def execute(self, statement: str) -> Executed:
        """Runs a statement. If its rows cannot be noted it still runs, and `record` says so."""
        result = self.session.execute(statement)
        return Executed(result, self.session.rows_written(result))

    def record(self) -> Record | None:
        """Of all the statements, just before the commit. Raises Unrecordable."""
        return None
