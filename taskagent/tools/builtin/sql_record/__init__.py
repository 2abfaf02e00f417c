"""Records the rows that a SQL write changes, in its own transaction, so that it can be undone."""

from collections.abc import Sequence
from contextlib import suppress

from django.utils.module_loading import import_string

from approvals.analysis.facts import Extent
from approvals.analysis.sql import split_statements
from approvals.phrases import say
from approvals.proposal import Preview
from approvals.undoability import Undoability, not_at_all
from approvals.width import ADDING, changes_in
from taskagent.tools.builtin.sql_record.promise import promise_of
from taskagent.tools.builtin.sql_record.recorder import Recorder, Unrecordable
from taskagent.tools.builtin.sql_record.size import Size
from taskagent.tools.connections.database import Database, Session
from taskagent.tools.errors import ToolError
from taskagent.tools.undo.record import Keep

PROMISE_SECONDS = 5.0
# They are imported when they are used, since PyMySQL is optional.
RECORDERS = {
    "sqlite": "sqlite.SQLiteRecorder",
    "postgres": "postgres.PostgreSQLRecorder",
    "mysql": "mysql.MySQLRecorder",
}


def recorder_for(database: Database, session: Session, statements: Sequence[str], keep: Keep) -> Recorder:
    recorder: Recorder = import_string(f"{__name__}.{RECORDERS[database.dialect]}")(database, session, statements, keep)
    if any(split_statements(one, database.dialect)[0].tokens[:2] == ("drop", "table") for one in statements):
        recorder = import_string(f"{__name__}.drop.DropRecorder")(recorder)
    return recorder


def undoability_of(database: Database, statements: Sequence[str], preview: Preview | None) -> Undoability:
    """If time runs out while the rows are measured, the promise stands, and the write itself holds to the size."""
    promise = not_at_all(say("The database did not tell in time what could be recorded."))
    with suppress(ToolError), database.transaction(read_only=True, seconds=PROMISE_SECONDS) as session:
        recorder = recorder_for(database, session, statements, lambda record: None)
        promise = promise_of(recorder)
        try:
            if promise.extent != Extent.NOT:
                changes = changes_in(preview)
                Size(recorder.access).add(sum(one["count"] or 0 for one in changes))
                added = sum(one["count"] or 0 for one in changes if one["verb"] in ADDING)
                Size(recorder.access, added).add_statements(statements)
        except Unrecordable as reason:
            promise = not_at_all(reason.args[0])
    return promise
