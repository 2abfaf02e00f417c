"""An operator's hand on a task: instruct it, pause it, let it go on, or retry it."""

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from approvals.errors import Conflict
from approvals.models import Action
from taskagent.accounts.models import Account
from taskagent.accounts.people import require_operator
from taskagent.tasks.comments import require_comment
from taskagent.tasks.journal import Kind, changing, record
from taskagent.tasks.lifecycle import (
    require_open,
    resume,
    revive,
    reviving,
    take_instruction,
    with_each_member,
    withdraw,
)
from taskagent.tasks.models import Step, Task
from taskagent.tasks.phrases import say
from taskagent.tasks.present import place_of, present
from taskagent.tasks.propose import look_again
from taskagent.tasks.vault import conceal
from taskagent.tools import llm


def instruct(task: Task, by: Account, text: str) -> Task:
    """The model reads it before its next move, and takes over from any skill. A team's members all get it."""
    require_operator(by)
    require_comment(text)
    if not text.strip():
        raise ValidationError(_("The instruction is empty."))
    if task.is_outside or not llm.has_model():
        raise ValidationError(_("Only a model that taskagent runs can follow an instruction."))
    with changing(task.pk) as task:
        require_open(task)
        _instruct(task, by, conceal(task, text.strip()))
    return task


def pause(task: Task, by: Account) -> Task:
    """A call in flight finishes. Nothing else starts."""
    require_operator(by)
    with changing(task.pk) as task:
        require_open(task)
        _pause(task, by)
    return task


def unpause(task: Task, by: Account) -> Task:
    require_operator(by)
    with changing(task.pk) as task:
        require_open(task)
        _unpause(task, by)
    return task


def retry(task: Task, by: Account) -> Task:
    """A failed task goes on from its last step. Nothing that succeeded is done again."""
    require_operator(by)
    last = task.steps.filter(purpose="").with_actions().last()
    needs_rerun = task.driver == Task.Driver.SKILL and last and last.action.status != Action.Status.SUCCEEDED
    proposal = look_again(last) if last and needs_rerun else None
    seen = task.last_seq
    with reviving(task) as task:
        if task.status != Task.Status.FAILED or task.is_outside:
            raise Conflict(_("Only a failed task that taskagent ran itself can be retried."))
        if task.events.filter(seq__gt=seen, kind=Kind.RETRIED).exists():
            raise Conflict(_("Someone else has just retried it."))
        revive(task)
        record(task, Kind.RETRIED, say("{by} retried the task from its last step.", by=by), actor=by)
        if last and proposal and not task.next_step():
            present(task, proposal, reason=last.action.reason, **place_of(last))
        resume(task)
    return task


def _instruct(task: Task, by: Account, text: str) -> None:
    take_instruction(task, by, text)
    for step in task.steps.filter(is_open=True).with_actions():
        is_unasked = step.action.status == Action.Status.APPROVED and not step.action.decided_at
        if is_unasked or step.purpose == Step.Purpose.STUCK:
            withdraw(task, step, say("An instruction arrived."))
    resume(task)
    with_each_member(task, lambda member: _instruct(member, by, text))


def _pause(task: Task, by: Account) -> None:
    if task.paused_by is None:
        task.paused_by = by
        record(task, Kind.PAUSED, say("{by} paused the task.", by=by), actor=by)
        resume(task)
        with_each_member(task, lambda member: _pause(member, by))


def _unpause(task: Task, by: Account) -> None:
    if task.paused_by is not None:
        task.paused_by = None
        record(task, Kind.RESUMED, say("{by} resumed the task.", by=by), actor=by)
        resume(task)
        with_each_member(task, lambda member: _unpause(member, by))
