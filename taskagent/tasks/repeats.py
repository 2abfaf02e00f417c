"""An outside agent's write that may be an earlier one over again. It goes to a person, whatever the rules allow."""

from datetime import timedelta

from django.utils import timezone

from approvals.models import Action
from approvals.proposal import Proposal
from taskagent.accounts.models import Account
from taskagent.tasks.models import Step, Task

RETRY_WINDOW = timedelta(minutes=10)


def repeated_step(task: Task, by: Account, proposal: Proposal, *, may_be_retry: bool) -> Step | None:
    """The caller's latest attempt at the same write, if its outcome is unknown.

    With `may_be_retry`, the caller cannot tell whether its agent heard the last answer. Then an attempt that still
    runs or has just succeeded counts too, unless a person has allowed the call for the rest of the task.
    """
    if proposal.problem or proposal.facts.read_only or not (earlier := _latest_attempt(by, proposal)):
        return None
    action = earlier.action
    if action.is_repeatable or action.only_reads:
        return None
    if action.status == Action.Status.UNKNOWN:
        return earlier
    is_recent = action.finished_at is None or action.finished_at > timezone.now() - RETRY_WINDOW
    if not (may_be_retry and is_recent) or action.status == Action.Status.FAILED:
        return None
    is_meant = task.allowances.filter(step__action__revisions__fingerprint=proposal.fingerprint).exists()
    return None if is_meant else earlier


def _latest_attempt(by: Account, proposal: Proposal) -> Step | None:
    """In any task, since an agent that starts again has a new one."""
    alike = Step.objects.filter(caller=by, is_observed=False, action__revisions__fingerprint=proposal.fingerprint)
    started = alike.filter(action__cwd=proposal.call.cwd, action__started_at__isnull=False)
    return started.exclude(action__status=Action.Status.CANCELLED).select_related("action").order_by("-id").first()
