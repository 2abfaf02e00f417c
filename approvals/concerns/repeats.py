"""A write that was already made, in this task or lately in another."""

import re
from collections.abc import Iterator, Sequence
from datetime import timedelta

from approvals.analysis import Kind
from approvals.analysis.facts import CHANGES
from approvals.concerns.concern import Concern, ConcernKind
from approvals.concerns.origins import LOCAL
from approvals.concerns.situation import ASKED_FOR, Past, Situation, mentions
from approvals.models import Action
from approvals.phrases import say
from approvals.sources.source import Shape

Status = Action.Status
MADE = (Status.SUCCEEDED, Status.RUNNING, Status.UNKNOWN)
LATELY = timedelta(hours=12)  # less than a day, so that a daily job's second run is no repeat
LATELY_FOR_A_RECORD = timedelta(days=6)  # and less than a week
ROUTINE_AFTER = 3  # other tasks that made it
BATCH = re.compile(r"\blimit \d\d", re.IGNORECASE)


def repeats(call: Situation) -> Iterator[Concern]:
    if not _does_harm_twice(call):
        return
    same = [one for one in call.past if one.fingerprint == call.fingerprint and not one.is_replaced]
    same = [one for one in same if one.undone != Action.Undone.WHOLLY]
    own = [one for one in same if one.task == call.task]
    others = [one for one in same if one.task != call.task and one.status in MADE]
    if made := next((one for one in own if one.status in MADE), None):
        if not _has_changed_since(call, made):
            yield _already(call, made)
    elif waiting := next((one for one in own if one.status in Action.UNSTARTED), None):
        if not _has_changed_since(call, waiting):
            text = say("This very call is already waiting in this task.")
            yield Concern(ConcernKind.REPEAT, text, action=waiting.action)
    elif others and _is_duplicate(call, others):
        yield _already(call, others[0])


def _already(call: Situation, made: Past) -> Concern:
    is_done = made.status == Status.SUCCEEDED
    if made.task == call.task and is_done:
        text = say("This task has already made this very call.")
    elif made.task == call.task:
        text = say("This task has already started this very call, and it may have taken effect.")
    elif is_done:
        text = say("Task {task} has already made this very call.", task=made.task)
    else:
        text = say("Task {task} has already started this very call, and it may have taken effect.", task=made.task)
    return Concern(ConcernKind.REPEAT, text, action=made.action)


def _does_harm_twice(call: Situation) -> bool:
    """Not so for tests, builds and other programs that change nothing that we know of, or for writing a file again."""
    if call.is_repeatable or call.fetches:
        return False
    if call.is_coding or call.facts.programs:
        is_local = bool(call.facts.hosts) and all(map(LOCAL.match, call.facts.hosts))
        return call.sends and not is_local and "git" not in call.facts.programs
    if call.facts.tables and call.facts.kind == Kind.DELETE and BATCH.search(str(call.values)[:4000]):
        return False  # each run takes the next rows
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
    shapes = {source.shape for source in call.sources}
    # A schedule repeats what its goal says. An amount for a record that it found is not due again.
    is_found = any(one.shape == Shape.ID and one.origin not in ASKED_FOR for one in call.targets)
    is_scheduled = call.schedule and any(one.schedule == call.schedule for one in others)
    if is_scheduled and not (is_found and Shape.NUMBER in shapes):
        return False
    if len({one.task for one in others}) >= ROUTINE_AFTER:
        return False
    is_daily = others[0].at - others[-1].at > LATELY
    if is_daily or call.now - others[0].at > (LATELY_FOR_A_RECORD if Shape.ID in shapes else LATELY):
        return False
    # Deleting a record again, or setting its field to the same value, does no further harm.
    is_message = call.sends and Shape.ADDRESS in shapes
    is_amount = Shape.NUMBER in shapes and (call.sends or Shape.ID in shapes)
    return is_message or is_amount or (call.has_goal_of(others[0]) and call.facts.kind != Kind.DELETE)
