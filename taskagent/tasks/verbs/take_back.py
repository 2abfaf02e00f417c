"""Takes back the approval of a call that has not started."""

from django.utils.translation import gettext as _

from approvals import decisions
from approvals.errors import Conflict
from approvals.models import Action
from approvals.phrases import say
from taskagent.accounts.models import Account
from taskagent.accounts.permissions import require_operator
from taskagent.tasks.engine.journal import Kind, audit_step, changing_step, record
from taskagent.tasks.engine.lifecycle import resume
from taskagent.tasks.engine.seen import forget_words
from taskagent.tasks.learning.cursor import learn
from taskagent.tasks.models import Allowance, Step
from taskagent.tasks.verbs.decide import voter
from taskagent.tools.builtin.ask_person import ASK_PERSON


def take_back(step: Step, by: Account, revision: int | None = None) -> Step:
    """Returns the call to the inbox with no votes. `revision` is the one whose approval is meant, or else any.

    A call starts under the same lock, so exactly one of the two happens.
    """
    require_operator(by)
    if step.action.tool == ASK_PERSON.name:
        raise Conflict(_("An answer takes effect at once, and cannot be taken back."))
    with changing_step(step) as (task, step):
        action, was_approved = step.action, step.action.status == Action.Status.APPROVED
        voters = list(action.revision.decisions.values_list("by__name", flat=True))
        decisions.take_back(action, voter(task, by), by, revision)
        Allowance.objects.filter(step=step).delete()
        forget_words(task, step)
        if was_approved:
            summary = say("{by} took back the approval of {tool}, which had not started.", by=by, tool=action.tool)
        else:
            summary = say("{by} took back their vote on {tool}. Every vote on it has lapsed.", by=by, tool=action.tool)
        record(task, Kind.TAKEN_BACK, summary, step=step, actor=by, revision=action.revision.number, voters=voters)
        resume(task)
        audit_step(by, Kind.TAKEN_BACK, step, voters=voters)
    if action.is_edited:
        learn(step.task_id)  # at once, so that no further task is given what the edit taught
    return step
