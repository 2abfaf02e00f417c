"""What counts in a step."""

from collections.abc import Iterator, Mapping
from datetime import datetime
from typing import NamedTuple

from approvals.models import Action
from taskagent.insights import mistakes
from taskagent.insights.models import WAITS, Mark, Measure, Part
from taskagent.insights.sources import Entry, Subject, entries_by, microseconds
from taskagent.tasks.journal import Kind
from taskagent.tasks.models import Event, Step
from taskagent.tools.ask_person import ASK_PERSON

Status = Action.Status
ASKS = (Kind.ASKED, Kind.DRIFTED)
ANSWERS = (Kind.APPROVED, Kind.REJECTED, Kind.ANSWERED, Kind.EXPIRED)
CORRECTIONS: dict[str, str] = {Kind.EDITED: Part.EDITED, Kind.REJECTED: Part.REJECTED, Kind.CORRECTED: Part.REDONE}
KINDS = {*ASKS, *ANSWERS, *CORRECTIONS, Kind.FAILED, Kind.UNKNOWN, Kind.RETRYING}


class Call(NamedTuple):
    tool: str
    status: str
    created_at: datetime
    decided_at: datetime | None
    started_at: datetime | None
    finished_at: datetime | None


def step_marks(tasks: Mapping[int, Subject], latest_events: Mapping[int, int]) -> Iterator[Mark]:
    """`latest_events` has the id of each step's."""
    journals = entries_by("step", Event.objects.filter(step__in=latest_events, kind__in=KINDS))
    steps = Step.objects.filter(pk__in=latest_events).order_by()
    for pk, task_id, *columns in steps.values_list("pk", "task", *(f"action__{name}" for name in Call._fields)):
        for mark in _marks(tasks[task_id], Call(*columns), journals[pk]):
            mark.step_id, mark.event_id = pk, mark.event_id or latest_events[pk]
            yield mark


def _marks(task: Subject, call: Call, journal: list[Entry]) -> Iterator[Mark]:
    is_question = call.tool == ASK_PERSON.name
    asks = [entry for entry in journal if entry.kind in ASKS]
    for entry in asks:
        yield task.mark(Measure.ASK, "", Part.QUESTION if is_question else Part.APPROVAL, entry)
    if asks:
        yield from _wait(task, call, asks[-1], journal)
    if not is_question:
        yield from _troubles(task, call, journal)
        yield from _outcome(task, call, journal)


def _wait(task: Subject, call: Call, ask: Entry, journal: list[Entry]) -> Iterator[Mark]:
    answers = [entry for entry in journal if entry.kind in ANSWERS and entry.id > ask.id]
    if not answers or not call.decided_at or call.status == Status.CANCELLED:
        return
    length = microseconds(call.decided_at - ask.created_at)
    bucket = next(part for part, seconds in WAITS.items() if length < seconds * 10**6)
    yield task.mark(Measure.WAIT, "", bucket, answers[-1], microseconds=length)
    rule = next((entry.data.get("rule") for entry in journal if entry.kind == Kind.ASKED), "")
    if rule and (ruling := _ruling(journal)):
        yield task.mark(Measure.RULING, rule, CORRECTIONS.get(ruling.kind, Part.APPROVED), ruling)


def _ruling(journal: list[Entry]) -> Entry | None:
    """The sternest thing that a person did."""
    latest = {entry.kind: entry for entry in journal}
    return latest.get(Kind.REJECTED) or latest.get(Kind.EDITED) or latest.get(Kind.APPROVED)


def _troubles(task: Subject, call: Call, journal: list[Entry]) -> Iterator[Mark]:
    for entry in journal:
        if entry.kind in CORRECTIONS:
            yield task.mark(Measure.CORRECTION, "", CORRECTIONS[entry.kind], entry)
        if entry.kind in CORRECTIONS or entry.kind == Kind.FAILED:
            yield task.mark(Measure.MISTAKE, mistakes.in_call(call.tool, entry, journal[0]), entry=entry)
        if entry.kind == Kind.RETRYING:
            yield task.mark(Measure.RETRY, call.tool, entry=entry)


def _outcome(task: Subject, call: Call, journal: list[Entry]) -> Iterator[Mark]:
    """A call whose answer was lost has no length: it ends when somebody says what happened."""
    if lost := next((entry for entry in journal if entry.kind == Kind.UNKNOWN), None):
        yield task.mark(Measure.CALL, call.tool, Part.LOST, lost)
    elif call.started_at and call.finished_at:
        part = Part.SUCCEEDED if call.status == Status.SUCCEEDED else Part.FAILED
        length = microseconds(call.finished_at - call.started_at)
        yield task.mark(Measure.CALL, call.tool, part, at=call.finished_at, microseconds=length)
    elif call.status == Status.FAILED:
        yield task.mark(Measure.CALL, call.tool, Part.MALFORMED, at=call.created_at)
