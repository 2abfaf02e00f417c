"""An ended task's variables go after some days. Whole tasks are purged by `taskagent.retention`."""

from datetime import timedelta

from django.utils import timezone

from taskagent.tasks.journal import Kind, changing, record
from taskagent.tasks.phrases import say

WAIT_FOR_LEARNING = timedelta(hours=1)


def purge_variables(task_id: int) -> None:
    """It waits for learning, which copies the results of a reviewed task into its run."""
    with changing(task_id) as task:
        if task.purge_at is None or task.purge_at > timezone.now():
            return
        if task.learn_at:
            task.purge_at = timezone.now() + WAIT_FOR_LEARNING
            return
        task.purge_at = None
        count = task.variables.all().delete()[0]
        record(task, Kind.PURGED, say("The task's variables were purged."), count=count)
