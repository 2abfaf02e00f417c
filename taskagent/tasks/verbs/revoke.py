"""Revokes an allowance."""

from typing import Any

from django.utils.translation import gettext as _

from approvals.errors import Conflict
from approvals.models import Action
from approvals.phrases import say
from taskagent.accounts.models import Account
from taskagent.accounts.permissions import require_operator
from taskagent.tasks.engine.gate.allowances import allowances_of
from taskagent.tasks.engine.gate.clearance import Answer, enforce, look_before_start, may_run
from taskagent.tasks.engine.journal import Kind, audit_step, changing, changing_step, describe, record
from taskagent.tasks.engine.lifecycle import resume
from taskagent.tasks.models import Step, Task


def revoke(task: Task, allowance_id: int, by: Account) -> None:
    """Ends an allowance. The approval that came with it stands. Any operator may do this, as it only adds caution."""
    require_operator(by)
    with changing(task.pk) as locked:
        if not (allowance := allowances_of(locked).filter(pk=allowance_id).first()):
            raise Conflict(_("This allowance has already ended."))
        step = allowance.step
        about: dict[str, Any] = {
            "given_by": allowance.by.name,
            "command_kind": allowance.command_kind,
            "uses": allowance.uses,
        }
        allowance.delete()
        what = allowance.command_kind or describe(step.action)
        summary = say("{by} revoked the allowance for “{call}”.", by=by, call=what)
        record(locked, Kind.REVOKED, summary, actor=by, action=step.action_id, tool=step.action.tool, **about)
        audit_step(by, Kind.REVOKED, step, **about)
    cleared = task.steps.filter(action__status=Action.Status.APPROVED, action__tool=step.action.tool).with_actions()
    for one in cleared:
        if not (one.is_observed or one.action.is_asked or one.action.revision.rule_name):
            _ask_if_uncovered(one)


def _ask_if_uncovered(seen: Step) -> None:
    """Its start would find the same. This only brings it to the inbox at once."""
    look = look_before_start(seen)
    if may_run(seen.task, seen, look).answer != Answer.CHANGED:
        return
    with changing_step(seen) as (task, step):
        if step.action.status == Action.Status.APPROVED and step.action.revision == seen.action.revision:
            enforce(task, step, look)
            resume(task)
