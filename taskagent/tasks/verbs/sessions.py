"""A session is an outside agent's task that it finds by a key of its own. It ends once the agent falls silent."""

from collections.abc import Mapping
from typing import Any

from django.conf import settings
from django.db import IntegrityError, transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from approvals.models import Action
from approvals.phrases import say
from approvals.values import require_storable
from taskagent.accounts.models import Account
from taskagent.tasks.engine.journal import Kind, changing, record
from taskagent.tasks.engine.lifecycle import end_inconclusively, hear_from_agent, resume
from taskagent.tasks.engine.vault import conceal
from taskagent.tasks.models import Task
from taskagent.tasks.verbs.brief import fill_in
from taskagent.tasks.verbs.submit import submit


def open_session(by: Account, key: str, goal: str | None = None, **options: Any) -> Task:
    """The caller's open task of that key, or else a new one. `options` are as for `submit`."""
    require_storable(key, "key")
    with transaction.atomic():
        if found := _open(by.pk, key):
            return found[0] if goal is None else _rejoin(found[0], by, goal, options)
        try:
            with transaction.atomic():
                goal = Task.NO_GOAL.format(key=key) if goal is None else goal
                return submit(by, goal, driver=Task.Driver.OUTSIDE, key=key, **options)
        except IntegrityError:  # a parallel call opened it first
            return _open(by.pk, key)[0]


def end_if_idle(task_id: int) -> None:
    """Ends a silent session. Its agent may have finished or crashed, so a person says which."""
    with changing(task_id) as task:
        if task.idle_at is None or task.idle_at > timezone.now():
            return
        is_approved = Q(action__status=Action.Status.APPROVED, action__decided_at__isnull=False)  # by people
        is_awaited = is_approved | Q(action__status__in=[Action.Status.PENDING, Action.Status.RUNNING])
        if task.open_steps().filter(is_awaited, purpose="").exists():
            resume(task)
        else:
            why = say("The session ended after {minutes} idle minutes.", minutes=settings.IDLE_MINUTES)
            end_inconclusively(task, why)


def _open(by: int, key: str) -> QuerySet[Task]:
    return Task.objects.filter(submitter=by, key=key, ended_at=None).exclude(key="").select_for_update(no_key=True)


def _rejoin(session: Task, by: Account, goal: str, options: Mapping[str, Any]) -> Task:
    """Marks the session as alive, and gives it this goal, with its "today", if it has none yet."""
    with changing(session.pk) as task:
        if not task.has_goal:
            checked = Task(requester=task.requester)
            fill_in(checked, goal)
            task.goal = conceal(task, checked.goal)
            if options.get("asked_at"):
                task.asked_at, task.zone = options["asked_at"], options.get("zone") or task.zone
            record(task, Kind.SUBMITTED, say("{by} asked: {goal}", by=by, goal=task.goal), actor=by, goal=task.goal)
        hear_from_agent(task)
    return task
