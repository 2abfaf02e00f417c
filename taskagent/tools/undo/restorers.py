"""Which Restorer reads which kind of record."""

from django.utils.module_loading import import_string

from approvals.phrases import say
from taskagent.tools.errors import ToolError
from taskagent.tools.undo.record import Record, Restorer

# The dotted name of each class, which takes no arguments. The tools that keep records are imported before them.
RESTORERS: dict[str, str] = {
    "commit": "taskagent.tools.undo.commits.CommitRestorer",
    "files": "taskagent.tools.undo.files.restorer.FileRestorer",
    "rows": "taskagent.tools.undo.rows.restorer.RowRestorer",
    "tables": "taskagent.tools.undo.tables.restorer.TableRestorer",
}


def restorer_of(record: Record) -> Restorer:
    if record.kind not in RESTORERS:
        raise ToolError(say("This version of taskagent cannot read what was recorded."))
    restorer: Restorer = import_string(RESTORERS[record.kind])()
    return restorer
