"""An action that nobody decides escalates, and then expires. One that an outside agent never reports on is lost."""

from django.db.models import Q, QuerySet
from django.utils import timezone

from approvals import gate
from approvals.models import Action
from taskagent.tasks import outcomes
from taskagent.tasks.journal import Kind, audit_step, changing, describe, record
from taskagent.tasks.lifecycle import close, end, resume
from taskagent.tasks.models import Step, Task


def overdue_actions() -> QuerySet[Action]:
    now = timezone.now()
    is_late = Q(status__in=[Action.Status.PENDING, Action.Status.RUNNING], expires_at__lte=now)
    is_unclaimed = Q(status=Action.Status.APPROVED, expires_at__lte=now, step__caller__isnull=False)
    return Action.objects.filter(is_late | is_unclaimed | Q(escalates_at__lte=now))


def meet_deadline(action_id: int) -> None:
    with changing(Step.objects.get(action=action_id).task_id) as task:
        if not overdue_actions().filter(pk=action_id).exists():  # an answer was first
            return
        step = task.steps.with_actions().get(action=action_id)
        if step.action.status == Action.Status.RUNNING:
            outcomes.settle(task, step, outcomes.Lost("The agent that claimed it never reported an outcome."))
            resume(task)
        elif step.action.expires_at and step.action.expires_at <= timezone.now():
            _expire(task, step)
        else:
            _escalate(task, step)


def _expire(task: Task, step: Step) -> None:
    gate.expire(step.action)
    close(step)
    record(task, Kind.EXPIRED, f"{describe(step.action)} expired. {step.action.comment}", step=step)
    if step.purpose and not task.has_ended:
        end(task, Task.Status.FAILED, f"Nobody answered in time: {step.action.revision.args['question']}")
    resume(task)
    audit_step(None, Kind.EXPIRED, step)


def _escalate(task: Task, step: Step) -> None:
    gate.escalate(step.action)
    group = str(step.action.revision.escalate_to)
    record(task, Kind.ESCALATED, f"{step.action.tool} was escalated to {group}.", step=step, group=group)
    audit_step(None, Kind.ESCALATED, step, group=group)
