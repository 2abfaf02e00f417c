"""Whether a call has been undone, and whether it can be. Nothing here reads a record's data, or asks a tool."""

from collections.abc import Mapping
from typing import Any

from django.conf import settings

from approvals.models import Action
from approvals.phrases import restored, say, sentences
from approvals.undoability import NOT_KEPT, Extent, Undoability, not_at_all
from taskagent.tasks.engine.undo.records import EXPIRED, UNREADABLE, is_promised, kept_for, outcome_of
from taskagent.tasks.models import Event, Step
from taskagent.tools.undo.record import Fate

PREFETCH = ("kept", "action__undos")  # for a list of steps. Only those that have an undo then cost a query
PREVIEW_KIND = "undo"
WRITTEN = (Fate.RESTORED, Fate.OVERWRITTEN)
LEFT = (Fate.CONFLICT, Fate.BLOCKED)
NOTHING_LEFT = say("Nothing is left to restore: all is as it was before the call.")
NOTHING_RECORDED = say("Nothing was recorded from which to undo it.")
UNDONE = say("It has already been undone.")
Status = Action.Status


def count_in(preview: Mapping[str, Any] | None, *fates: Fate) -> int:
    """How many rows, files or commits have one of these fates, by the preview of a call of `undo`."""
    return sum(counts.get(fate, 0) for counts in (preview or {}).get("counts", {}).values() for fate in fates)


def plan_of(undo: Action) -> Mapping[str, Any]:
    """What a call of `undo` would do, and once it has succeeded, what it did."""
    return outcome_of(undo) or undo.revision.preview or {}


def notes_of(undo: Action) -> list[str]:
    """What triggers may do to it, and once it has succeeded, what came out otherwise than planned."""
    found = (outcome_of(undo) or {}) if undo.status == Status.SUCCEEDED else plan_of(undo)
    return [restored(note["text"], note["wording"]) for note in found.get("notes", ())] if restores(undo) else []


def restores(undo: Action) -> bool:
    """Whether it is a call of our own `undo`, and not of an inverse tool, whatever that is named."""
    return bool(undo.undoes_id) and (undo.revision.preview or {}).get("kind") == PREVIEW_KIND


def took_effect(undo: Action) -> bool:
    """Whether the undo succeeded, and did not leave everything as it was."""
    if restores(undo) and not count_in(plan_of(undo), *WRITTEN):
        return False
    if undo.status == Status.FAILED and undo.started_at:
        return _succeeded_late(undo.step)
    return undo.status == Status.SUCCEEDED


def left_by(undo: Action) -> int:
    return count_in(plan_of(undo), *LEFT) if restores(undo) else 0


def open_undo(action: Action) -> Action | None:
    """The undo of this action that waits or runs, or whose outcome is unknown."""
    return next((one for one in action.undos.all() if one.status in Action.OPEN), None)


def standing_undos(action: Action) -> list[Action]:
    """The undos of this action that took effect, and have not been undone in their turn."""
    return [one for one in _made_undos(action) if how_undone(one) != Extent.WHOLLY]


def how_undone(action: Action) -> Extent:
    """Wholly means all that its record holds. It is partly if conflicts were left, or an undo was partly undone."""
    if not standing_undos(action):
        return Extent.NOT
    made = _made_undos(action)
    is_turned_back = any(later.pk > made[-1].pk for one in made for later in standing_undos(one))
    return Extent.PARTLY if left_by(made[-1]) or is_turned_back else Extent.WHOLLY


def undoability_of(step: Step) -> Undoability:
    """Until the call has succeeded, what its card promises. Then what its record allows, for as long as that lasts."""
    action = step.action
    if _changed_nothing(action) or not took_place(step):
        return action.revision.undoability
    if (kept := kept_for(step)) is None:
        promise = action.revision.undoability
        return promise if promise.extent == Extent.NOT else not_at_all(NOTHING_RECORDED)
    if kept.extent != Extent.NOT and (kept.has_expired or kept.is_unreadable):
        return not_at_all(EXPIRED if kept.has_expired else UNREADABLE)
    return kept.undoability


def why_not_undoable(step: Step) -> str:
    """Why no undo of the step can be asked for now, or "". One may still turn out to have nothing left to restore."""
    action = step.action
    if action.status == Status.UNKNOWN:
        return say("It is unknown whether it took effect. Someone must say so first.")
    if action.status == Status.RUNNING:
        return say("It is still running.")
    if not took_place(step):
        if action.status == Status.FAILED and action.started_at:
            return say("It failed, so there is nothing to undo.")
        return say("It did not run, so there is nothing to undo.")
    if _changed_nothing(action):
        return say("It changed nothing, so there is nothing to undo.")
    return (why_undone(action) if is_promised(step) else "") or _why_no_record(step)


def why_undone(action: Action) -> str:
    """Why the undos that it already has stand in the way of another, or ""."""
    if undo := open_undo(action):
        if undo.status == Status.UNKNOWN:
            return say(
                "It is unknown whether its undo, action {id}, took effect. Someone must say so first.", id=undo.pk
            )
        return say("An undo of it is already waiting or running: action {id}.", id=undo.pk)
    return UNDONE if how_undone(action) == Extent.WHOLLY else why_inverse_is_spent(action)


def why_inverse_is_spent(action: Action) -> str:
    """An inverse call runs once. It cannot see that its work is done, or that the call was made again with a new id."""
    if (made := next((one for one in _made_undos(action) if not restores(one)), None)) is None:
        return ""
    if again := standing_undos(made):
        return say("Its undo was reversed by action {id}, so that is the call to undo.", id=again[-1].pk)
    return UNDONE


def _changed_nothing(action: Action) -> bool:
    return action.only_reads or (restores(action) and not count_in(action.revision.preview, *WRITTEN))


def took_place(step: Step) -> bool:
    """Whether it succeeded. A person may have said that it did not, before a late answer said that it did."""
    if step.action.status == Status.FAILED and kept_for(step):
        return _succeeded_late(step)
    return step.action.status == Status.SUCCEEDED


def _succeeded_late(step: Step) -> bool:
    return any("error" not in late.data for late in step.events.filter(kind=Event.Kind.LATE))


def _why_no_record(step: Step) -> str:
    if (allows := undoability_of(step)).extent != Extent.NOT:
        return ""
    gaps = allows.gaps or (() if settings.UNDO_DAYS else (NOT_KEPT,))
    return sentences(*gaps) if kept_for(step) and gaps else sentences(*dict.fromkeys([NOTHING_RECORDED, *gaps]))


def _made_undos(action: Action) -> list[Action]:
    return sorted(filter(took_effect, action.undos.all()), key=lambda one: one.pk)
