"""Asking a rejected or expired call again."""

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from approvals import voting
from approvals.errors import Conflict
from approvals.models import Action
from approvals.proposal import Proposal
from taskagent.accounts.models import Account
from taskagent.accounts.people import require_operator
from taskagent.tasks.decide import voter
from taskagent.tasks.journal import Kind, audit_step, record
from taskagent.tasks.lifecycle import resume, revive, reviving
from taskagent.tasks.models import Step, Task
from taskagent.tasks.phrases import say
from taskagent.tasks.present import place_of, present
from taskagent.tasks.propose import look_again
from taskagent.tasks.verdict import rejections


def can_be_reopened(step: Step) -> bool:
    """An outside agent has moved on, so all that can be done for it is to lift a rejection."""
    action = step.action
    if step.task.is_outside:
        return action.status == Action.Status.REJECTED and not action.is_reopened and not step.task.has_ended
    return action.status in (Action.Status.REJECTED, Action.Status.EXPIRED) and not action.is_reopened


def reopen(step: Step, by: Account) -> Step:
    """Returns the new, pending step. If the task had ended, it goes on again."""
    require_operator(by)
    proposal = look_again(step)
    with reviving(step.task) as task:
        step = task.step(step.pk)
        if not can_be_reopened(step):
            raise Conflict(_("Only a rejected or expired call can be asked again, and only once."))
        voting.require_eligible(step.action, voter(task, by), approving=False)
        fingerprints = step.action.revisions.values_list("fingerprint", flat=True)
        ours = [task.pk, *task.teammates]
        lifted = [action.pk for one in fingerprints for action in rejections(task, one) if action.step.task_id in ours]
        Action.objects.filter(pk__in=[step.action_id, *lifted]).update(is_reopened=True)
        record(task, Kind.REOPENED, say("{by} reopened {tool}.", by=by, tool=step.action.tool), step=step, actor=by)
        again = step if task.is_outside else _ask_again(task, step, proposal)
        audit_step(by, Kind.REOPENED, step)
    return again


def _ask_again(task: Task, step: Step, proposal: Proposal) -> Step:
    revive(task)
    task.nudges += 1
    # A skill's steps are known by their places. A model is told of the new call as its latest.
    place = place_of(step) if task.driver == Task.Driver.SKILL else {}
    again = present(
        task,
        proposal,
        reason=step.action.reason,
        repeats=step,
        purpose=step.purpose,
        about=step.about,
        spent_limits=step.spent_limits,
        **{"given": step.given} | place,
    )
    if again.action.status != Action.Status.PENDING:
        raise ValidationError(_("It cannot be asked again. %(why)s") % {"why": again.action.revision.why})
    resume(task)
    return again
