from datetime import datetime
from typing import Annotated, Any, Literal
from zoneinfo import ZoneInfo

from django.utils import timezone
from ninja import Field, Router, Schema
from pydantic import BaseModel

from approvals.values import decoded, storable
from memory import choosing
from memory.plan import Plan, with_preferences
from memory.scope import Scope
from memory.skills import run
from taskagent.api.auth import Request
from taskagent.tasks.brief import MAX_CONSTRAINT, MAX_CONSTRAINTS, MAX_GOAL
from taskagent.tasks.reach import confined_to
from taskagent.tasks.skills.recognising import MAX_STEPS
from taskagent.tasks.task_types import type_name_of
from taskagent.tasks.working_memory.variables import as_text

router = Router(tags=["skills"])


class StepDone(BaseModel):
    tool: str
    args: dict[str, Any] = {}
    result: Any = None
    error: Any = Field(None, description="Null or empty if it succeeded.")
    rejected: bool = False

    def as_done(self) -> run.Done:
        error = as_text(storable(self.error)) if self.error else ""
        return run.Done(self.tool, storable(self.args), storable(decoded(self.result)), error, self.rejected)


class NextIn(BaseModel):
    goal: str = Field(max_length=MAX_GOAL)
    now: datetime | None = Field(None, description="What “today” means in the goal. By default, the requester's today.")
    constraints: list[Annotated[str, Field(max_length=MAX_CONSTRAINT)]] = Field([], max_length=MAX_CONSTRAINTS)
    steps: list[StepDone] = Field([], max_length=MAX_STEPS, description="Those done so far.")


class NextOut(Schema):
    status: Literal["call", "done", "abstain"]
    skill: str | None = Field(None, description="Pass it on with the call, to POST /actions.")
    tool: str | None = None
    args: dict[str, Any] | None = None
    why: str | None = None
    probation: str | None = Field(None, description="If set, why each write will ask a person at the gate.")
    result: str | None = None


@router.post("/skills/next", response=NextOut, exclude_unset=True)
def next_move(request: Request, body: NextIn) -> dict[str, Any]:
    """What a skill would do next. It runs and stores nothing, so send all the steps each time."""
    now = body.now or timezone.localtime(timezone=ZoneInfo(request.auth.requester.known_zone or "UTC"))
    constraints = [text for text in body.constraints if text.strip()]
    requester = confined_to(request.auth.account, request.auth.requester)
    plan = choosing.choose(choosing.Request(body.goal.strip(), constraints, now, confined_to=requester))
    if plan is None:
        return {"status": "abstain", "why": "No skill covers this goal."}
    move = plan.next_move([step.as_done() for step in body.steps], now)
    return {"skill": str(plan), **_answer(plan, move, request.auth.requester.pk)}


def _answer(plan: Plan, move: run.Call | run.Finished | run.Abstain, requester_id: int) -> dict[str, Any]:
    match move:
        case run.Call(tool=tool, why=why):
            args, _ = with_preferences(move, Scope(requester_id, type_name_of(plan)))
            return {"status": "call", "tool": tool, "args": args, "why": why, "probation": plan.probation or None}
        case run.Finished(result):
            return {"status": "done", "result": result}
        case run.Abstain(reason):
            return {"status": "abstain", "why": reason}
