"""The gate over HTTP: an outside agent presents, claims and reports a call, and an operator decides it."""

from collections.abc import Sequence
from datetime import datetime
from operator import not_
from typing import Annotated, Any, Literal, Self

from django.conf import settings
from django.db.models import Q, prefetch_related_objects
from django.http import HttpResponse
from django.shortcuts import get_object_or_404
from django.urls import reverse
from ninja import Field, FilterLookup, FilterSchema, Query, Router, Schema
from pydantic import model_validator

from approvals.analysis import Call
from approvals.concerns.concern import Concern, ConcernKind
from approvals.concerns.quoting import explained
from approvals.errors import Conflict
from approvals.inverse import Inverse, UndoOffer
from approvals.masking import placeholders_in
from approvals.models import Action, Effect
from approvals.models.inverse import MAX_LEAVES
from approvals.scrutiny import Scrutiny
from approvals.sources.source import Origin, Source
from approvals.undoability import Extent
from approvals.values import storable
from taskagent.accounts.models import Token
from taskagent.accounts.permissions import require_operator
from taskagent.api.auth import Request
from taskagent.api.hook_version import require_current_hook
from taskagent.api.long_polls import Wait, hold
from taskagent.api.paging import NO_NUL, Cursor, Id, Page
from taskagent.api.tasks import TaskOut
from taskagent.log_context import found_task
from taskagent.tasks.engine import outcomes
from taskagent.tasks.engine.gate.allowances import can_be_allowed, kind_to_allow
from taskagent.tasks.engine.undo import state
from taskagent.tasks.engine.undo.records import is_promised, kept_for
from taskagent.tasks.engine.vault import reveal
from taskagent.tasks.models import Step, Task
from taskagent.tasks.verbs import outside
from taskagent.tasks.verbs.caps import noting_refusal
from taskagent.tasks.verbs.decide import decide, reopen
from taskagent.tasks.verbs.outside import ClearedBy, cleared_by
from taskagent.tasks.verbs.outside_undos import offer_of
from taskagent.tasks.verbs.presence import note_asking
from taskagent.tasks.verbs.redo import redo
from taskagent.tasks.verbs.remembered import remembered_from
from taskagent.tasks.verbs.take_back import take_back
from taskagent.tools.builtin.ask_person import ASK_PERSON
from taskagent.tools.errors import mentions_lost_answer

router = Router(tags=["actions"])


class ClaimIn(Schema):
    claimant: str | None = Field(
        None, max_length=200, description="Random. With the same one, a claim can be repeated."
    )


class InverseIn(Schema):
    tool: str = Field(min_length=1, max_length=200)
    args: dict[str, Any] = Field(description="Constants, and templates such as `${{ result.id }}` or `${{ args.to }}`.")
    leaves: str | None = Field(None, max_length=MAX_LEAVES, description="What it does not reverse.")
    description: str | None = None
    input_schema: dict[str, Any] | None = None
    undo: "InverseIn | None" = Field(None, description="The inverse of this call in turn.")

    def declared(self) -> Inverse:
        further = self.undo.declared() if self.undo else None
        leaves = " ".join((self.leaves or "").split())
        return Inverse(self.tool, self.args, leaves, True, self.description or "", self.input_schema, further)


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
    undo: InverseIn | bool | None = Field(
        None, description="Says that you will run its undo: this call, or with `true` the one that an admin declares."
    )
    undo_runner: str | None = Field(None, max_length=200, description="Your name for the process that will run that.")
    undo_tools: list[str] | None = Field(None, description="All the tools that it can run, if you know them.")

    def undo_offer(self) -> UndoOffer | None:
        declared = self.undo.declared() if isinstance(self.undo, InverseIn) else None
        return offer_of(self.tool, self.undo_runner or "", declared, self.undo_tools) if self.undo else None


