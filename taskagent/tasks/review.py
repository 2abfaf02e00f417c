from django.utils.translation import gettext as _

from approvals.errors import Conflict
from taskagent.accounts.models import Account
from taskagent.accounts.people import require_operator
from taskagent.tasks.comments import require_comment
from taskagent.tasks.journal import Kind, changing, record
from taskagent.tasks.models import Task
from taskagent.tasks.phrases import say
from taskagent.tasks.vault import conceal


def review(task: Task, by: Account, *, accepted: bool, comment: str = "") -> Task:
    require_operator(by)
    require_comment(comment)
    with changing(task.pk) as task:
        if not task.has_ended:
            raise Conflict(_("A task can be reviewed once it has ended."))
        if accepted and task.status != Task.Status.SUCCEEDED:
            raise Conflict(_("Only a task that succeeded can be accepted."))
        pass_verdict(task, by, accepted=accepted, comment=conceal(task, comment))
    return task


def pass_verdict(task: Task, by: Account | None, *, accepted: bool, comment: str = "") -> None:
    """On a locked task. With no person, it is the task type's check that speaks."""
    task.accepted = accepted
    judge = by or say("The check of {task_type}", task_type=task.type)
    if accepted:
        summary = say("{by} accepted the result. {comment}", by=judge, comment=comment)
    else:
        summary = say("{by} refused the result. {comment}", by=judge, comment=comment)
    record(task, Kind.REVIEWED, summary, actor=by, accepted=accepted, comment=comment)
