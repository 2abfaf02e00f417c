from django.utils.translation import gettext as _

from approvals.errors import Conflict
from taskagent.accounts.models import Account
from taskagent.accounts.people import require_operator
from taskagent.tasks.journal import changing
from taskagent.tasks.lifecycle import end
from taskagent.tasks.models import Task
from taskagent.tasks.phrases import say


def cancel(task: Task, by: Account) -> Task:
    """A call that is already running cannot be called back. Its outcome is still journalled."""
    if task.submitter_id != by.pk:
        require_operator(by)
    with changing(task.pk) as task:
        if task.has_ended:
            raise Conflict(_("The task has already ended."))
        end(task, Task.Status.CANCELLED, say("Cancelled by {by}.", by=by), actor=by)
    return task
