"""What people say of a task afterwards: whether its result is good, or that a memory which it used is wrong."""

from itertools import takewhile

from django.utils.translation import gettext as _

from approvals.errors import Conflict
from approvals.phrases import say
from memory.entries import curation
from memory.models import Memory
from taskagent import live
from taskagent.accounts.models import Account
from taskagent.accounts.permissions import require_operator
from taskagent.tasks.engine.journal import Kind, changing, record
from taskagent.tasks.engine.lifecycle import require_agents_work
from taskagent.tasks.engine.vault import conceal
from taskagent.tasks.learning.corrections import citing
from taskagent.tasks.learning.verdicts import pass_verdict
from taskagent.tasks.models import Task
from taskagent.tasks.verbs.decide import require_comment


def review(task: Task, by: Account, *, accepted: bool, comment: str = "", replace: bool = False) -> Task:
    """Accepts or refuses a result. To overturn another person's verdict takes `replace`."""
    require_operator(by)
    require_comment(comment)
    require_agents_work(task)
    with changing(task.pk) as task:
        if not task.has_ended:
            raise Conflict(_("A task can be reviewed once it has ended."))
        if accepted and not task.can_be_accepted:
            raise Conflict(_("Only a task that succeeded can be accepted."))
        if task.accepted not in (None, accepted) and not replace:
            _require_no_other_verdict(task, by)
        if task.is_inconclusive:
            task.status = Task.Status.SUCCEEDED if accepted else Task.Status.FAILED
        pass_verdict(task, by, accepted=accepted, comment=conceal(task, comment))
    return task


def dispute(task: Task, memory: Memory, by: Account, comment: str = "") -> None:
    """Marks a memory that the task used as wrong. That counts against it, and admins are asked to look."""
    require_operator(by)
    require_comment(comment)
    with changing(task.pk) as task:
        event = record(
            task,
            Kind.DISPUTED,
            say("{by} says that this is wrong: {memory}", by=by, memory=memory.text),
            actor=by,
            memory=memory.pk,
            comment=conceal(task, comment),
        )
        curation.dispute(memory, citing(event), event.data["comment"])
        live.push("memory")


def _require_no_other_verdict(task: Task, by: Account) -> None:
    """People may change their own minds, and overrule a task type's check."""
    agreeing = takewhile(lambda event: event.data["accepted"] == task.accepted, reversed(task.standing_reviews()))
    if other := next((event.actor for event in agreeing if event.actor not in (None, by)), None):
        accepted = _("%(name)s has already accepted this result. Your review was not saved, but it can replace theirs.")
        refused = _("%(name)s has already refused this result. Your review was not saved, but it can replace theirs.")
        raise Conflict((accepted if task.accepted else refused) % {"name": other})
