"""Steering a task: instruct it, pause it, let it go on, cancel it or retry it."""

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from approvals.errors import Conflict
from approvals.models import Action
from approvals.phrases import say
from taskagent import live
from taskagent.accounts.models import Account
from taskagent.accounts.permissions import require_operator
from taskagent.tasks.engine.gate.present import place_of, present
from taskagent.tasks.engine.gate.propose import look_again
from taskagent.tasks.engine.gate.verdict import judge_ahead
from taskagent.tasks.engine.journal import Kind, changing, record
from taskagent.tasks.engine.lifecycle import (
    end,
    require_agents_work,
    require_open,
    resume,
    revive,
    reviving,
    take_instruction,
    with_each_member,
    withdraw,
)
from taskagent.tasks.engine.vault import conceal
from taskagent.tasks.models import LockedTask, Step, Task
from taskagent.tasks.verbs.decide import require_comment
from taskagent.tools import llm


def instruct(task: Task, by: Account, text: str) -> Task:
    """Gives the model an instruction before its next move. It takes over from a skill. A team's members all get it."""
    require_operator(by)
    require_comment(text)
    require_agents_work(task)
    if not text.strip():
        raise ValidationError(_("The instruction is empty."))
    if task.is_outside or not llm.has_model(task.config):
        raise ValidationError(_("Only a model that taskagent runs can follow an instruction."))
    with changing(task.pk) as task:
        require_open(task)
        _instruct(task, by, conceal(task, text.strip()))
    return task


def pause(task: Task, by: Account) -> Task:
    """Pauses the task and its members. A call that is running finishes, and nothing else starts."""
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


def cancel(task: Task, by: Account) -> Task:
    """Ends the task. The worker that holds it then interrupts a running call, and journals what came of that."""
    if task.submitter_id != by.pk:
        require_operator(by)
    with changing(task.pk) as task:
        require_open(task)
        end(task, Task.Status.CANCELLED, say("Cancelled by {by}.", by=by), actor=by)
    return task


def retry(task: Task, by: Account) -> Task:
    """Lets a failed task go on from its last step. Nothing that succeeded is done again."""
    require_operator(by)
    require_agents_work(task)
    last = task.steps.filter(purpose="").with_actions().last()
    needs_rerun = task.driver == Task.Driver.SKILL and last and last.action.status != Action.Status.SUCCEEDED
    proposal = look_again(last) if last and needs_rerun else None
    judge_ahead(task, [proposal] if proposal else [])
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


def _instruct(task: LockedTask, by: Account, text: str) -> None:
    take_instruction(task, by, text)
    for step in task.open_steps().with_actions():
        is_unasked = step.action.status == Action.Status.APPROVED and not step.action.decided_at
        if is_unasked or step.is_queued or step.purpose == Step.Purpose.STUCK:
            withdraw(task, step, say("An instruction arrived."))
    resume(task)
    with_each_member(task, lambda member: _instruct(member, by, text))


def _pause(task: LockedTask, by: Account) -> None:
    if task.paused_by is None:
        task.paused_by = by
        record(task, Kind.PAUSED, say("{by} paused the task.", by=by), actor=by)
        _redraw_cards(task)
        resume(task)
        with_each_member(task, lambda member: _pause(member, by))


def _unpause(task: LockedTask, by: Account) -> None:
    if task.paused_by is not None:
        task.paused_by = None
        record(task, Kind.RESUMED, say("{by} resumed the task.", by=by), actor=by)
        _redraw_cards(task)
        resume(task)
        with_each_member(task, lambda member: _unpause(member, by))


def _redraw_cards(task: LockedTask) -> None:
    """The inbox's rows and cards say whether their task is paused."""
    for action in task.open_steps().pending().values_list("action", flat=True):
        live.push("inbox", action=action)
