"""How a task goes on, and how it ends."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

from django.conf import settings
from django.utils import timezone
from django.utils.translation import gettext as _

from approvals import gate
from approvals.errors import Conflict
from approvals.masking import masked
from approvals.models import Action
from approvals.phrases import say, sentences, wording_of
from approvals.values import abridged, storable
from taskagent.accounts.models import Account
from taskagent.tasks.engine.drivers import driver_of
from taskagent.tasks.engine.journal import Kind, changing, record
from taskagent.tasks.engine.moves import End
from taskagent.tasks.engine.task_jobs import PURGE_VARIABLES
from taskagent.tasks.engine.undo.report import report_on, undone_task
from taskagent.tasks.engine.vault import secrets_of_call
from taskagent.tasks.models import LockedTask, Step, Task
from taskagent.tasks.working_memory import notes

MAX_JOURNALLED_RESULT = 20_000  # characters; the task has it whole
ENDINGS: dict[str, str] = {
    Task.Status.SUCCEEDED: say("The task succeeded."),
    Task.Status.FAILED: say("The task failed."),
    Task.Status.CANCELLED: say("The task was cancelled."),
}
SINGLE_ENDINGS: dict[str, str] = {
    Action.Status.SUCCEEDED: Task.Status.SUCCEEDED,
    Action.Status.FAILED: Task.Status.FAILED,
}


def require_open(task: Task) -> None:
    if task.has_ended:
        raise Conflict(_("The task has already ended."))


def require_agents_work(task: Task) -> None:
    if task.is_undo:
        raise Conflict(
            _("This task only undoes calls, so no agent works on it. Undo the call again, or undo the undo.")
        )


def resume(task: LockedTask) -> None:
    """Wakes the task, or updates the status of an outside one. Call it after whatever may have unblocked the task."""
    if task.has_ended:
        return
    if task.is_outside:
        _follow_outside_agent(task)
        return
    task.wake_at = timezone.now()
    if task.status == Task.Status.WAITING:
        task.status = Task.Status.QUEUED


def end(task: LockedTask, status: str, result: str, actor: Account | None = None, *, why: str = "") -> None:
    """`why` stands for a long result in the journal's summary."""
    unstarted = task.open_steps().filter(action__status__in=Action.UNSTARTED)
    for step in unstarted.exclude(purpose__in=Step.ABOUT_THE_PAST).with_actions():
        withdraw(task, step, say("The task ended."))
    driver_of(task).on_end(task, status, actor)
    if task.is_undo and (original := undone_task(task)):
        why, result = report_on(task, original, result)
    task.status, task.result, task.ended_at = status, storable(result), timezone.now()
    task.result_wording = wording_of(result)
    if not task.lease_until:  # with a lease it stays due, so a call in flight is accounted for if its worker dies
        task.wake_at = None
    task.paused_by = task.idle_at = None
    plan_purge(task)
    result = abridged(result, MAX_JOURNALLED_RESULT, MAX_JOURNALLED_RESULT)
    summary = result if task.is_inconclusive else sentences(ENDINGS[status], why or result)
    record(task, Kind.ENDED, summary, actor=actor, status=status, result=result, note=notes.release(task))


def end_inconclusively(task: LockedTask, why: str, actor: Account | None = None) -> None:
    """Ends an outside task whose agent never said how it went. It succeeds only if a person accepts it."""
    task.is_inconclusive = task.step_count > 0
    end(task, Task.Status.CANCELLED, why, actor)


def hear_from_agent(task: LockedTask) -> None:
    """As `resume`, after a request by the task's outside agent."""
    task.heard_at = timezone.now()
    resume(task)


def with_each_member(task: LockedTask, change: Callable[[LockedTask], object]) -> None:
    """Changes those children of the task that have not ended, each under its own lock."""
    if task.driver != Task.Driver.TEAM:
        return
    for pk in task.children.exclude(status__in=Task.ENDED).order_by("pk").values_list("pk", flat=True):
        with changing(pk) as member:
            if not member.has_ended:
                change(member)


@contextmanager
def reviving(task: Task) -> Iterator[LockedTask]:
    """As `changing`, for a change that may revive the task. A member's parent is locked first, to take it back."""
    if not task.is_member or task.parent_id is None:
        with changing(task.pk) as alone:
            yield alone
        return
    with changing(task.parent_id) as parent, changing(task.pk) as member:
        had_ended = member.has_ended
        yield member
        if had_ended and not member.has_ended:
            driver_of(member).on_revive(member, parent)


def plan_purge(task: LockedTask) -> None:
    if task.ended_at and not task.is_outside and task.variables.exists():
        PURGE_VARIABLES.set_due(task, task.ended_at + timedelta(days=settings.VARIABLE_DAYS))


def revive(task: LockedTask) -> None:
    """Lets an ended task go on from where it stopped."""
    if task.is_redone:
        raise Conflict(_("This task has been corrected. Go on in the task that continues it."))
    if task.has_ended:
        notes.note_of(task).save()
        task.status, task.result, task.accepted = Task.Status.QUEUED, "", None
        task.ended_at = task.result_wording = None
        PURGE_VARIABLES.finish(task)
        task.faults, task.trusted_through = 0, task.step_count


def take_instruction(task: LockedTask, by: Account, text: str) -> None:
    notes.add_instruction(task, f"{by}, after step {task.step_count}: {text}")
    task.move_version, task.trusted_through = task.move_version + 1, task.step_count
    task.needs_skill_choice = False
    record(task, Kind.INSTRUCTED, say("{by} instructed: {text}", by=by, text=text), actor=by, instruction=text)
    hand_over(task, say("A skill cannot follow an instruction."))


def hand_over(task: LockedTask, reason: str) -> None:
    if task.driver == Task.Driver.SKILL:
        task.driver = Task.Driver.MODEL
        record(
            task, Kind.HANDED_OVER, say("The model takes over from the skill. {reason}", reason=reason), reason=reason
        )


def withdraw(task: LockedTask, step: Step, cause: str) -> None:
    gate.withdraw(step.action, cause)
    record(task, Kind.WITHDRAWN, say("{tool} was withdrawn. {cause}", tool=step.action.tool, cause=cause), step=step)


def keep_alive(task: LockedTask) -> None:
    """Puts off the end of an outside agent's session, since the agent has been heard from."""
    if task.key:
        task.idle_at = timezone.now() + timedelta(minutes=settings.IDLE_MINUTES)


def _follow_outside_agent(task: LockedTask) -> None:
    keep_alive(task)
    steps = task.open_steps().values_list("number", "action__status")
    task.open_from = min((number for number, _status in steps), default=None)
    is_done = task.step_count and task.open_from is None
    if is_done and task.is_undo and isinstance(move := driver_of(task).next_move(task), End):
        end(task, move.status, move.result)
    elif is_done and task.driver == Task.Driver.SINGLE:
        action = task.steps.filter(purpose="").latest("id").action
        status = SINGLE_ENDINGS.get(action.status, Task.Status.CANCELLED)
        end(task, status, masked(action.error or action.comment, secrets_of_call(task, action.revision)))
    else:
        is_waiting = any(status == Action.Status.PENDING for _number, status in steps)
        task.status = Task.Status.WAITING if is_waiting else Task.Status.RUNNING
