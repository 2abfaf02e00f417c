"""An approval is tied to its preview. If the effect has changed when the call would run, people are asked again."""

from approvals import gate, previews
from approvals.models import Action, Effect
from approvals.proposal import Proposal
from approvals.values import storable
from taskagent.tasks.journal import Kind, changing, record
from taskagent.tasks.lifecycle import close
from taskagent.tasks.models import Step, Task
from taskagent.tasks.phrases import say
from taskagent.tasks.propose import propose_again
from taskagent.tasks.stock_phrases import recognised


def is_possible(step: Step) -> bool:
    action = step.action
    return action.status == Action.Status.APPROVED and bool(action.decided_at and action.revision.preview)


def compare(task: Task, step: Step, now: Proposal) -> None:
    action, approved = step.action, step.action.revision
    if not is_possible(step):
        return
    if now.problem:
        gate.refuse(action, now.problem)
        close(step)
        record(
            task,
            Kind.FAILED,
            say("{tool} can no longer be made. {problem}", tool=action.tool, problem=now.problem),
            step=step,
            error=now.problem,
        )
    elif change := previews.drift(approved.preview, storable(now.preview)):
        _ask_afresh(task, step, now, change)


def follow_stricter_rules(step: Step) -> bool:
    """A rule that was tightened while the call waited holds for it too. Says whether that made a new revision."""
    proposal = propose_again(step.action)
    verdict = gate.classify(proposal, step.action.context)
    if verdict.effect != Effect.ASK or not verdict.policy.demands_more_than(step.action.revision):
        return False
    with changing(step.task_id) as task:
        now = task.step(step.pk)
        if now.action.status == Action.Status.PENDING and now.action.revision == step.action.revision:
            _ask_afresh(
                task,
                now,
                proposal,
                say("The rule “{rule}” now sets stricter terms for it.", rule=recognised(verdict.rule_name)),
            )
    return True


def _ask_afresh(task: Task, step: Step, proposal: Proposal, change: str) -> None:
    gate.ask_afresh(step.action, proposal, change)
    summary = say("{tool} waits for a person again. {change}", tool=step.action.tool, change=recognised(change))
    step.keep_wordings(change)
    record(task, Kind.DRIFTED, summary, step=step, revision=step.action.revision.number, change=change)
