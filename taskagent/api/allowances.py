"""Listing and revoking a task's allowances."""

from datetime import datetime

from ninja import Field, Router, Schema

from taskagent.accounts.permissions import require_operator
from taskagent.api.auth import Request
from taskagent.api.tasks import visible_task
from taskagent.tasks.engine.gate.allowances import allowances_of
from taskagent.tasks.models import Allowance
from taskagent.tasks.verbs.revoke import revoke

router = Router(tags=["tasks"])


class AllowanceOut(Schema):
    id: int
    action: int = Field(validation_alias="step.action_id", description="The one with whose approval it was given.")
    tool: str = Field(validation_alias="step.action.tool")
    by: str = Field(validation_alias="by.name")
    created_at: datetime = Field(validation_alias="step.action.decided_at")
    command_kind: str = Field(description="The commands that it covers. Empty if it covers only repeats of its action.")
    varying: list[str] = Field(description="The arguments that may differ in a repeat.")
    uses: int = Field(description="How many calls it has passed.")


class AllowancesOut(Schema):
    items: list[AllowanceOut]


@router.get("/tasks/{int:task_id}/allowances", response=AllowancesOut)
def list_allowances(request: Request, task_id: int) -> dict[str, list[Allowance]]:
    require_operator(request.auth.account)
    return {"items": list(allowances_of(visible_task(request, task_id)))}


@router.post("/tasks/{int:task_id}/allowances/{int:allowance_id}/revoke", response=AllowancesOut)
def revoke_allowance(request: Request, task_id: int, allowance_id: int) -> dict[str, list[Allowance]]:
    """Calls that it passed and that have not started ask again. Answers with the allowances that are left."""
    require_operator(request.auth.account)
    revoke(visible_task(request, task_id), allowance_id, request.auth.account)
    return list_allowances(request, task_id)
