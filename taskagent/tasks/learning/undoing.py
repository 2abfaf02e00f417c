"""Learns from an undo, and takes that back if the undo is itself undone."""

from memory.entries import retraction
from memory.models import Memory
from taskagent.tasks.engine.journal import Kind
from taskagent.tasks.engine.undone import refuse_run
from taskagent.tasks.learning.corrections import citing
from taskagent.tasks.models import Event, LockedTask

CALL_UNDONE = "The call that this was learned from was undone."
UNDO_UNDONE = "The undo that this was learned from was itself undone."


def from_undo(task: LockedTask, event: Event) -> list[Memory]:
    """An approval that was regretted vouches for nothing, and nor do the edits that came with it."""
    if event.step_id is None:
        return []
    regretted = Event.objects.filter(step=event.step_id, kind__in=Event.LAPSING)
    return retraction.retract(task.scope, list(regretted.values_list("seq", flat=True)), citing(event), CALL_UNDONE)


def from_ending(task: LockedTask, event: Event) -> list[Memory]:
    """Refuses a run whose call was undone before it ended. A person may have reviewed it since."""
    if task.has_ended and task.accepted is None and (step := task.undone_steps().with_actions().last()):
        undoing = step.events.filter(kind=Kind.UNDONE).select_related("actor").last()
        refuse_run(task, step, undoing.actor if undoing else None)
    return []


def from_reinstatement(task: LockedTask, event: Event) -> list[Memory]:
    """Drops what the undo's reason taught, and what the refusals that it lifts counted against."""
    if event.data["undone"]:  # in part, so the objection stands
        return []
    undoings = task.events.filter(step=event.step_id, kind=Kind.UNDONE, seq__lt=event.seq)
    seqs = [*undoings.values_list("seq", flat=True), *event.data["lifts"]]
    return retraction.retract(task.scope, seqs, citing(event), UNDO_UNDONE)
