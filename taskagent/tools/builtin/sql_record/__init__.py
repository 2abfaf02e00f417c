"""Records the rows that a SQL write changes, in its own transaction, so that it can be undone."""

from taskagent.tools.builtin.sql_record.recorder import Recorder

RECORDERS: dict[str, type[Recorder]] = {
    "sqlite": Recorder,
    "postgres": Recorder,
    "mysql": Recorder,
}
