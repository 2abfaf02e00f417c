"""What follows for a call when its undo has succeeded."""

from approvals.phrases import say
from taskagent.tasks.engine.journal import Kind, changing, record
from taskagent.tasks.engine.undo.state import left_by, took_effect
from taskagent.tasks.models import LockedTask, Step


def mark_undone(task: LockedTask, undo: Step) -> None:
    """Call it in the transaction in which a step succeeds. An undo's task is locked before its original's."""
    if not (undo.action.undoes_id and took_effect(undo.action)):
        return
    original = Step.objects.with_actions().get(action=undo.action.undoes_id)
    values = {"tool": original.action.tool, "task": task.pk}
    if left := left_by(undo.action):
        summary = say("{tool} was partly undone, in task #{task}. Left as they are: {count}.", count=left, **values)
    else:
        summary = say("{tool} was undone, in task #{task}.", **values)
    with changing(original.task_id) as first:
        about = {"undo": undo.action_id, "undo_task": task.pk, "left": left}
        record(first, Kind.UNDONE, summary, step=original, actor=task.undo_by, **about)
