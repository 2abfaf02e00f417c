"""Undoing a whole task."""

from typing import Any

from ninja import Field, Router, Schema

from taskagent.accounts.permissions import require_operator
from taskagent.api.auth import Request
from taskagent.api.tasks import TaskOut, visible_task
from taskagent.tasks.engine.undo.changes import Changes, why_not_as_a_whole
from taskagent.tasks.models import Task
from taskagent.tasks.verbs.undo_task import MAX_UNDOS, undo_task

router = Router(tags=["tasks"])


class UndoTaskIn(Schema):
    reason: str | None = Field(None, description="What was wrong. Later tasks learn from it.")
    actions: list[int] | None = Field(None, description=f"Those to undo. By default, the newest {MAX_UNDOS}.")
    seen: str | None = Field(None, description="The `stamp` that you read. If it has changed since, it is a 409.")

    model_config = {"extra": "forbid"}


class ChangeOut(Schema):
    action: int = Field(validation_alias="action.pk")
    task: int = Field(validation_alias="step.task_id")
    step: int = Field(validation_alias="step.number")
    tool: str = Field(validation_alias="action.tool")
    why_not: str = Field(description="Why no undo of it can be asked for now, or empty.")
    gaps: str = Field(description="What would stay after its undo, or empty.")


class ChangesOut(Schema):
    why_not: str = Field(description="Why the task cannot be undone now, whatever it has changed, or empty.")
    stamp: str
    reversible: list[ChangeOut]
    staying: list[ChangeOut]
    reversed: list[ChangeOut]


EVERYTHING = UndoTaskIn(reason=None, actions=None, seen=None)


@router.get("/tasks/{int:task_id}/undo", response=ChangesOut)
def get_changes(request: Request, task_id: int) -> dict[str, Any]:
    """What undoing the task would reverse, what would stay, and what has been reversed. Each list is newest first."""
    require_operator(request.auth.account)
    changes = Changes(task := visible_task(request, task_id))
    lists = {"reversible": changes.reversible, "staying": changes.staying, "reversed": changes.reversed}
    return {"why_not": why_not_as_a_whole(task), "stamp": changes.stamp, **lists}


@router.post("/tasks/{int:task_id}/undo", response=TaskOut)
def undo_whole_task(request: Request, task_id: int, body: UndoTaskIn = EVERYTHING) -> Task:
    """Answers with a new task, whose undos ask one at a time. If there can be none, a 409 says why."""
    require_operator(by := request.auth.account)
    return undo_task(visible_task(request, task_id), by, reason=body.reason or "", actions=body.actions, seen=body.seen)
