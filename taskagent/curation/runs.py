"""Runs that were finished elsewhere."""

import json
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Annotated, Any

from django.core.exceptions import ValidationError
from django.utils import timezone
from django.utils.translation import gettext as _
from pydantic import BaseModel, Field, StringConstraints

from approvals.analysis import Call
from approvals.models import Override
from approvals.overrides import examine
from approvals.values import decoded, require_storable, storable
from memory import recording
from memory.keys import digest
from memory.models import Run
from taskagent.accounts.models import Account
from taskagent.accounts.people import require_admin
from taskagent.tasks.brief import MAX_CONSTRAINT, MAX_CONSTRAINTS, MAX_GOAL, MAX_TYPE_NAME
from taskagent.tasks.learning.records import MAX_SIZE, MAX_STEPS, as_record
from taskagent.tasks.working_memory.variables import as_text

Trimmed = Annotated[str, StringConstraints(strip_whitespace=True)]


class ReportedStep(BaseModel):
    tool: Trimmed = Field(min_length=1, max_length=200)
    args: dict[str, Any]
    result: Any = None
    error: Any = Field(None, description="Text or any other JSON. Null, false and empty mean that it succeeded.")
    read_only: bool | None = Field(None, description="If absent, the call is classified as at the gate.")


class ReportedRun(BaseModel):
    goal: Trimmed = Field(min_length=1, max_length=MAX_GOAL)
    accepted: bool
    steps: list[ReportedStep] = Field(max_length=MAX_STEPS)
    now: datetime | None = Field(None, description="What “today” means in the goal.")
    answer: str | None = None
    task: str | int | None = Field(None, description="Your own id for the task. Its runs count once.")
    task_type: Annotated[Trimmed, Field(max_length=MAX_TYPE_NAME)] | None = None
    constraints: list[Annotated[Trimmed, Field(max_length=MAX_CONSTRAINT)]] = Field([], max_length=MAX_CONSTRAINTS)


def add_run(reported: ReportedRun, by: Account) -> Run:
    require_admin(by)
    run = checked(reported, list(Override.objects.all()))
    recording.record([run])
    return Run.objects.defer("content").get(key=run.key)


def checked(reported: ReportedRun, overrides: Sequence[Override]) -> Run:
    """As it would be stored. With no `now`, it is taken to be of today, in the active time zone."""
    for name in ("goal", "constraints", "task_type"):
        require_storable(getattr(reported, name), name)
    steps = [_step(step, f"steps.{place}", overrides) for place, step in enumerate(reported.steps)]
    now = reported.now or timezone.localtime()
    run = as_record(
        reported.goal,
        steps,
        now=now if timezone.is_aware(now) else now.replace(tzinfo=UTC),
        answer=reported.answer or "",
        constraints=[text for text in reported.constraints if text],
        task_key=_task_key(reported, now),
        task_type=" ".join((reported.task_type or "").split()),
        accepted=reported.accepted,
    )
    if run.obstacle == Run.Obstacle.TOO_LARGE:
        words = _("A run can have at most %(limit)d million characters as JSON.")
        raise ValidationError(words % {"limit": MAX_SIZE // 10**6}, code="too_large")
    run.key = _key(run, reported)
    return run


def _step(step: ReportedStep, place: str, overrides: Sequence[Override]) -> dict[str, Any]:
    require_storable(step.tool, f"{place}.tool")
    require_storable(step.args, f"{place}.args")
    read_only = step.read_only
    if read_only is None:
        read_only = examine(Call(step.tool, step.args), overrides=overrides)[1].read_only
    error = as_text(storable(step.error)) if step.error else ""
    result = decoded(step.result)
    return {"tool": step.tool, "args": step.args, "result": result, "error": error, "read_only": read_only}


def _task_key(reported: ReportedRun, now: datetime) -> str:
    if reported.task not in (None, ""):
        return digest("imported", str(reported.task))
    return digest("imported", reported.goal.casefold().split(), now.date().isoformat())


def _key(run: Run, reported: ReportedRun) -> str:
    """Of what is stored, so that it gives no secret away. It leaves out the verdict, which can then be changed."""
    content = json.loads(run.content) | {"now": reported.now and reported.now.isoformat()}
    return digest(run.goal, str(reported.task or ""), content)
