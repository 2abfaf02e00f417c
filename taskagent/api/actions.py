import asyncio
import time
from contextlib import suppress
from typing import Annotated, Any

from asgiref.sync import sync_to_async
from django.core.exceptions import PermissionDenied, ValidationError
from django.db import connection
from django.http import HttpResponse
from django.shortcuts import get_object_or_404
from ninja import Field, Query, Router

from approvals.analysis import Call
from approvals.errors import Conflict
from approvals.masking import placeholders_in
from approvals.models import Action
from taskagent import live
from taskagent.accounts.models import Token
from taskagent.accounts.people import require_operator
from taskagent.api.action_schemas import ActionFilter, ActionIn, ActionOut, ClaimIn, CorrectionIn, DecisionIn, OutcomeIn
from taskagent.api.auth import Request
from taskagent.api.limits import waiters
from taskagent.api.paging import Cursor, Page
from taskagent.api.task_schemas import TaskOut
from taskagent.api.tasks import visible_task
from taskagent.monitoring.context import found_task
from taskagent.tasks import outside
from taskagent.tasks.decide import decide
from taskagent.tasks.models import Step, Task
from taskagent.tasks.redo import redo
from taskagent.tasks.reopen import reopen
from taskagent.tasks.vault import reveal
from taskagent.tools.ask_person import ASK_PERSON

MAX_WAIT = 120
LOOK_AGAIN_SECONDS = 2  # in case a push is lost
NO_CLAIMANT = ClaimIn(claimant=None)

router = Router(tags=["actions"])


@router.post("/actions", response=ActionOut)
def present_action(request: Request, body: ActionIn) -> Step:
    try:
        step = _present(request.auth, body)
    except (Task.DoesNotExist, PermissionDenied, ValidationError):
        if body.task is not None:
            visible_task(request, body.task)  # only now, so that a sound call does not pay for it
        raise
    _reveal_result(step)  # a caller that presents a finished call again goes on with what it had reported
    return _claim_if_possible(request, step, body.claimant or "") if body.claim else step


@router.get("/actions", response=Page[ActionOut])
def list_actions(request: Request, cursor: Query[Cursor], wanted: Query[ActionFilter]) -> dict[str, Any]:
    steps = wanted.filter(Step.objects.visible_to(request.auth.account))
    if wanted.key is not None:
        steps = steps.keyed(request.auth.account.pk, wanted.key)
    return cursor.newest_first(steps.with_actions(), "action_id")


@router.get("/actions/{int:action_id}", response=ActionOut)
async def get_action(
    request: Request, response: HttpResponse, action_id: int, wait: Annotated[float, Field(ge=0)] = 0
) -> Step:
    """With `wait`, holds for that many seconds (120 at most) while the action is pending."""
    deadline = time.monotonic() + min(wait, MAX_WAIT)
    step = await _look(request, action_id)
    if wait and step.action.status == Action.Status.PENDING:
        with waiters.place() as has_room:
            if has_room:
                return await _wait_for_decision(request, step, deadline)
        response["Retry-After"] = str(LOOK_AGAIN_SECONDS)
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
def claim_action(request: Request, action_id: int, body: ClaimIn = NO_CLAIMANT) -> Step:
    """Succeeds for exactly one caller, who then runs the call with the `args` of the answer."""
    return _claim(request, _visible_step(request, action_id), body.claimant or "")


@router.post("/actions/{int:action_id}/outcome", response=ActionOut)
def report_outcome(request: Request, action_id: int, body: OutcomeIn) -> Step:
    return outside.report(_visible_step(request, action_id), request.auth.account, body.outcome())


@router.post("/actions/{int:action_id}/redo", response=TaskOut)
def redo_action(request: Request, action_id: int, body: CorrectionIn) -> Task:
    """Corrects a finished step, and answers with the task that goes on from it."""
    return redo(_visible_step(request, action_id), request.auth.account, args=body.args, comment=body.comment)


def _present(token: Token, body: ActionIn) -> Step:
    return outside.present_call(
        token.account,
        body.key,
        Call(body.tool, body.args, body.description or "", body.annotations or {}, cwd=body.cwd or ""),
        task=None if body.task is None else Task(pk=body.task),
        session=body.session or "",
        requester=token.requester,
        reason=body.reason or "",
        schema=body.input_schema,
        skill=body.skill or "",
        resumes=body.resumes,
        may_be_retry=body.may_be_retry,
        is_observed=token.observe_only,
    )


def _claim(request: Request, step: Step, claimant: str) -> Step:
    step = outside.claim(step, request.auth.account, claimant, is_observed=request.auth.observe_only)
    request.holds_claim = True
    return step


def _claim_if_possible(request: Request, step: Step, claimant: str) -> Step:
    """Otherwise the answer is the action as it stands, and `claimed` is false."""
    if step.action.status not in (Action.Status.APPROVED, Action.Status.RUNNING):
        return step
    try:
        return _claim(request, step, claimant)
    except Conflict:
        return _visible_step(request, step.action_id)


async def _wait_for_decision(request: Request, step: Step, deadline: float) -> Step:
    async with live.subscription(live.task_group(step.task_id)) as next_push:
        while (step := await _look(request, step.action_id)).action.status == Action.Status.PENDING:
            if (left := deadline - time.monotonic()) <= 0:
                break
            with suppress(TimeoutError):
                await asyncio.wait_for(next_push(), min(left, LOOK_AGAIN_SECONDS))
    return step


def _reveal_result(step: Step) -> None:
    """For this answer only. An outside agent runs its own tools, so a placeholder is of no use to it."""
    if placeholders_in(step.action.result):
        step.action.result = reveal(step.task, step.action.result)


def _visible_step(request: Request, action_id: int) -> Step:
    step = get_object_or_404(Step.objects.visible_to(request.auth.account).with_actions(), action__id=action_id)
    found_task(step.task_id)
    return step


@sync_to_async
def _look(request: Request, action_id: int) -> Step:
    step = _visible_step(request, action_id)
    if step.action.tool == ASK_PERSON.name and step.caller_id == request.auth.account_id:
        _reveal_result(step)
    if not connection.in_atomic_block:
        connection.close()  # or every waiting request would hold one of the pool's connections
    return step