class DecisionIn(Schema):
    decision: Literal["approve", "reject"]
    revision: int
    args: dict[str, Any] | None = Field(None, description="The whole edited call.")
    comment: str | None = None
    answer: str | None = Field(None, description="For a question: an option's label, or your own words.")
    allow_varying: list[str] | None = Field(
        None, description="Also allows the same call for the rest of the task. The arguments named here may differ."
    )
    allow_kind: bool = Field(False, description="Also allows every command of its `command_kind` for the task.")
    remember: bool | list[str] | None = Field(
        None,
        description="Makes the edit, or the rejection's reason, hold for the requester's later tasks of this type. "
        "A list names the edited arguments to remember.",
    )


class TakeBackIn(Schema):
    revision: int | None = Field(None, description="The one whose approval you mean. By default, the current one.")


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
        if self.status == "unknown" or (self.status is None and mentions_lost_answer(error)):
            return outcomes.Lost(error)
        return outcomes.Answered(self.result, error)


class DestinationOut(Schema):
    kind: str
    name: str
    address: str


class OriginOut(Schema):
    origin: Origin = Origin.NONE
    step: int | None = Field(None, exclude_if=not_, description="The number of the step whose result has it.")
    task: int | None = Field(None, exclude_if=not_, description="The task of that step, if it is another.")


class PartOut(OriginOut):
    value: str


class SourceOut(OriginOut):
    path: str
    parts: list[PartOut] = Field([], exclude_if=not_, description="The values inside it, as in SQL or a command.")


class ConcernOut(Schema):
    kind: ConcernKind
    text: str


class UndoOut(Schema):
    extent: Extent = Field(description="How much can be undone: as promised, and once it has run, as recorded.")
    gaps: list[str] = Field(description="What an undo would leave, or why there can be none.")
    until: datetime | None = Field(description="When its record is dropped. Null if it has none.")
    refusal: str = Field(description="Why no undo can be asked for now. Empty if one can.")
    undone: Extent = Field(description="How much of what it recorded is undone now.")
    actions: list[int] = Field(description="The ids of its undos, whatever became of them.")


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
    hold_seconds: int = Field(validation_alias="action.revision.hold_seconds", description="Counted from approval.")
    held_until: datetime | None = Field(validation_alias="action.held_until", description="Null unless it is held now.")
    command_kind: str = Field(description="While it is pending, what `allow_kind` would cover. It may be empty.")
    reason: str = Field(validation_alias="action.reason")
    comment: str = Field(validation_alias="action.comment")
    result: Any = Field(validation_alias="action.result")
    error: str = Field(validation_alias="action.error")
    created_at: datetime = Field(validation_alias="action.created_at")
    destination: DestinationOut | None = Field(description="Where our own agent's call goes. For operators only.")
    sources: list[SourceOut] = Field(description="Where each plain value came from. For operators only.")
    concerns: list[ConcernOut] = Field(description="The reasons to doubt it. For operators only.")
    url: str
    observed: bool = Field(validation_alias="is_observed", description="It was approved, whatever the rules say.")
    would: Effect | None = Field(description="What the rules say. Null if it was queued, and they have not seen it.")
    waits_for: list[int] = Field(description="If it is queued: the ids of the earlier actions that it waits for.")
    claimed: bool = Field(description="Whether this very request holds the claim.")
    cleared_by: ClearedBy | None = Field(description="If `claimed`: on whose word it runs.")
    undoes: int | None = Field(validation_alias="action.undoes_id", description="The action that this one reverses.")
    undo: UndoOut

    @staticmethod
    def resolve_command_kind(step: Step) -> str:
        is_offered = step.action.status == Action.Status.PENDING and can_be_allowed(step.action)
        return kind_to_allow(step.action) if is_offered else ""

    @staticmethod
    def resolve_undo(step: Step) -> dict[str, Any]:
        action, allows = step.action, state.undoability_of(step)
        may_have_undos = action.finished_at is not None and is_promised(step)
        if may_have_undos:
            prefetch_related_objects([action], "undos")
        kept = kept_for(step) if may_have_undos else None
        return {
            "extent": allows.extent,
            "gaps": list(allows.gaps),
            "until": kept.expires_at if kept and allows.extent != Extent.NOT else None,
            "refusal": state.why_not_undoable(step),
            "undone": state.how_undone(action) if may_have_undos else Extent.NOT,
            "actions": sorted(one.pk for one in action.undos.all()) if may_have_undos else [],
        }

    @staticmethod
    def resolve_would(step: Step) -> str | None:
        return None if step.is_unjudged else step.action.revision.effect

    @staticmethod
    def resolve_waits_for(step: Step) -> list[int]:
        if not step.is_queued:
            return []
        awaited = Step.objects.filter(task=step.task_id, purpose="", number__in=step.waits_for)
        return [one.action_id for one in awaited.last_attempts()]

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
    def resolve_sources(step: Step, context: dict[str, Any]) -> list[dict[str, Any]]:
        is_operator = context["request"].auth.account.is_operator
        return _by_path(Scrutiny.of(step.action.revision).sources) if is_operator else []

    @staticmethod
    def resolve_concerns(step: Step, context: dict[str, Any]) -> Sequence[Concern]:
        return explained(step.action.revision) if context["request"].auth.account.is_operator else []

    @staticmethod
    def resolve_url(step: Step) -> str:
        return settings.PUBLIC_URL + reverse("card", args=[step.action_id])


