"""An outside agent's write that may be an earlier one over again. It goes to a person, whatever the rules allow."""

from datetime import timedelta

from django.db.models import F, Q
from django.utils import timezone

from approvals.models import Action
from approvals.proposal import Proposal
from taskagent.accounts.models import Account
from taskagent.tasks.models import Step, Task

RETRY_WINDOW = timedelta(minutes=10)


def repeated_step(task: Task, by: Account, proposal: Proposal, *, may_be_retry: bool) -> Step | None:
    """An attempt by this caller at the same write, whose outcome is still unknown.

    With `may_be_retry`, the caller cannot tell whether its agent heard the last answer. Then an attempt that runs, or
    has just been presented or succeeded, counts too, unless a person has allowed the call for the rest of the task.
    """
    if proposal.problem or proposal.facts.read_only:
        return None
    if unknown := _attempt(by, proposal, Q(action__status=Action.Status.UNKNOWN)):
        return unknown
    if not may_be_retry or not (recent := _attempt(by, proposal, _is_recent())):
        return None
    is_meant = task.allowances.filter(step__action__revisions__fingerprint=proposal.fingerprint).exists()
    return None if is_meant else recent


def _is_recent() -> Q:
    since = timezone.now() - RETRY_WINDOW
    return (
        Q(action__status__in=Action.UNSTARTED, action__created_at__gt=since)
        | Q(action__status=Action.Status.RUNNING)
        | Q(action__status=Action.Status.SUCCEEDED, action__finished_at__gt=since)
    )


def _attempt(by: Account, proposal: Proposal, state: Q) -> Step | None:
    """The last to start, if repeating it could do harm. In any task, since an agent that restarts has a new one."""
    alike = Step.objects.filter(caller=by, is_observed=False, action__revisions__fingerprint=proposal.fingerprint)
    found = alike.filter(state, action__cwd=proposal.call.cwd).select_related("action")
    step = found.order_by(F("action__started_at").desc(nulls_last=True), "-id").first()
    return step if step and not (step.action.is_repeatable or step.action.only_reads) else None
