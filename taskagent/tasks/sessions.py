"""An outside agent's task that it knows by a key of its own, and that ends by itself once the agent falls silent."""

from typing import Any

from django.conf import settings
from django.db import IntegrityError, transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from approvals.models import Action
from approvals.values import require_storable
from taskagent.accounts.models import Account
from taskagent.compiled import compiled
from taskagent.tasks.brief import fill_in
from taskagent.tasks.journal import Kind, changing, record
from taskagent.tasks.lifecycle import end, resume
from taskagent.tasks.models import Task
from taskagent.tasks.phrases import say
from taskagent.tasks.submit import submit
from taskagent.tasks.vault import conceal


def open_session(by: Account, key: str, goal: str | None = None, **options: Any) -> Task:
    """The caller's open task of that key, or else a new one. `options` are as for `submit`."""
    require_storable(key, "key")
    with transaction.atomic():
        if found := _open(by.pk, key):
            return found[0] if goal is None else _rejoin(found[0], by, goal)
        try:
            with transaction.atomic():
                goal = Task.NO_GOAL.format(key=key) if goal is None else goal
                return submit(by, goal, driver=Task.Driver.OUTSIDE, key=key, **options)
        except IntegrityError:  # a parallel call opened it first
            return _open(by.pk, key)[0]


def end_if_idle(task_id: int) -> None:
    """It counts as having succeeded, so that a person can still accept it or refuse it."""
    with changing(task_id) as task:
        if task.idle_at is None or task.idle_at > timezone.now():
            return
        is_approved = Q(action__status=Action.Status.APPROVED, action__decided_at__isnull=False)  # by people
        is_awaited = is_approved | Q(action__status__in=[Action.Status.PENDING, Action.Status.RUNNING])
        if task.steps.filter(is_awaited, is_open=True, purpose="").exists():
            resume(task)
        else:
            status = Task.Status.SUCCEEDED if task.step_count else Task.Status.CANCELLED
            end(task, status, say("The session ended after {minutes} idle minutes.", minutes=settings.IDLE_MINUTES))


@compiled
def _open(by: int, key: str) -> QuerySet[Task]:
    return Task.objects.filter(submitter=by, key=key, ended_at=None).exclude(key="").select_for_update(no_key=True)


def _rejoin(session: Task, by: Account, goal: str) -> Task:
    """A session that a call opened takes the first goal that it is told."""
    with changing(session.pk) as task:
        if not task.has_goal:
            checked = Task(requester=task.requester)
            fill_in(checked, goal)
            task.goal = conceal(task, checked.goal)
            record(task, Kind.SUBMITTED, say("{by} asked: {goal}", by=by, goal=task.goal), actor=by, goal=task.goal)
        resume(task)
    return task