class RememberedOut(Schema):
    id: int
    text: str


class DecidedOut(ActionOut):
    remembered: list[RememberedOut] = Field(description="The memories that hold from now on, because of this decision.")

    @staticmethod
    def resolve_remembered(step: Step, context: dict[str, Any]) -> Any:
        return context["request"].remembered


class ActionFilter(FilterSchema):
    status: Annotated[Action.Status | None, FilterLookup("action__status")] = None
    task: Id | None = None
    key: str | None = Field(None, max_length=200, pattern=NO_NUL, description="One of the caller's own.")
    observed: Annotated[bool | None, FilterLookup("is_observed")] = None
    would: Effect | None = Field(None, description="What the rules said of the call as it was presented.")

    def filter_key(self, key: str | None) -> Q:
        """Filters nothing. The view applies the key, since it knows the caller."""
        return Q()

    def filter_would(self, effect: Effect | None) -> Q:
        return Q(action__revisions__number=1, action__revisions__effect=effect) if effect else Q()


NO_CLAIMANT = ClaimIn(claimant=None)
ANY_REVISION = TakeBackIn(revision=None)


@router.post("/actions", response=ActionOut)
def present_action(request: Request, body: ActionIn) -> Step:
    require_current_hook(request)
    with noting_refusal(request.auth):
        step = _present(request.auth, body)
    _reveal_result(step)  # a caller that presents a finished call again goes on with what it had reported
    return _claim_if_possible(request, step, body.claimant or "") if body.claim else step


@router.get("/actions", response=Page[ActionOut])
def list_actions(request: Request, cursor: Query[Cursor], wanted: Query[ActionFilter]) -> dict[str, Any]:
    steps = wanted.filter(Step.objects.visible_to(request.auth.account))
    if wanted.key is not None:
        steps = steps.filter(pk__in=Step.objects.ids_keyed(request.auth.account.pk, wanted.key))
    return cursor.newest_first(steps.with_actions().prefetch_related(*state.PREFETCH), "action_id")


@router.get("/actions/{int:action_id}", response=ActionOut)
def get_action(request: Request, response: HttpResponse, action_id: int, wait: Wait = 0) -> Step:
    """With `wait`, holds while the action is pending."""
    step = visible_step(request, action_id)
    is_caller, waits = (
        step.caller_id == request.auth.account_id,
        wait > 0 and step.action.status == Action.Status.PENDING,
    )
    if step.action.tool == ASK_PERSON.name and is_caller:
        _reveal_result(step)
    note_asking(step, request.auth.account, waits=waits)
    if waits:
        hold(
            request, response, wait, ("action", action_id), step.action.status, own_step=step.pk if is_caller else None
        )
    return step


