"""The result of undoing a task: what was reversed, and what stays."""

from collections.abc import Sequence
from functools import reduce

from approvals.models import Action
from approvals.phrases import say, sentences
from taskagent.tasks.engine.undo.changes import Change, Changes
from taskagent.tasks.engine.undo.state import NOTHING_LEFT, left_by, took_effect
from taskagent.tasks.models import Event, Task
from taskagent.tools.undo.record import NO_FILE_CHANGED

MAX_LINES = 25  # under each heading
Status = Action.Status


def undone_task(task: Task) -> Task | None:
    """The task that this one undoes as a whole, if it does, and that has not been purged."""
    asked = task.events.filter(kind=Event.Kind.UNDO_ASKED, step=None).first()
    return Task.objects.filter(pk=asked.data["of_task"]).first() if asked else None


def had_nothing_left(undo: Action) -> bool:
    return undo.status == Status.FAILED and undo.error in (NOTHING_LEFT, NO_FILE_CHANGED)


def report_on(task: Task, original: Task, opening: str) -> tuple[str, str]:
    """Returns its first line, and all of it.

    It is worked out from how things stand now, so it also covers what others have undone meanwhile.
    """
    undos = {step.action.undoes_id: step.action for step in task.history().with_actions().last_attempts()}
    gone, staying = [], []
    for change in Changes(original).all:
        undo = undos.get(change.action.pk)
        if why := _why_it_stays(change, undo):
            staying.append(_line(change, why))
        else:
            gone.append(_line(change, "" if change.is_reversed else say("It was already as before.")))
    tally = say(
        "Calls reversed: {gone}. Calls that stay, wholly or in part: {left}.", gone=len(gone), left=len(staying)
    )
    parts = [sentences(opening, tally), _listed(say("What stays:"), staying), _listed(say("What was reversed:"), gone)]
    return parts[0], reduce(
        lambda first, second: say("{why}\n\n{report}", why=first, report=second), filter(None, parts)
    )


def _why_it_stays(change: Change, undo: Action | None) -> str:
    """Why all or some of it is still in effect, or ""."""
    if change.is_reversed:
        return change.gaps and say("It was undone in part. {gaps}", gaps=change.gaps)
    if undo is None:
        return change.why_not or say("It was not among those to undo.")
    if took_effect(undo) and not left_by(undo):
        return say("Its undo has been undone.")
    if undo.status == Status.SUCCEEDED:
        return say("Left as they are, since they have changed or cannot be put back: {count}.", count=left_by(undo))
    if undo.status in (Status.RUNNING, Status.UNKNOWN):
        return say("It was not yet known whether its undo, action {id}, took effect.", id=undo.pk)
    if undo.status == Status.FAILED:
        return "" if had_nothing_left(undo) else say("Its undo failed. {why}", why=undo.phrase(undo.error))
    if undo.status == Status.REJECTED:
        return say("Its undo was rejected. {why}", why=undo.phrase(undo.comment))
    return say("Its undo did not run. {why}", why=undo.phrase(undo.comment))


def _line(change: Change, remark: str) -> str:
    step = change.step
    call = {"tool": step.action.tool, "number": step.number, "task": step.task_id}
    return say("- {tool}, step {number} of task #{task}. {remark}", **call, remark=remark)


def _listed(heading: str, lines: Sequence[str]) -> str:
    rest = [say("- And {count} more.", count=len(lines) - MAX_LINES)] if lines[MAX_LINES:] else []
    shown = [*lines[:MAX_LINES], *rest]
    return (
        reduce(lambda first, second: say("{first}\n{second}", first=first, second=second), shown, heading)
        if lines
        else ""
    )
