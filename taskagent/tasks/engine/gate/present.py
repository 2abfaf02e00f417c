"""Puts a call before the gate as a step of a task. There is no other way to make an action."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from approvals import gate
from approvals.concerns.concern import Concern
from approvals.models import Action, Effect
from approvals.phrases import say
from approvals.proposal import Proposal
from approvals.rules.rulebook import Verdict
from taskagent import live
from taskagent.tasks.engine.gate.concerns import concerns_about
from taskagent.tasks.engine.gate.verdict import as_ruled, context_of, verdict_on
from taskagent.tasks.engine.journal import Kind, describe, journalled_args, journalled_concerns, record
from taskagent.tasks.engine.lifecycle import withdraw
from taskagent.tasks.engine.moves import Exchanged, Look, Wanted
from taskagent.tasks.models import LockedTask, Step
from taskagent.tasks.working_memory import notes

KINDS: dict[str, str] = {
    Action.Status.APPROVED: Kind.ALLOWED,
    Action.Status.RUNNING: Kind.ALLOWED,
    Action.Status.QUEUED: Kind.QUEUED,
    Action.Status.PENDING: Kind.ASKED,
    Action.Status.REJECTED: Kind.DENIED,
    Action.Status.FAILED: Kind.FAILED,
}


def present(
    task: LockedTask,
    proposal: Proposal,
    *,
    reason: str = "",
    repeats: Step | None = None,
    undoes: Action | None = None,
    may_start: bool = False,
    among: int = 1,
    **place: Any,
) -> Step:
    """Stores a call as an action and a step, with its verdict and its event.

    `place` has further fields of the step, such as its label. Without a number, it goes last. With `may_start`, a call
    that is allowed is stored as running. `among` is the number of calls in its reply.
    """
    proposal, repeated = as_ruled(task, proposal), repeats.action if repeats else None
    undoes = repeated.undoes if repeated else undoes
    skill_id = place["skill"].pk if place.get("skill") else place.get("skill_id")
    if place.get("waits_for") and not proposal.problem:
        verdict = Verdict(Effect.ASK, _why_queued(place["waits_for"]))
        action = gate.queue(proposal, verdict, context_of(task), reason, undoes)
    else:
        verdict = verdict_on(task, proposal, repeats=repeated, skill_id=skill_id, undoes=undoes)
        terms = {"is_observed": place.get("is_observed", False), "starts": may_start}
        action = gate.present(proposal, verdict, context_of(task), reason, repeated, undoes=undoes, **terms)
    if "number" not in place:
        task.step_count += 1
        place = {"number": task.step_count, "turn": task.step_count} | place
    step = Step(task=task, action=action, **{"token_id": task.token_id} | place)
    task.move_version += 1
    if step.is_open:
        task.open_from = step.number if task.open_from is None else min(task.open_from, step.number)
    step.save()
    _record_verdict(task, step, verdict, among)
    return step


def admit(task: LockedTask, looks: Sequence[Look]) -> None:
    """Puts queued steps before the gate, or withdraws those that cannot count on the calls that they waited for."""
    for look in looks:
        if not (step := task.step(look.step_id)).is_queued:
            continue
        if look.setback:
            withdraw(task, step, look.setback)
            continue
        proposal = as_ruled(task, look.proposal)
        verdict = verdict_on(task, proposal, repeats=None, skill_id=step.skill_id, undoes=step.action.undoes)
        gate.admit(step.action, proposal, verdict)
        _record_verdict(task, step, verdict, len(looks))
        live.push("inbox", action=step.action_id)  # an open card must not go on saying that it is queued


def _record_verdict(task: LockedTask, step: Step, verdict: Verdict, among: int) -> None:
    action, is_observed = step.action, step.is_observed
    kind = Kind.ALLOWED if is_observed else KINDS[action.status]
    summary = _observed(action, verdict) if is_observed else _presented(action, verdict)
    about = journalled_args(action, among) | (journalled_concerns(action) if kind == Kind.ASKED else {})
    event = record(task, kind, summary, step=step, **about, rule=verdict.rule_name, why=verdict.why)
    if verdict.allowance:
        step.passed_by.add(verdict.allowance)
    if action.status == Action.Status.FAILED:
        notes.add_blocker(task, event.summary)


def present_turn(
    task: LockedTask, calls: Sequence[Wanted], *, may_start: bool, exchange: Exchanged | None = None
) -> list[Step]:
    """Presents the calls of one reply, or a skill's one call. `may_start` is for the first."""
    turn = task.step_count + 1
    steps: list[Step] = []
    twins = Twins(task)
    for call in calls:
        place: dict[str, Any] = {"label": call.label, "given": call.given, "skill_id": call.skill_id}
        if exchange and not steps:
            place |= {"reply_text": exchange.text, "exchange": exchange.sealed}
        step = present(
            task,
            twins.noted(call.proposal),
            reason=call.reason,
            turn=turn,
            among=len(calls),
            waits_for=[turn + earlier for earlier in call.waits_for] or None,
            may_start=may_start and not steps,
            **place,
        )
        if call.preferences:
            step.preferences.add(*call.preferences)
        steps.append(step)
    return steps


class Twins:
    """The calls of a reply are judged before any of them is stored, so one that repeats another is judged again."""

    def __init__(self, task: LockedTask) -> None:
        self.task = task
        self.seen: set[str] = set()
        self.concerns: dict[str, Sequence[Concern]] = {}

    def noted(self, proposal: Proposal) -> Proposal:
        is_twin, key = proposal.fingerprint in self.seen, proposal.fingerprint
        self.seen.add(key)
        if not is_twin or (ruled := as_ruled(self.task, proposal)).sources is None:
            return proposal
        if key not in self.concerns:
            known, found = ruled.concerns or (), concerns_about(self.task, ruled, ruled.sources, reads_files=False)
            self.concerns[key] = [*known, *(one for one in found if one not in known)]
        return replace(proposal, sources=ruled.sources, concerns=self.concerns[key])


def place_of(step: Step) -> dict[str, Any]:
    """The fields that give a new step the place of this one, as a rerun has."""
    return {name: getattr(step, name) for name in ("number", "turn", "label", "skill_id", "caller", "given")}


def _why_queued(numbers: Sequence[int]) -> str:
    return say("It uses what step {number} may change, so the rules see it when its turn comes.", number=numbers[-1])


def _presented(action: Action, verdict: Verdict) -> str:
    call, why = describe(action), verdict.why
    match action.status:
        case Action.Status.APPROVED | Action.Status.RUNNING:
            return say("{call} was allowed. {why}", call=call, why=why)
        case Action.Status.QUEUED:
            return say("{call} is queued. {why}", call=call, why=why)
        case Action.Status.PENDING:
            return say("{call} waits for a person. {why}", call=call, why=why)
        case Action.Status.REJECTED:
            return say("{call} was denied. {why}", call=call, why=why)
    return say("{tool} could not be called. {why}", tool=action.tool, why=why)


def _observed(action: Action, verdict: Verdict) -> str:
    call, why = describe(action), verdict.why
    match verdict.effect:
        case Effect.ALLOW:
            return say("Observed only: {call} would have been allowed. {why}", call=call, why=why)
        case Effect.ASK:
            return say("Observed only: {call} would have waited for a person. {why}", call=call, why=why)
    return say("Observed only: {call} would have been denied. {why}", call=call, why=why)
