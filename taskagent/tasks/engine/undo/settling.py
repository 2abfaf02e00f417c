"""Squares a step's record with what came of its call."""

from approvals.phrases import say, sentences
from approvals.undoability import Extent, Undoability
from taskagent.tasks.engine.journal import Kind, record
from taskagent.tasks.engine.outcomes import Answered, Lost, Outcome
from taskagent.tasks.engine.undo.records import Sealed, discard, is_promised, kept_for, store
from taskagent.tasks.engine.undo.state import undoability_of
from taskagent.tasks.models import LockedTask, Step


def discard_unless_made(step: Step, outcome: Outcome) -> None:
    """A tool keeps its record before its change is final, so the change may still have failed."""
    may_be_made = isinstance(outcome, Lost) or (isinstance(outcome, Answered) and not outcome.error)
    if outcome.kept and not may_be_made:
        discard(step)


def store_late(step: Step, sealed: Sealed) -> None:
    """A person has said what became of the call, and the result that its inverse needs has arrived only now."""
    if (kept := kept_for(step)) is None or kept.extent == Extent.NOT:
        store(step, sealed)


def tell_of_smaller_record(task: LockedTask, step: Step, kept: Undoability | None = None) -> None:
    """Journals it if a call that succeeded can be undone less than its card said. Knowing `kept` spares a query."""
    promise = step.action.revision.undoability
    if not is_promised(step) or (kept and not kept.is_less_than(promise)):
        return
    if not (allows := undoability_of(task.step(step.pk))).is_less_than(promise):
        return
    new = [gap for gap in allows.gaps if gap not in promise.gaps]
    values = {"tool": step.action.tool, "why": sentences(*new) if new else ""}
    if allows.extent == Extent.NOT:
        summary = say("{tool} cannot be undone after all. {why}", **values)
    else:
        summary = say("Less of {tool} can be undone than its card said. {why}", **values)
    record(task, Kind.WARNING, summary, step=step, undoability=allows.extent.value)
