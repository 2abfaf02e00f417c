"""A write that was already made, in this task or lately in another."""

from collections.abc import Iterator, Sequence
from datetime import timedelta

from approvals.analysis import Kind
from approvals.analysis.facts import CHANGES
from approvals.concerns.concern import Concern, ConcernKind
from approvals.concerns.situation import Past, Situation, mentions
from approvals.models import Action
from approvals.phrases import say
from approvals.sources.source import Shape

Status = Action.Status
MADE = (Status.SUCCEEDED, Status.RUNNING, Status.UNKNOWN)
LATELY = timedelta(hours=12)  # less than a day, so that a daily job's second run is no repeat
LATELY_FOR_A_RECORD = timedelta(days=6)  # and less than a week
ROUTINE_AFTER = 3  # other tasks that made it


def repeats(call: Situation) -> Iterator[Concern]:
    if not _does_harm_twice(call):
        return
    same = [one for one in call.past if one.fingerprint == call.fingerprint and not one.is_replaced]
    own = [one for one in same if one.task == call.task]
    others = [one for one in same if one.task != call.task and one.status in MADE]
    if made := next((one for one in own if one.status in MADE), None):
        if not _has_changed_since(call, made):
            yield Concern(ConcernKind.REPEAT, say("This task has already made this very call."), action=made.action)
    elif waiting := next((one for one in own if one.status in Action.UNSTARTED), None):
        if not _has_changed_since(call, waiting):
            text = say("This very call is already waiting in this task.")
            yield Concern(ConcernKind.REPEAT, text, action=waiting.action)
    elif others and _is_duplicate(call, others):
        text = say("Task {task} made this very call on {day}.", task=others[0].task, day=others[0].at.date())
        yield Concern(ConcernKind.REPEAT, text, action=others[0].action)


def _does_harm_twice(call: Situation) -> bool:
    """Not so for tests, builds and other programs that change nothing that we know of, or for writing a file again."""
    if call.is_repeatable or call.fetches:
        return False
    if call.is_coding or call.facts.programs:
        return call.sends and "git" not in call.facts.programs
    is_file = bool(call.facts.paths & call.facts.targets)
    return not is_file and bool(call.facts.kinds & {*CHANGES, Kind.UNKNOWN})


def _has_changed_since(call: Situation, made: Past) -> bool:
    """Whether a later step may have undone the call, or given it something new to do."""
    later = [one for one in call.steps if one.action > made.action and not one.only_reads]
    later = [one for one in later if one.status in (*MADE, *Action.UNSTARTED)]
    if call.is_code or call.facts.paths or not call.targets:
        return bool(later) and (not call.sends or bool(call.facts.programs or call.facts.paths))
    return not call.sends and any(mentions(one.args_json, target.value) for one in later for target in call.targets)


def _is_duplicate(call: Situation, others: Sequence[Past]) -> bool:
    """Whether what other tasks have made was the same piece of work, and no routine."""
    if call.is_coding or call.facts.programs or not call.targets:
        return False
    if call.schedule and any(one.schedule == call.schedule for one in others):
        return False
    if len({one.task for one in others}) >= ROUTINE_AFTER:
        return False
    shapes = {source.shape for source in call.sources}
    is_daily = others[0].at - others[-1].at > LATELY
    if is_daily or call.now - others[0].at > (LATELY_FOR_A_RECORD if Shape.ID in shapes else LATELY):
        return False
    # Deleting a record again, or setting its field to the same value, does no further harm.
    is_message = call.sends and Shape.ADDRESS in shapes
    is_amount = Shape.NUMBER in shapes and (call.sends or Shape.ID in shapes)
    return is_message or is_amount or (call.has_goal_of(others[0]) and call.facts.kind != Kind.DELETE)
