"""Puts a call before the gate as a step of a locked task. There is no other way to make an action."""

from dataclasses import replace
from typing import Any

from approvals import gate
from approvals.analysis import Call, Facts
from approvals.analysis import Kind as FactKind
from approvals.models import Action, Effect, Risk
from approvals.proposal import Proposal
from approvals.rulebook import Verdict
from taskagent.tasks.journal import Kind, describe, record
from taskagent.tasks.models import Step, Task
from taskagent.tools.ask_person import ASK_PERSON


def present(task: Task, proposal: Proposal, *, reason: str = "", rerun_of: Step | None = None, **place: Any) -> Step:
    """`place` has further fields of the step, such as its label."""
    context = {"agent": task.agent.name, "requester": task.requester.name, "task_type": task.type_name}
    verdict = _verdict(task, proposal, context, is_rerun=rerun_of is not None)
    action = gate.present(proposal, verdict, context, reason, repeats=rerun_of.action if rerun_of else None)
    if rerun_of:
        place |= {name: getattr(rerun_of, name) for name in ("number", "turn", "label", "skill", "caller")}
    else:
        task.step_count += 1
        place = {"number": task.step_count, "turn": task.step_count} | place
    step = Step.objects.create(task=task, action=action, is_open=action.status in Action.OPEN, **place)
    kind, words = _EVENTS[action.status]
    summary = words.format(call=describe(action), why=verdict.why)
    record(task, kind, summary, step=step, args=proposal.call.args, rule=verdict.rule_name, why=verdict.why)
    return step


def ask(task: Task, purpose: str, question: str, options: dict[str, str], about: Step | None = None) -> Step:
    """The runtime's own question. `options` maps each label to what choosing it does."""
    args = {"question": question, "options": [{"label": label, "pros": does} for label, does in options.items()]}
    proposal = Proposal(Call(ASK_PERSON.name, args), Facts.of(FactKind.READ), ASK_PERSON.schema)
    return present(task, proposal, purpose=purpose, about=about)


def _verdict(task: Task, proposal: Proposal, context: dict[str, str], *, is_rerun: bool) -> Verdict:
    """The rules' verdict, which the task's own history can only tighten."""
    if proposal.call.tool == ASK_PERSON.name and not proposal.problem:
        return Verdict(Effect.ASK, "A question always goes to a person.", Risk.LOW)
    verdict = gate.classify(proposal, context)
    if verdict.effect == Effect.DENY:
        return verdict
    if rejected := _earlier_rejection(task, proposal):
        return Verdict(Effect.DENY, f"This same call was already rejected in this task. {rejected.comment}".strip())
    if is_rerun:
        return replace(verdict, effect=Effect.ASK, why="This repeats a call whose first attempt may still land.")
    return verdict


def _earlier_rejection(task: Task, proposal: Proposal) -> Action | None:
    same = Action.objects.filter(status=Action.Status.REJECTED, revisions__fingerprint=proposal.fingerprint)
    return same.filter(step__task=task).first()


_EVENTS: dict[str, tuple[str, str]] = {
    Action.Status.APPROVED: (Kind.ALLOWED, "{call} was allowed. {why}"),
    Action.Status.PENDING: (Kind.ASKED, "{call} waits for a person. {why}"),
    Action.Status.REJECTED: (Kind.DENIED, "{call} was denied. {why}"),
    Action.Status.FAILED: (Kind.FAILED, "{call} could not be made. {why}"),
}
