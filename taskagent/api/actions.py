import asyncio
import time
from contextlib import suppress
from datetime import datetime
from typing import Annotated, Any, Literal

from asgiref.sync import sync_to_async
from django.db import connection
from django.shortcuts import get_object_or_404
from ninja import Field, Query, Router, Schema

from approvals.analysis import Call
from approvals.models import Action
from taskagent import live
from taskagent.accounts.people import require_operator
from taskagent.api.auth import Request
from taskagent.api.paging import Cursor, Id, Page
from taskagent.api.tasks import TaskOut, visible_task
from taskagent.tasks import outside
from taskagent.tasks.decide import decide
from taskagent.tasks.models import Step, Task
from taskagent.tasks.outcomes import Answered
from taskagent.tasks.redo import redo
from taskagent.tasks.reopen import reopen

MAX_WAIT = 120
LOOK_AGAIN_SECONDS = 2  # in case a push is lost

router = Router(tags=["actions"])


class ActionIn(Schema):
    key: str = Field(min_length=1, max_length=200, description="Your own name for this call, to make retries safe.")
    tool: str = Field(min_length=1, max_length=200)
    args: dict[str, Any]
    task: Id | None = None
    description: str | None = None
    annotations: dict[str, Any] | None = None
    input_schema: dict[str, Any] | None = Field(None, description="A JSON Schema. It gives operators typed fields.")
    reason: str | None = Field(None, max_length=4000)


class DecisionIn(Schema):
    decision: Literal["approve", "reject"]
    revision: int
    args: dict[str, Any] | None = Field(None, description="The whole edited call.")
    comment: str | None = None
    answer: str | None = Field(None, description="For a question: an option's label, or your own words.")
    allow_varying: list[str] | None = Field(
        None, description="Also allows the same call for the rest of the task. The arguments named here may differ."
    )


class CorrectionIn(Schema):
    args: dict[str, Any] | None = None
    comment: str = ""


class OutcomeIn(Schema):
    ok: bool
    result: Any = None
    error: str | None = None


class ActionOut(Schema):
    id: int = Field(validation_alias="action_id")
    task: int = Field(validation_alias="task_id")
    status: Action.Status = Field(validation_alias="action.status")
    revision: int = Field(validation_alias="action.revision.number")
    tool: str = Field(validation_alias="action.tool")
    args: dict[str, Any] = Field(validation_alias="action.revision.args")
    facts: dict[str, Any] = Field(validation_alias="action.revision.facts")
    rule: str = Field(validation_alias="action.revision.rule_name")
    why: str = Field(validation_alias="action.revision.why")
    risk: str = Field(validation_alias="action.revision.risk")
    quorum: int = Field(validation_alias="action.revision.quorum")
    expires_at: datetime | None = Field(validation_alias="action.expires_at")
    reason: str = Field(validation_alias="action.reason")
    comment: str = Field(validation_alias="action.comment")
    result: Any = Field(validation_alias="action.result")
    error: str = Field(validation_alias="action.error")
    created_at: datetime = Field(validation_alias="action.created_at")


@router.post("/actions", response=ActionOut)
def present_action(request: Request, body: ActionIn) -> Step:
    call = Call(body.tool, body.args, body.description or "", body.annotations or {})
    task = None if body.task is None else visible_task(request, body.task)
    return outside.present_call(
        request.auth.account,
        body.key,
        call,
        task=task,
        requester=request.auth.requester,
        reason=body.reason or "",
        schema=body.input_schema,
    )


@router.get("/actions", response=Page[ActionOut])
def list_actions(
    request: Request, cursor: Query[Cursor], status: Action.Status | None = None, task: Id | None = None
) -> dict[str, Any]:
    filters = {name: value for name, value in (("action__status", status), ("task", task)) if value is not None}
    steps = Step.objects.visible_to(request.auth.account).filter(**filters)
    return cursor.newest_first(steps.with_actions(), "action_id")


@router.get("/actions/{int:action_id}", response=ActionOut)
async def get_action(request: Request, action_id: int, wait: Annotated[float, Field(ge=0)] = 0) -> Step:
    """With `wait`, holds for that many seconds (120 at most) while the action is pending."""
    deadline = time.monotonic() + min(wait, MAX_WAIT)
    step = await _look(request, action_id)
    if wait and step.action.status == Action.Status.PENDING:
        async with live.subscription(live.task_group(step.task_id)) as next_push:
            while (step := await _look(request, action_id)).action.status == Action.Status.PENDING:
                if (left := deadline - time.monotonic()) <= 0:
                    break
                with suppress(TimeoutError):
                    await asyncio.wait_for(next_push(), min(left, LOOK_AGAIN_SECONDS))
    return step


@router.post("/actions/{int:action_id}/decision", response=ActionOut)
def decide_action(request: Request, action_id: int, body: DecisionIn) -> Step:
    require_operator(request.auth.account)
    return decide(
        _visible_step(request, action_id),
        request.auth.account,
        approve=body.decision == "approve",
        revision=body.revision,
        args=body.args,
        comment=body.comment or "",
        answer=body.answer or "",
        allow_varying=body.allow_varying,
    )


@router.post("/actions/{int:action_id}/reopen", response=ActionOut)
def reopen_action(request: Request, action_id: int) -> Step:
    """Asks a rejected or expired call again, and answers with the new action."""
    return reopen(_visible_step(request, action_id), request.auth.account)


@router.post("/actions/{int:action_id}/claim", response=ActionOut)
def claim_action(request: Request, action_id: int) -> Step:
    """Succeeds for exactly one caller, who then runs the call with the `args` of the answer."""
    return outside.claim(_visible_step(request, action_id), request.auth.account)


@router.post("/actions/{int:action_id}/outcome", response=ActionOut)
def report_outcome(request: Request, action_id: int, body: OutcomeIn) -> Step:
    answer = Answered(body.result, "" if body.ok else body.error or "The caller gave no reason.")
    return outside.report(_visible_step(request, action_id), request.auth.account, answer)


@router.post("/actions/{int:action_id}/redo", response=TaskOut)
def redo_action(request: Request, action_id: int, body: CorrectionIn) -> Task:
    """Corrects a finished step, and answers with the task that goes on from it."""
    return redo(_visible_step(request, action_id), request.auth.account, args=body.args, comment=body.comment)


def _visible_step(request: Request, action_id: int) -> Step:
    return get_object_or_404(Step.objects.visible_to(request.auth.account).with_actions(), action__id=action_id)


@sync_to_async
def _look(request: Request, action_id: int) -> Step:
    step = _visible_step(request, action_id)
    if not connection.in_atomic_block:
        connection.close()  # or every waiting request would hold one of the pool's connections
    return step