@router.post("/actions/{int:action_id}/decision", response=DecidedOut)
def decide_action(request: Request, action_id: int, body: DecisionIn) -> Step:
    require_operator(request.auth.account)
    step = decide(
        visible_step(request, action_id),
        request.auth.account,
        approve=body.decision == "approve",
        revision=body.revision,
        args=body.args,
        comment=body.comment or "",
        answer=body.answer or "",
        allow_varying=body.allow_varying,
        allow_kind=body.allow_kind,
        remember=body.remember or False,
    )
    request.remembered = remembered_from(step).memories
    return step


@router.post("/actions/{int:action_id}/take-back", response=ActionOut)
def take_back_approval(request: Request, action_id: int, body: TakeBackIn = ANY_REVISION) -> Step:
    """Makes an approved call that has not started pending again, at a new revision with no votes."""
    require_operator(request.auth.account)
    return take_back(visible_step(request, action_id), request.auth.account, body.revision)


@router.post("/actions/{int:action_id}/reopen", response=ActionOut)
def reopen_action(request: Request, action_id: int) -> Step:
    """Asks a rejected or expired call again, and answers with the new action."""
    return reopen(visible_step(request, action_id), request.auth.account)


@router.post("/actions/{int:action_id}/claim", response=ActionOut)
def claim_action(request: Request, action_id: int, body: ClaimIn = NO_CLAIMANT) -> Step:
    """Succeeds for exactly one caller, who then runs the call with the `args` of the answer."""
    return _claim(request, visible_step(request, action_id), body.claimant or "")


@router.post("/actions/{int:action_id}/outcome", response=ActionOut)
def report_outcome(request: Request, action_id: int, body: OutcomeIn) -> Step:
    return outside.report(visible_step(request, action_id), request.auth.account, body.outcome())


@router.post("/actions/{int:action_id}/redo", response=TaskOut)
def redo_action(request: Request, action_id: int, body: CorrectionIn) -> Task:
    """Corrects a finished step, and answers with the task that goes on from it."""
    return redo(visible_step(request, action_id), request.auth.account, args=body.args, comment=body.comment)


def _present(token: Token, body: ActionIn) -> Step:
    return outside.present_call(
        token.account,
        body.key,
        Call(body.tool, body.args, body.description or "", body.annotations or {}, cwd=body.cwd or ""),
        task_id=body.task,
        session=body.session or "",
        requester=token.requester,
        token=token,
        reason=body.reason or "",
        schema=body.input_schema,
        skill=body.skill or "",
        resumes=body.resumes,
        may_be_retry=body.may_be_retry,
        is_observed=token.observe_only,
        undo=None if token.observe_only else body.undo_offer(),
    )


def _claim(request: Request, step: Step, claimant: str) -> Step:
    if step.token_id == request.auth.pk:
        step.token = request.auth  # which spares a query
    step = outside.claim(step, request.auth.account, claimant, is_observed=request.auth.observe_only)
    request.holds_claim = True
    return step


def _claim_if_possible(request: Request, step: Step, claimant: str) -> Step:
    """Claims the action if it is approved. Otherwise it is returned as it stands, and `claimed` is false."""
    if step.action.status not in (Action.Status.APPROVED, Action.Status.RUNNING):
        return step
    try:
        return _claim(request, step, claimant)
    except Conflict:
        return visible_step(request, step.action_id)


def _by_path(sources: Sequence[Source]) -> list[dict[str, Any]]:
    """One entry for each path. The values inside an argument share its path, so they are listed within its entry."""
    entries: dict[str, dict[str, Any]] = {}
    for source in sources:
        entry = entries.setdefault(source.path, {"path": source.path, "parts": []})
        if source.is_part:
            entry["parts"].append(source.as_json())
        else:
            entry |= source.as_json()
    return list(entries.values())


def _reveal_result(step: Step) -> None:
    """Puts the credentials back in the result, for this answer only. An outside agent cannot use a placeholder."""
    if placeholders_in(step.action.result):
        step.action.result = reveal(step.task, step.action.result)


def visible_step(request: Request, action_id: int) -> Step:
    step = get_object_or_404(Step.objects.visible_to(request.auth.account).with_actions(), action__id=action_id)
    found_task(step.task_id)
    return step
