from datetime import datetime
from typing import Annotated, Any, Literal, Self

from django.conf import settings
from django.db.models import Q
from django.urls import reverse
from ninja import Field, FilterLookup, FilterSchema, Schema
from pydantic import model_validator

from approvals.models import Action, Effect
from approvals.values import storable
from taskagent.api.paging import Id
from taskagent.tasks import outcomes
from taskagent.tasks.cleared_by import ClearedBy, cleared_by
from taskagent.tasks.models import Step
from taskagent.tools.errors import tells_of_lost_answer


class ClaimIn(Schema):
    claimant: str | None = Field(
        None, max_length=200, description="Random. With the same one, a claim can be repeated."
    )


class ActionIn(ClaimIn):
    key: str = Field(min_length=1, max_length=200, description="Your own name for this call, to make retries safe.")
    tool: str = Field(min_length=1, max_length=200)
    args: dict[str, Any]
    task: Id | None = None
    description: str | None = None
    annotations: dict[str, Any] | None = None
    input_schema: dict[str, Any] | None = Field(None, description="A JSON Schema. It gives operators typed fields.")
    reason: str | None = Field(None, max_length=4000)
    session: str | None = Field(
        None, max_length=200, description="The key of your open task, which is opened if need be."
    )
    cwd: str | None = Field(None, max_length=4096, description="The folder that a coding agent works in.")
    skill: str | None = Field(None, max_length=2000, description="If /skills/next gave this call: its `skill`.")
    resumes: bool = Field(False, description="Takes up the same call under an earlier key, if it is still unclaimed.")
    may_be_retry: bool = Field(False, description="Asks a person if the same write waits, runs or has just run.")
    claim: bool = Field(False, description="Also claims it, if it is approved. Run it only if the answer is `claimed`.")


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
    status: Literal["failed", "unknown", "cancelled"] | None = Field(
        None,
        description="If not `ok`: it did nothing, it may have taken effect, or you did not run it. "
        "By default, an `error` that tells of a time-out or a broken connection is unknown, and any other failed.",
    )

    @model_validator(mode="after")
    def _agrees(self) -> Self:
        if self.ok and self.status:
            raise ValueError("a status needs ok to be false")
        return self

    def outcome(self) -> outcomes.Outcome:
        error = "" if self.ok else storable(self.error) or "The caller gave no reason."
        if self.status == "cancelled":
            return outcomes.CalledOff(error)
        if self.status == "unknown" or (self.status is None and tells_of_lost_answer(error)):
            return outcomes.Lost(error)
        return outcomes.Answered(self.result, error)


class DestinationOut(Schema):
    kind: str
    name: str
    address: str


class ActionOut(Schema):
    id: int = Field(validation_alias="action_id")
    task: int = Field(validation_alias="task_id")
    status: Action.Status = Field(validation_alias="action.status")
    revision: int = Field(validation_alias="action.revision.number")
    tool: str = Field(validation_alias="action.tool")
    args: dict[str, Any] = Field(description="With placeholders for credentials, except to the caller that runs it.")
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
    destination: DestinationOut | None = Field(description="Where our own agent's call goes. For operators only.")
    url: str
    observed: bool = Field(validation_alias="is_observed", description="It was approved, whatever the rules say.")
    would: Effect = Field(validation_alias="action.revision.effect", description="What the rules say.")
    claimed: bool = Field(description="Whether this very request holds the claim.")
    cleared_by: ClearedBy | None = Field(description="If `claimed`: on whose word it runs.")

    @staticmethod
    def resolve_cleared_by(step: Step, context: dict[str, Any]) -> ClearedBy | None:
        return cleared_by(step) if ActionOut.resolve_claimed(step, context) else None

    @staticmethod
    def resolve_args(step: Step, context: dict[str, Any]) -> Any:
        revision = step.action.revision
        return revision.exact.args if step.caller_id == context["request"].auth.account_id else revision.args

    @staticmethod
    def resolve_claimed(step: Step, context: dict[str, Any]) -> bool:
        return getattr(context["request"], "holds_claim", False)

    @staticmethod
    def resolve_destination(step: Step, context: dict[str, Any]) -> Any:
        return step.action.revision.destination if context["request"].auth.account.is_operator else None

    @staticmethod
    def resolve_url(step: Step) -> str:
        return settings.PUBLIC_URL + reverse("card", args=[step.action_id])


class ActionFilter(FilterSchema):
    status: Annotated[Action.Status | None, FilterLookup("action__status")] = None
    task: Id | None = None
    key: str | None = Field(None, max_length=200, pattern=r"^[^\x00]*$", description="One of the caller's own.")
    observed: Annotated[bool | None, FilterLookup("is_observed")] = None
    would: Effect | None = Field(None, description="What the rules said of the call as it was presented.")

    def filter_key(self, key: str | None) -> Q:
        """Left to the view, which knows the caller."""
        return Q()

    def filter_would(self, effect: Effect | None) -> Q:
        return Q(action__revisions__number=1, action__revisions__effect=effect) if effect else Q()
