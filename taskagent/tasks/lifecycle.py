"""How a locked task goes on, and how it ends."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

from django.conf import settings
from django.db.models import QuerySet
from django.utils import timezone
from django.utils.translation import gettext as _

from approvals import gate
from approvals.errors import Conflict
from approvals.masking import masked
from approvals.models import Action
from approvals.values import storable
from taskagent.accounts.models import Account
from taskagent.compiled import compiled
from taskagent.tasks.journal import Kind, changing, record
from taskagent.tasks.models import Step, Task
from taskagent.tasks.phrases import say, sentences, wording_of
from taskagent.tasks.teamwork import teamwork
from taskagent.tasks.vault import secrets_of_call
from taskagent.tasks.working_memory import notes


def require_open(task: Task) -> None:
    if task.has_ended:
        raise Conflict(_("The task has already ended."))


def resume(task: Task) -> None:
    """Called by whatever may have unblocked the task."""
    if task.has_ended:
        return
    if task.is_outside:
        _follow_outside_agent(task)
        return
    task.wake_at = timezone.now()
    if task.status == Task.Status.WAITING:
        task.status = Task.Status.QUEUED


def end(task: Task, status: str, result: str, actor: Account | None = None) -> None:
    unstarted = task.steps.filter(is_open=True, action__status__in=Action.UNSTARTED)
    for step in unstarted.exclude(purpose__in=Step.ABOUT_THE_PAST).with_actions():
        withdraw(task, step, say("The task ended."))
    if task.driver == Task.Driver.TEAM:
        cause = _TEAM_ENDINGS[status]
        with_each_member(task, lambda member: end(member, Task.Status.CANCELLED, cause, actor))
        teamwork().disband(task)
    if task.is_member:
        task.report_at = timezone.now()  # it cannot lock its parent from here, so a job takes the news there
    task.status, task.result, task.ended_at = status, storable(result), timezone.now()
    task.result_wording = wording_of(result)
    if not task.lease_until:  # with a lease it stays due, so a call in flight is accounted for if its worker dies
        task.wake_at = None
    task.paused_by = task.idle_at = None
    plan_purge(task)
    summary = sentences(_ENDINGS[status], result)
    record(task, Kind.ENDED, summary, actor=actor, status=status, result=result, note=notes.release(task))


def with_each_member(task: Task, change: Callable[[Task], object]) -> None:
    """Changes those children of a locked task that have not ended, each under its own lock."""
    if task.driver != Task.Driver.TEAM:
        return
    for pk in task.children.exclude(status__in=Task.ENDED).order_by("pk").values_list("pk", flat=True):
        with changing(pk) as member:
            if not member.has_ended:
                change(member)


@contextmanager
def reviving(task: Task) -> Iterator[Task]:
    """As `changing`, for a change that may revive the task. A member's parent is locked first, and takes it back."""
    if not task.is_member or task.parent_id is None:
        with changing(task.pk) as alone:
            yield alone
        return
    with changing(task.parent_id) as parent, changing(task.pk) as member:
        had_ended = member.has_ended
        yield member
        if had_ended and not member.has_ended:
            teamwork().rejoin(parent, member)


def plan_purge(task: Task) -> None:
    if task.ended_at and task.variables.exists():
        task.purge_at = task.ended_at + timedelta(days=settings.VARIABLE_DAYS)


def revive(task: Task) -> None:
    """Lets an ended task go on from where it stopped."""
    if task.is_redone:
        raise Conflict(_("This task has been corrected. Go on in the task that continues it."))
    if task.has_ended:
        notes.note_of(task).save()
        task.status, task.result, task.accepted = Task.Status.QUEUED, "", None
        task.ended_at = task.purge_at = task.result_wording = None
        task.faults, task.trusted_through = 0, task.step_count


def take_instruction(task: Task, by: Account, text: str) -> None:
    notes.add_instruction(task, f"{by}, after step {task.step_count}: {text}")
    task.nudges, task.trusted_through = task.nudges + 1, task.step_count
    task.awaits_aid = False
    record(task, Kind.INSTRUCTED, say("{by} instructed: {text}", by=by, text=text), actor=by, instruction=text)
    hand_over(task, say("A skill cannot follow an instruction."))


def hand_over(task: Task, reason: str) -> None:
    if task.driver == Task.Driver.SKILL:
        task.driver = Task.Driver.MODEL
        record(
            task, Kind.HANDED_OVER, say("The model takes over from the skill. {reason}", reason=reason), reason=reason
        )


def withdraw(task: Task, step: Step, cause: str) -> None:
    gate.withdraw(step.action, cause)
    step.keep_wordings(cause)
    close(step)
    record(task, Kind.WITHDRAWN, say("{tool} was withdrawn. {cause}", tool=step.action.tool, cause=cause), step=step)


def close(step: Step) -> None:
    step.is_open = False
    step.save(update_fields=["is_open"])


def keep_alive(task: Task) -> None:
    """An outside agent has been heard from."""
    if task.key:
        task.idle_at = timezone.now() + timedelta(minutes=settings.IDLE_MINUTES)


def _follow_outside_agent(task: Task) -> None:
    keep_alive(task)
    if task.driver == Task.Driver.SINGLE and task.step_count and not _open_step(task.pk):
        action = task.steps.filter(purpose="").latest("id").action
        status = _SINGLE_ENDINGS.get(action.status, Task.Status.CANCELLED)
        end(task, status, masked(action.error or action.comment, secrets_of_call(task, action.revision)))
    else:
        task.status = Task.Status.WAITING if _pending_step(task.pk) else Task.Status.RUNNING


@compiled
def _open_step(task_id: int) -> QuerySet[Step]:
    return Step.objects.filter(task=task_id, is_open=True).order_by().only("id")[:1]


@compiled
def _pending_step(task_id: int) -> QuerySet[Step]:
    return Step.objects.filter(task=task_id).pending().order_by().only("id")[:1]


_ENDINGS: dict[str, str] = {
    Task.Status.SUCCEEDED: say("The task succeeded."),
    Task.Status.FAILED: say("The task failed."),
    Task.Status.CANCELLED: say("The task was cancelled."),
}
_TEAM_ENDINGS: dict[str, str] = {
    Task.Status.SUCCEEDED: say("The team’s task succeeded."),
    Task.Status.FAILED: say("The team’s task failed."),
    Task.Status.CANCELLED: say("The team’s task was cancelled."),
}
_SINGLE_ENDINGS: dict[str, str] = {
    Action.Status.SUCCEEDED: Task.Status.SUCCEEDED,
    Action.Status.FAILED: Task.Status.FAILED,
}
