"""The gate for agents that run their own tools: present a call, claim it, report what came of it."""

from collections.abc import Mapping
from typing import Any

from django.core.exceptions import PermissionDenied
from django.db import IntegrityError, transaction
from django.utils.translation import gettext as _

from approvals import gate
from approvals.analysis import Call
from approvals.errors import Conflict
from approvals.models import Action, Pause
from approvals.proposal import Proposal
from approvals.values import require_storable, storable
from taskagent.accounts.models import Account
from taskagent.tasks import outcomes
from taskagent.tasks.journal import changing, one_line
from taskagent.tasks.lifecycle import end, resume
from taskagent.tasks.models import Step, Task
from taskagent.tasks.present import present
from taskagent.tasks.propose import propose_outside
from taskagent.tasks.remembering import held_until
from taskagent.tasks.submit import submit


def present_call(
    by: Account,
    key: str,
    call: Call,
    *,
    task: Task | None = None,
    requester: Account | None = None,
    reason: str = "",
    schema: Mapping[str, Any] | None = None,
) -> Step:
    """Sending the same key and call again gives the same step."""
    for name, value in {"key": key, "reason": reason, "schema": schema, **vars(call)}.items():
        require_storable(value, name)
    proposal = propose_outside(call, schema)
    earlier = Step.objects.with_actions().filter(caller=by, key=key)
    if step := earlier.first():
        return _same(step, proposal, task)
    try:
        with transaction.atomic():
            goal = one_line(f"Call {call.tool}")
            holder = task or submit(by, goal, requester=requester, driver=Task.Driver.SINGLE)
            return _present(holder, by, key, proposal, reason)
    except IntegrityError:  # a copy of this request got there first
        return _same(earlier.get(), proposal, task)


def claim(step: Step, by: Account) -> Step:
    _require_caller(step, by)
    with changing(step.task_id) as task:
        if pause := Pause.objects.first():
            raise Conflict(_("%(name)s has paused all agents. Claim it again later.") % {"name": pause.by})
        if task.paused_by:
            raise Conflict(_("%(name)s has paused this task. Claim it again later.") % {"name": task.paused_by})
        step = task.steps.with_actions().get(pk=step.pk)
        if step.action.status != Action.Status.APPROVED:
            raise gate.too_late(step.action)
        until = held_until(task, step)
        started = not until and outcomes.start(task, step)
        resume(task)
    if until:
        words = _("%(why)s Claim it again at %(time)s.")
        raise Conflict(words % {"why": step.events.latest("seq").data["why"], "time": until.isoformat()})
    if not started:
        raise Conflict(_("A rule now denies this call. %(why)s") % {"why": step.action.comment})
    return step


def report(step: Step, by: Account, answer: outcomes.Answered) -> Step:
    _require_caller(step, by)
    with changing(step.task_id) as task:
        step = task.steps.with_actions().get(pk=step.pk)
        action = step.action
        if action.status == Action.Status.RUNNING:
            outcomes.settle(task, step, answer)
            resume(task)
        elif not action.started_at:
            raise Conflict(_("The action is %(status)s, and was never claimed.") % {"status": action.status})
        elif step.questions.exists() or action.status == Action.Status.UNKNOWN:
            outcomes.settle_late(task, step, answer)
        elif (action.result, action.error) != (storable(answer.result), storable(answer.error)):
            raise Conflict(_("Another outcome was already reported."))
    return step


def finish_task(task: Task, by: Account, *, ok: bool, result: str) -> Task:
    with changing(task.pk) as task:
        _require_own_open_task(task, by)
        end(task, Task.Status.SUCCEEDED if ok else Task.Status.FAILED, result, actor=by)
    return task


def _present(task: Task, by: Account, key: str, proposal: Proposal, reason: str) -> Step:
    with changing(task.pk) as task:
        _require_own_open_task(task, by)
        step = present(task, proposal, reason=reason, caller=by, key=key)
        resume(task)
    return step


def _same(step: Step, proposal: Proposal, task: Task | None) -> Step:
    if step.action.revisions.all()[0].fingerprint != proposal.fingerprint or (task and task.pk != step.task_id):
        raise Conflict(_("This key was already used for another call."))
    return step


def _require_own_open_task(task: Task, by: Account) -> None:
    if task.submitter_id != by.pk:
        raise PermissionDenied(_("This task belongs to another caller."))
    if not task.is_outside:
        raise Conflict(_("taskagent runs this task itself. Open one with “outside”: true for your own calls."))
    if task.has_ended:
        raise Conflict(_("The task has already ended."))


def _require_caller(step: Step, by: Account) -> None:
    if step.caller_id is None:
        raise Conflict(_("taskagent runs this action itself."))
    if step.caller_id != by.pk:
        raise PermissionDenied(_("Only the caller that presented an action can run it."))
