from taskagent.accounts.models import Account
from taskagent.accounts.people import require_operator
from taskagent.tasks.journal import changing
from taskagent.tasks.lifecycle import end, require_open
from taskagent.tasks.models import Task
from taskagent.tasks.phrases import say


def cancel(task: Task, by: Account) -> Task:
    """A call that is already running cannot be called back. Its outcome is still journalled."""
    if task.submitter_id != by.pk:
        require_operator(by)
    with changing(task.pk) as task:
        require_open(task)
        end(task, Task.Status.CANCELLED, say("Cancelled by {by}.", by=by), actor=by)
    return task
