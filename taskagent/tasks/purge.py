from django.utils import timezone

from taskagent.tasks.journal import Kind, changing, record


def purge_variables(task_id: int) -> None:
    """An accepted task keeps its variables, since accepted runs are what skills are made from."""
    with changing(task_id) as task:
        if task.purge_at is None or task.purge_at > timezone.now():
            return
        task.purge_at = None
        if not task.accepted:
            count = task.variables.all().delete()[0]
            record(task, Kind.PURGED, "The task's variables were purged.", count=count)
