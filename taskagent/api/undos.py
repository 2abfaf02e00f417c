"""Undoing an action over HTTP."""

from typing import Any

from django.utils.translation import gettext as _
from ninja import Field, Query, Router, Schema

from approvals.errors import Conflict
from approvals.phrases import for_reader
from taskagent.accounts.permissions import require_operator
from taskagent.api.actions import ActionOut, visible_step
from taskagent.api.auth import Request
from taskagent.tasks.engine.undo.records import EXPIRED, items_of
from taskagent.tasks.engine.undo.state import plan_of, restores
from taskagent.tasks.models import Step
from taskagent.tasks.verbs.outside_undos import approved_undos
from taskagent.tasks.verbs.undo import undo
from taskagent.tools.undo.record import Fate

router = Router(tags=["actions"])


class UndoIn(Schema):
    reason: str | None = Field(None, description="Why, for those who decide the undo.")


class CellOut(Schema):
    column: str
    now: Any
    after: Any


class ItemOut(Schema):
    id: str = Field(description="To overwrite a conflict, put this in the undo's `overwrite`.")
    fate: Fate
    group: str = Field(description="A row's table.")
    label: str = Field(description="A row's key, or a file's path.")
    verb: str
    cells: list[CellOut]
    diff: str
    why: str


class ItemsOut(Schema):
    counts: dict[str, dict[Fate, int]] = Field(description="Of all the items, by group.")
    items: list[ItemOut] = Field(description="The first of each fate.")


class UndoFilter(Schema):
    runner: list[str] = Field([], description="The `undo_runner` of the first calls. By default, those that had none.")


class UndosOut(Schema):
    items: list[ActionOut] = Field(description="The next to run. Ask again when they are done.")


NO_REASON = UndoIn(reason=None)


@router.post("/actions/{int:action_id}/undo", response=ActionOut)
def undo_action(request: Request, action_id: int, body: UndoIn = NO_REASON) -> Step:
    """Answers with a new, pending action that reverses this one. If there can be none, a 409 says why."""
    require_operator(request.auth.account)
    return undo(visible_step(request, action_id), request.auth.account, reason=body.reason or "")


@router.get("/actions/{int:action_id}/items", response=ItemsOut)
def list_items(request: Request, action_id: int) -> dict[str, Any]:
    """The rows, files or commits that an undo would restore or leave, or did."""
    step = visible_step(request, action_id)
    if not restores(step.action):
        raise Conflict(_("Only an undo that has been inspected, and restores from a record, has items."))
    if (items := items_of(step)) is None:
        raise Conflict(for_reader(EXPIRED))
    listed = [
        vars(one) | {"cells": [dict(zip(CellOut.model_fields, cell, strict=True)) for cell in one.cells]}
        for one in items
    ]
    return {"counts": plan_of(step.action)["counts"], "items": listed}


@router.get("/undos", response=UndosOut)
def list_undos(request: Request, wanted: Query[UndoFilter]) -> dict[str, Any]:
    """The approved undos that wait for you to run them. Claim each and report its outcome, as for any action."""
    return {"items": approved_undos(request.auth.account, wanted.runner or [""])}
