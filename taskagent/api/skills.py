"""Skills for outside agents: asking for the next move, and recording runs to learn from."""

from datetime import datetime
from typing import Annotated, Any, Literal
from zoneinfo import ZoneInfo

from django.utils import timezone
from ninja import Field, Router, Schema
from pydantic import BaseModel

from approvals.phrases import from_wording
from approvals.values import decoded, storable
from memory.entries.scope import Scope
from memory.library import choosing
from memory.library.plan import Plan, with_preferences
from memory.models import Run
from memory.skills import run
from taskagent.api.auth import Request
from taskagent.curation.runs import ReportedRun, add_run
from taskagent.tasks.engine.rights import confined_to
from taskagent.tasks.engine.skills.pinning import type_name_of
from taskagent.tasks.engine.skills.recognising import MAX_STEPS
from taskagent.tasks.verbs.brief import MAX_CONSTRAINT, MAX_CONSTRAINTS, MAX_GOAL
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


class RunOut(Schema):
    id: int
    accepted: bool
    not_compiled: str = Field(validation_alias="get_obstacle_display", description="Why not, or else empty.")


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
    if isinstance(move, run.Call):
        move, _ = with_preferences(move, Scope(request.auth.requester.pk, type_name_of(plan)), body.goal)
    return {"skill": str(plan), **_answer(plan, move)}


@router.post("/runs", response=RunOut)
def record_run(request: Request, body: ReportedRun) -> Run:
    """Records a run that was finished elsewhere. Skills are compiled from it soon after, or at `POST /learn`."""
    with timezone.override(request.auth.requester.known_zone or None):
        return add_run(body, request.auth.account)


def _answer(plan: Plan, move: run.Call | run.Finished | run.Abstain) -> dict[str, Any]:
    match move:
        case run.Call(tool=tool, args=args, why=why):
            return {
                "status": "call",
                "tool": tool,
                "args": args,
                "why": why,
                "probation": from_wording(plan.probation) or None,
            }
        case run.Finished(result):
            return {"status": "done", "result": result}
        case run.Abstain(reason):
            return {"status": "abstain", "why": reason}
