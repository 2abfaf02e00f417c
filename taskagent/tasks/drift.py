"""An approval is tied to its preview. If the effect has changed when the call would run, people are asked again."""

from approvals import gate, previews
from approvals.models import Action
from approvals.proposal import Proposal
from approvals.values import storable
from taskagent.tasks.journal import Kind, record
from taskagent.tasks.lifecycle import close
from taskagent.tasks.models import Step, Task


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
        record(task, Kind.FAILED, f"{action.tool} can no longer be made. {now.problem}", step=step, error=now.problem)
    elif change := previews.drift(approved.preview, storable(now.preview)):
        gate.ask_afresh(action, now, change)
        summary = f"{action.tool} waits for a person again. {change}"
        record(task, Kind.DRIFTED, summary, step=step, revision=action.revision.number, change=change)
