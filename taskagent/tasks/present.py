"""Puts a call before the gate as a step of a locked task. There is no other way to make an action."""

from collections.abc import Sequence
from typing import Any

from approvals import gate
from approvals.models import Action, Effect
from approvals.proposal import Proposal
from approvals.rulebook import Verdict
from taskagent.tasks.journal import Kind, describe, journalled_args, record
from taskagent.tasks.models import Step, Task
from taskagent.tasks.moves import Wanted
from taskagent.tasks.phrases import say
from taskagent.tasks.stock_phrases import recognised
from taskagent.tasks.vault import conceal
from taskagent.tasks.verdict import as_ruled, context_of, verdict_on
from taskagent.tasks.working_memory import notes


def present(
    task: Task,
    proposal: Proposal,
    *,
    reason: str = "",
    repeats: Step | None = None,
    phrases: Sequence[str] = (),
    **place: Any,
) -> Step:
    """`place` has further fields of the step, such as its label. Without a number, it goes last.

    `phrases` are those among the call's arguments that the runtime wrote.
    """
    proposal, repeated = as_ruled(task, proposal), repeats.action if repeats else None
    skill_id = place["skill"].pk if place.get("skill") else place.get("skill_id")
    verdict = verdict_on(task, proposal, repeats=repeated, skill_id=skill_id)
    is_observed = place.get("is_observed", False)
    action = gate.present(proposal, verdict, context_of(task), reason, repeated, is_observed=is_observed)
    if "number" not in place:
        task.step_count += 1
        place = {"number": task.step_count, "turn": task.step_count} | place
    step = Step(task=task, action=action, is_open=action.status in Action.OPEN, **place)
    step.keep_wordings(verdict.why, *phrases)
    step.save()
    kind = Kind.ALLOWED if is_observed else _KINDS[action.status]
    summary = _observed(action, verdict) if is_observed else _presented(action, verdict)
    event = record(task, kind, summary, step=step, **journalled_args(action), rule=verdict.rule_name, why=verdict.why)
    if proposal.problem:
        notes.log_failure(task, event.summary)
    return step


def present_turn(task: Task, calls: Sequence[Wanted]) -> list[Step]:
    """The calls of one reply, or a skill's one call."""
    turn = task.step_count + 1
    steps = []
    for call in calls:
        place: dict[str, Any] = {"label": call.label, "given": conceal(task, call.given), "skill_id": call.skill_id}
        step = present(task, call.proposal, reason=call.reason, turn=turn, **place)
        if call.preferences:
            step.preferences.add(*call.preferences)
        steps.append(step)
    return steps


def place_of(step: Step) -> dict[str, Any]:
    """For a step that stands in for this one."""
    return {name: getattr(step, name) for name in ("number", "turn", "label", "skill_id", "caller", "given")}


def _presented(action: Action, verdict: Verdict) -> str:
    call, why = describe(action), recognised(verdict.why)
    match action.status:
        case Action.Status.APPROVED:
            return say("{call} was allowed. {why}", call=call, why=why)
        case Action.Status.PENDING:
            return say("{call} waits for a person. {why}", call=call, why=why)
        case Action.Status.REJECTED:
            return say("{call} was denied. {why}", call=call, why=why)
    return say("{tool} could not be called. {why}", tool=action.tool, why=why)


def _observed(action: Action, verdict: Verdict) -> str:
    call, why = describe(action), recognised(verdict.why)
    match verdict.effect:
        case Effect.ALLOW:
            return say("Observed only: {call} would have been allowed. {why}", call=call, why=why)
        case Effect.ASK:
            return say("Observed only: {call} would have waited for a person. {why}", call=call, why=why)
    return say("Observed only: {call} would have been denied. {why}", call=call, why=why)


_KINDS: dict[str, str] = {
    Action.Status.APPROVED: Kind.ALLOWED,
    Action.Status.PENDING: Kind.ASKED,
    Action.Status.REJECTED: Kind.DENIED,
    Action.Status.FAILED: Kind.FAILED,
}
