"""Puts a call before the gate as a step of a locked task. There is no other way to make an action."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from django.db.models import QuerySet

from approvals import gate
from approvals.analysis import Call, Facts
from approvals.analysis import Kind as FactKind
from approvals.masking import secrets_in
from approvals.models import Action, Effect, Risk, Rule
from approvals.proposal import Proposal
from approvals.rulebook import Verdict
from taskagent.tasks.allowances import allowance_for
from taskagent.tasks.journal import Kind, describe, record
from taskagent.tasks.models import Step, Task
from taskagent.tasks.moves import Wanted
from taskagent.tasks.phrases import say, sentences, with_masks
from taskagent.tasks.rights import Rights, within_rights
from taskagent.tasks.stock_phrases import QUESTIONS_ASK, recognised
from taskagent.tasks.working_memory import notes
from taskagent.tools.ask_person import ASK_PERSON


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
    context = {"agent": task.agent.name, "requester": task.requester.name, "task_type": task.type_name}
    proposal = within_rights(task, proposal)
    verdict = _verdict(task, proposal, context, repeats)
    is_observed = place.get("is_observed", False)
    action = gate.present(
        proposal, verdict, context, reason, repeats.action if repeats else None, is_observed=is_observed
    )
    if "number" not in place:
        task.step_count += 1
        place = {"number": task.step_count, "turn": task.step_count} | place
    step = Step(task=task, action=action, is_open=action.status in Action.OPEN, **place)
    step.keep_wordings(verdict.why, *phrases)
    step.save()
    kind = Kind.ALLOWED if is_observed else _KINDS[action.status]
    summary = _observed(action, verdict) if is_observed else _presented(action, verdict)
    event = record(task, kind, summary, step=step, args=proposal.call.args, rule=verdict.rule_name, why=verdict.why)
    if proposal.problem:
        notes.log_failure(task, event.summary)
    return step


def present_turn(task: Task, calls: Sequence[Wanted]) -> list[Step]:
    """The calls of one reply, or a skill's one call."""
    turn = task.step_count + 1
    steps = []
    for call in calls:
        place: dict[str, Any] = {"label": call.label, "given": call.given, "skill_id": call.skill_id}
        step = present(task, call.proposal, reason=call.reason, turn=turn, **place)
        if call.preferences:
            step.preferences.add(*call.preferences)
        steps.append(step)
    return steps


def ask(
    task: Task, purpose: str, question: str, options: dict[str, str], about: Step | None = None, **place: Any
) -> Step:
    """The runtime's own question. `options` maps each label to what choosing it does."""
    question = with_masks(question, secrets_in(about.action.revision.args) if about else ())
    args = {"question": question, "options": [{"label": label, "pros": does} for label, does in options.items()]}
    proposal = Proposal(Call(ASK_PERSON.name, args), Facts.of(FactKind.READ), ASK_PERSON.schema)
    task.nudges += 1
    # It uses up no step, and comes ahead of any that have not run.
    number = about.number if about else task.step_count
    phrases = [question, *options, *options.values()]
    return present(task, proposal, phrases=phrases, purpose=purpose, about=about, number=number, turn=number, **place)


def place_of(step: Step) -> dict[str, Any]:
    """For a step that stands in for this one."""
    return {name: getattr(step, name) for name in ("number", "turn", "label", "skill", "caller", "given")}


def rejections(task: Task, fingerprint: str) -> QuerySet[Action]:
    """Those of this same call that still stand, in the task, its ancestors or its team."""
    binding = [*task.lineage, *task.teammates]
    rejected = Action.objects.filter(status=Action.Status.REJECTED, is_reopened=False, step__task__in=binding)
    return rejected.filter(revisions__fingerprint=fingerprint).order_by("id")


def _verdict(task: Task, proposal: Proposal, context: dict[str, str], repeats: Step | None) -> Verdict:
    """The rules' verdict, in the light of what people have said in this task."""
    if proposal.call.tool == ASK_PERSON.name and not proposal.problem:
        return Verdict(Effect.ASK, QUESTIONS_ASK, policy=Rule(risk=Risk.LOW))
    verdict = gate.classify(proposal, context)
    if verdict.effect == Effect.DENY:
        return verdict
    if rejected := rejections(task, proposal.fingerprint).only("comment").first():
        why = say("This same call was already rejected in this task. {comment}", comment=rejected.comment)
        return Verdict(Effect.DENY, why, policy=rejected.revision)  # so that only its deciders can reopen it
    if repeats:
        why = (
            say("This repeats a call whose first attempt may still land.") if repeats.action.started_at else verdict.why
        )
        return replace(verdict, effect=Effect.ASK, why=why)
    if task.redoes and (made := _effect_already_made(task.redoes, proposal)):
        return replace(
            verdict,
            effect=Effect.ASK,
            why=say("The task that this one corrects has already made {call}.", call=describe(made)),
        )
    if why := _caution(task, proposal) or _doubt_about_skill(task, proposal):
        return replace(
            verdict,
            effect=Effect.ASK,
            why=sentences(recognised(why), recognised(verdict.why) if verdict.effect == Effect.ASK else ""),
        )
    if verdict.effect == Effect.ASK and (allowance := allowance_for(task, proposal, verdict)):
        return Verdict(Effect.ALLOW, say("{by} allowed this call for the rest of the task.", by=allowance.by))
    return verdict


def _caution(task: Task, proposal: Proposal) -> str:
    return "" if proposal.facts.read_only else Rights.of(task).caution


def _doubt_about_skill(task: Task, proposal: Proposal) -> str:
    """Why a write must ask, whatever rules and allowances say. Other arguments can still mean the same effect."""
    if task.skill_id is None or proposal.facts.read_only:
        return ""
    if task.driver == Task.Driver.SKILL:
        return task.probation
    alike = task.history().exclude(skill=None).filter(action__tool=proposal.call.tool)
    actions = (step.action for step in alike.filter(action__status=Action.Status.SUCCEEDED).with_actions())
    if not (made := [action for action in actions if not action.is_harmless]):
        return ""
    same = next((action for action in made if action.revision.fingerprint == proposal.fingerprint), None)
    if same:
        return say(
            "The skill has already made this very call, so it would take effect twice: {call}.", call=describe(same)
        )
    return say("The skill has already made {call}. Check that this does not repeat it.", call=describe(made[-1]))


def _effect_already_made(corrected: Step, proposal: Proposal) -> Action | None:
    alike = corrected.task.steps.filter(action__tool=proposal.call.tool)
    actions = (step.action for step in alike.filter(action__status=Action.Status.SUCCEEDED).with_actions())
    made = None if proposal.facts.read_only else next((action for action in actions if not action.is_harmless), None)
    earlier = corrected.task.redoes
    return made or (_effect_already_made(earlier, proposal) if earlier else None)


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
