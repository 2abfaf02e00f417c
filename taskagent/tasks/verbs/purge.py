"""An ended task's variables go after some days. Whole tasks are purged by `taskagent.ops.retention`."""

from datetime import timedelta

from django.utils import timezone

from approvals.phrases import say
from taskagent.tasks.engine.journal import Kind, changing, record
from taskagent.tasks.engine.seen import forget_variables
from taskagent.tasks.engine.task_jobs import LEARN, PURGE_VARIABLES

WAIT_FOR_LEARNING = timedelta(hours=1)


def purge_variables(task_id: int) -> None:
    """Deletes the variables when due. It waits for learning, which copies a reviewed task's results from them."""
    with changing(task_id) as task:
        if not PURGE_VARIABLES.due_tasks().filter(pk=task_id).exists():
            return
        if LEARN.due_at(task_id):
            PURGE_VARIABLES.postpone(task_id, timezone.now() + WAIT_FOR_LEARNING)
            return
        PURGE_VARIABLES.finish(task)
        forget_variables(task)
        count = task.variables.all().delete()[0]
        record(task, Kind.PURGED, say("The task's variables were purged."), count=count)
