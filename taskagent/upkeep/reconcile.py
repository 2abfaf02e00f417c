"""Fits restored rows to the present: time has passed since the backup, and the data folder may be another."""

from datetime import datetime
from pathlib import Path

from django.conf import settings
from django.db.models import F
from django.db.models.functions import Coalesce, Now

from approvals.models import Action
from taskagent.tasks import outcomes
from taskagent.tasks.journal import changing
from taskagent.tasks.lifecycle import resume
from taskagent.tasks.models import Step, Task, Worker
from taskagent.tasks.settle import settle
from taskagent.tools.models import Connection

MAY_HAVE_RUN = (Action.Status.APPROVED, Action.Status.RUNNING)


def forget_workers() -> None:
    Worker.objects.all().delete()
    Task.objects.exclude(lease_until=None).update(lease_until=None, epoch=F("epoch") + 1)


def follow_workspace(old: Path) -> None:
    for connection in Connection.objects.filter(kind=Connection.Kind.SQL):
        if (path := Path(connection.options.get("path") or "")).is_relative_to(old):
            options = connection.options | {"path": str(settings.WORKSPACE / path.relative_to(old))}
            Connection.objects.filter(pk=connection.pk).update(options=options)


def doubt_unfinished_tasks() -> None:
    """They go on from where the backup left them, so each of their writes asks. No outside agent was turned back."""
    outside = (Task.Driver.OUTSIDE, Task.Driver.SINGLE)
    Task.objects.filter(ended_at=None).exclude(driver__in=outside).update(is_restored=True)


def doubt_started_actions(taken_at: datetime) -> int:
    """Each write that was free to run becomes unknown, for a person to settle. Returns how many."""
    cause = f"It may have run after the backup of {taken_at:%Y-%m-%d %H:%M} UTC, which has been restored."
    steps = Step.objects.filter(action__status__in=MAY_HAVE_RUN).with_actions()
    doubtful = [step for step in steps if not step.action.is_repeatable]
    for step in doubtful:
        _doubt(step, cause)
    return len(doubtful)


def _doubt(step: Step, cause: str) -> None:
    with changing(step.task_id) as task:
        # Not through the gate: a rule that denies the call now says nothing of whether it ran.
        action = Action.objects.filter(pk=step.action_id)
        action.update(status=Action.Status.RUNNING, started_at=Coalesce("started_at", Now()))
        settle(task, task.step(step.pk), outcomes.Lost(cause))
        resume(task)
