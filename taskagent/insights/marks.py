"""What counts in a task and in its steps, worked out from the journal."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from typing import Any, NamedTuple

from django.db.models import QuerySet
from django.db.models.functions import Coalesce

from approvals.arguments import changes
from approvals.models import Action
from memory.digests import digest
from memory.entries.lessons import PARTICULARS
from memory.models import SkillUse
from taskagent.accounts.models import SIMULATED
from taskagent.insights.models import NO_AGENT, NO_CONCERN, NO_TYPE, WAITS, Mark, Measure, Part
from taskagent.tasks.engine.journal import Kind
from taskagent.tasks.models import BackgroundCall, Event, Step, Task, Usage
from taskagent.teams.models import Attempt
from taskagent.tools.builtin.ask_person import ASK_PERSON

Driver = Task.Driver
TASK_KINDS = (Kind.ENDED, Kind.REVIEWED, Kind.REINSTATED, Kind.RETURNED, Kind.WARNING)
Status = Action.Status
ASKS = (Kind.ASKED, Kind.DRIFTED)
ANSWERS = (Kind.APPROVED, Kind.REJECTED, Kind.ANSWERED, Kind.EXPIRED)
CORRECTIONS: dict[str, str] = {
    Kind.EDITED: Part.EDITED,
    Kind.REJECTED: Part.REJECTED,
    Kind.CORRECTED: Part.REDONE,
    Kind.UNDONE: Part.UNDONE,
}
STEP_KINDS = {*ASKS, *ANSWERS, *CORRECTIONS, Kind.TAKEN_BACK, Kind.FAILED, Kind.UNKNOWN, Kind.RETRYING}


class EventRow(NamedTuple):
    id: int
    kind: str
    data: dict[str, Any]
    created_at: datetime


class CallRow(NamedTuple):
    tool: str
    status: str
    created_at: datetime
    decided_at: datetime | None
    started_at: datetime | None
    finished_at: datetime | None
    undone: str


@dataclass(frozen=True)
class TaskRow:
    """The few columns of a task that counting reads."""

    id: int
    agent_id: int
    type_id: int | None
    agent__name: str
    requester__name: str
    team__name: str | None
    parent__team__name: str | None
    attempt__member: str | None
    began: datetime
    created_at: datetime
    driver: str
    undo_by_id: int | None
    skill_id: int | None
    status: str
    accepted: bool | None
    input_tokens: int
    output_tokens: int
    cached_tokens: int
    unpriced_tokens: int
    estimated_tokens: int
    cost: Decimal
    worked_seconds: float
    last_seq: int

    @classmethod
    def read(cls, ids: Collection[int]) -> dict[int, "TaskRow"]:
        tasks = Task.objects.filter(pk__in=ids).annotate(began=Coalesce("parent__created_at", "created_at"))
        return {row[0]: cls(*row) for row in tasks.values_list(*cls.__dataclass_fields__)}

    @property
    def is_member(self) -> bool:
        return self.attempt__member is not None

    @property
    def role(self) -> str:
        if self.is_member:
            return f"{self.parent__team__name} / {self.attempt__member}"
        return f"{self.team__name} / lead" if self.team__name else self.agent__name

    def mark(self, measure: str, label: str = "", part: str = "", entry: EventRow | None = None, **more: Any) -> Mark:
        return Mark(
            task_id=self.id,
            agent_id=self.agent_id,
            type_id=self.type_id or NO_TYPE,
            week=monday_of(self.began.astimezone(UTC).date()),
            measure=measure,
            label=label,
            part=part,
            **({"event_id": entry.id, "at": entry.created_at} if entry else {"at": self.created_at}) | more,
        )


def task_marks(tasks: Mapping[int, TaskRow]) -> Iterator[Mark]:
    """The marks of these tasks as wholes."""
    tasks = _without_undos(tasks)
    verdicts = Event.objects.filter(task__in=tasks, kind__in=TASK_KINDS)
    journals, shares = _entries_by("task", verdicts), _members_usage(tasks)
    for call in BackgroundCall.objects.filter(task__in=tasks).defer("answer"):
        task = tasks[call.task_id or 0]
        yield task.mark(Measure.WORK, call.purpose, call.outcome, at=call.created_at, **_amounts(call.usage))
        if call.purpose == BackgroundCall.Purpose.SKILL_CHOICE:
            shares[task.id] += call.usage
    for task in tasks.values():
        yield from _member_results(task, journals[task.id]) if task.is_member else _task_and_driver(task)
        for result in _by_result(journals[task.id]):
            yield from _verdict(task, result)
        if task.driver not in (Driver.OUTSIDE, Driver.SINGLE):
            yield task.mark(Measure.WORK, task.role, Part.OWN, **_amounts(Usage.of(task) - shares[task.id]))
    yield from _savings(tasks)


def mark_of_lone_call(call: BackgroundCall) -> Mark:
    """The mark of a background call that served no one task."""
    where = {"agent_id": NO_AGENT, "type_id": NO_TYPE, "week": monday_of(call.created_at.astimezone(UTC).date())}
    what = {"measure": Measure.WORK, "label": call.purpose, "part": call.outcome}
    return Mark(at=call.created_at, **where, **what, **_amounts(call.usage))


def step_marks(tasks: Mapping[int, TaskRow], latest_events: Mapping[int, int]) -> Iterator[Mark]:
    """The marks of the steps in `latest_events`, which maps each step's id to that of its latest event."""
    journals = _entries_by("step", Event.objects.filter(step__in=latest_events, kind__in=STEP_KINDS))
    steps = Step.objects.filter(pk__in=latest_events, task__in=_without_undos(tasks)).order_by()
    for pk, task_id, *columns in steps.values_list("pk", "task", *(f"action__{name}" for name in CallRow._fields)):
        for mark in _marks_of_call(tasks[task_id], CallRow(*columns), journals[pk]):
            mark.step_id, mark.event_id = pk, mark.event_id or latest_events[pk]
            yield mark


def first_mistakes_like(marks: Iterable[Mark]) -> QuerySet[Mark]:
    keys = {mark.label for mark in marks if mark.measure == Measure.MISTAKE}
    return Mark.objects.filter(measure=Measure.MISTAKE, label__in=keys, part=Part.FIRST)


def label_repeats(marks: Iterable[Mark]) -> None:
    """Labels the earliest mistake of each key as the first, and the others as repeats.

    The marks must include each key's first so far. Tasks are counted in any order, so it may turn out to be a repeat.
    """
    seen = set()
    for mark in sorted(
        (one for one in marks if one.measure == Measure.MISTAKE), key=lambda one: (one.at, one.event_id)
    ):
        mark.part = Part.AGAIN if mark.label in seen else Part.FIRST
        seen.add(mark.label)


def monday_of(day: date) -> date:
    return day - timedelta(days=day.weekday())


def _without_undos(tasks: Mapping[int, TaskRow]) -> dict[int, TaskRow]:
    """An undo is no work of an agent's. It counts once, as a correction in the task whose call it reverses."""
    return {pk: task for pk, task in tasks.items() if task.undo_by_id is None}


def _entries_by(owner: str, events: QuerySet[Event]) -> dict[int, list[EventRow]]:
    """The events in order, by the id of their `owner`, which is "task" or "step"."""
    found = defaultdict(list)
    for key, *columns in events.order_by("seq").values_list(owner, *EventRow._fields):
        found[key].append(EventRow(*columns))
    return found


def _microseconds(span: timedelta) -> int:
    return max(span // timedelta(microseconds=1), 0)


def _task_and_driver(task: TaskRow) -> Iterator[Mark]:
    yield task.mark(Measure.TASK, "", Part.SIMULATED if task.requester__name == SIMULATED else "")
    if task.driver == Driver.SKILL:
        yield task.mark(Measure.DRIVER, "", Part.SKILL)
    elif task.driver == Driver.MODEL:
        yield task.mark(Measure.DRIVER, "", Part.HANDED_OVER if task.skill_id else Part.MODEL)


def _member_results(member: TaskRow, journal: list[EventRow]) -> Iterator[Mark]:
    for entry in journal:
        if entry.kind == Kind.RETURNED:
            yield member.mark(Measure.RESULT, member.role, Part.RETURNED, entry)
    if member.status == Task.Status.SUCCEEDED and member.accepted is None:
        yield member.mark(Measure.RESULT, member.role, Part.ACCEPTED)


def _by_result(journal: list[EventRow]) -> list[list[EventRow]]:
    """Splits the journal at each ending. A task that goes on after its end has another result, judged afresh."""
    results: list[list[EventRow]] = []
    for entry in journal:
        if entry.kind == Kind.ENDED or not results:
            results.append([])
        results[-1].append(entry)
    return results


def _verdict(task: TaskRow, result: list[EventRow]) -> Iterator[Mark]:
    """Marks how a result was judged. Repeated refusals count once, and the last review outranks the check."""
    reviews: list[EventRow] = []
    for entry in result:
        if entry.kind == Kind.REVIEWED:
            reviews.append(entry)
        elif entry.data.get("lifts"):
            reviews = [one for one in reviews if not one.data.get("by_undo")]
    # An undo's refusal is no second correction, beside the undo.
    if refusals := [entry for entry in reviews if not (entry.data.get("accepted") or entry.data.get("by_undo"))]:
        yield task.mark(Measure.CORRECTION, "", Part.REFUSED, refusals[-1])
        yield task.mark(Measure.MISTAKE, _result_mistake(task, refusals[-1]), entry=refusals[-1])
    if reviews:
        part = Part.ACCEPTED if reviews[-1].data.get("accepted") else Part.REFUSED
        yield task.mark(Measure.RESULT, task.role, part, reviews[-1])
    elif unmet := [entry for entry in result if "unmet" in entry.data]:
        yield task.mark(Measure.RESULT, task.role, Part.UNMET, unmet[-1])


def _amounts(usage: Usage) -> dict[str, Any]:
    amounts = {
        "tokens": usage.tokens,
        "cached_tokens": usage.cached_tokens,
        "unpriced_tokens": usage.unpriced_tokens,
        "estimated_tokens": usage.estimated_tokens,
        "microdollars": round(usage.cost * 10**6),
        "microseconds": round(usage.worked_seconds * 10**6),
    }
    return {name: max(amount, 0) for name, amount in amounts.items()}


def _members_usage(tasks: Mapping[int, TaskRow]) -> dict[int, Usage]:
    """The part of each team's usage that is its members', who are counted separately."""
    teams = [task.id for task in tasks.values() if task.driver == Driver.TEAM]
    shares: dict[int, Usage] = defaultdict(Usage)
    for team, counted in Attempt.objects.filter(subtask__parent__in=teams).values_list("subtask__parent", "counted"):
        shares[team] += Usage.from_json(counted)
    return shares


def _savings(tasks: Mapping[int, TaskRow]) -> Iterator[Mark]:
    skilled = [task.id for task in tasks.values() if task.skill_id]
    uses = SkillUse.objects.filter(task_id__in=skilled, tokens_saved__gt=0)
    for task_id, skill, tokens in uses.values_list("task_id", "skill__name", "tokens_saved"):
        yield tasks[task_id or 0].mark(Measure.SAVING, skill, tokens=round(tokens))


def _marks_of_call(task: TaskRow, call: CallRow, journal: list[EventRow]) -> Iterator[Mark]:
    is_question = call.tool == ASK_PERSON.name
    taken_back = max((entry.id for entry in journal if entry.kind == Kind.TAKEN_BACK), default=0)
    journal = [entry for entry in journal if entry.kind != Kind.APPROVED or entry.id > taken_back]
    undoing = next((entry for entry in reversed(journal) if entry.kind == Kind.UNDONE and call.undone), None)
    journal = [entry for entry in journal if entry.kind != Kind.UNDONE or entry is undoing]
    if undoing:
        yield task.mark(Measure.UNDONE, call.tool, entry=undoing)
        if rule := undoing.data["rule"]:
            yield task.mark(Measure.UNDONE_BY_RULE, rule, entry=undoing)
    asks = [entry for entry in journal if entry.kind in ASKS]
    for entry in asks:
        yield task.mark(Measure.ASK, "", Part.QUESTION if is_question else Part.APPROVAL, entry)
    if asks:
        yield from _wait(task, call, asks[-1], journal)
    if not is_question:
        yield from _corrections_and_mistakes(task, call, journal)
        yield from _outcome(task, call, journal)
        yield from _concerns(task, call, journal)


def _wait(task: TaskRow, call: CallRow, ask: EventRow, journal: list[EventRow]) -> Iterator[Mark]:
    answers = [entry for entry in journal if entry.kind in ANSWERS and entry.id > ask.id]
    if not answers or not call.decided_at or call.status == Status.CANCELLED:
        return
    length = _microseconds(call.decided_at - ask.created_at)
    bucket = next(part for part, seconds in WAITS.items() if length < seconds * 10**6)
    yield task.mark(Measure.WAIT, "", bucket, answers[-1], microseconds=length)
    rule = next((entry.data.get("rule") for entry in journal if entry.kind == Kind.ASKED), "")
    if rule and (ruling := _ruling(journal)):
        yield task.mark(Measure.RULING, rule, CORRECTIONS.get(ruling.kind, Part.APPROVED), ruling)


def _concerns(task: TaskRow, call: CallRow, journal: list[EventRow]) -> Iterator[Mark]:
    """Marks what people made of a call, under each kind of concern that its card showed them at the time."""
    if not (ruling := _ruling(journal)) or (ruling.kind == Kind.APPROVED and not _was_approved(call)):
        return
    decision = _ruling([entry for entry in journal if entry.kind != Kind.UNDONE])
    if decision and "concerns" in decision.data:
        for kind in decision.data["concerns"] or [NO_CONCERN]:
            yield task.mark(Measure.CONCERN, kind, CORRECTIONS.get(ruling.kind, Part.APPROVED), ruling)


def _was_approved(call: CallRow) -> bool:
    """Whether its approvals made a quorum. A call that expired or was withdrawn has a time of decision too."""
    return bool(call.started_at) or call.status == Status.APPROVED


def _ruling(journal: list[EventRow]) -> EventRow | None:
    """A person's rejection, else their undo, else their edit, else their approval."""
    latest = {entry.kind: entry for entry in journal}
    return next(filter(None, map(latest.get, (Kind.REJECTED, Kind.UNDONE, Kind.EDITED, Kind.APPROVED))), None)


def _corrections_and_mistakes(task: TaskRow, call: CallRow, journal: list[EventRow]) -> Iterator[Mark]:
    for entry in journal:
        if entry.kind in CORRECTIONS:
            yield task.mark(Measure.CORRECTION, "", CORRECTIONS[entry.kind], entry)
        if entry.kind in CORRECTIONS or entry.kind == Kind.FAILED:
            yield task.mark(Measure.MISTAKE, _call_mistake(call.tool, entry, journal[0]), entry=entry)
        if entry.kind == Kind.RETRYING:
            yield task.mark(Measure.RETRY, call.tool, entry=entry)


def _outcome(task: TaskRow, call: CallRow, journal: list[EventRow]) -> Iterator[Mark]:
    """Marks how the call ended. One whose answer was lost has no length, as it ends when a person settles it."""
    if lost := next((entry for entry in journal if entry.kind == Kind.UNKNOWN), None):
        yield task.mark(Measure.CALL, call.tool, Part.LOST, lost)
    elif call.started_at and call.finished_at:
        part = Part.SUCCEEDED if call.status == Status.SUCCEEDED else Part.FAILED
        length = _microseconds(call.finished_at - call.started_at)
        yield task.mark(Measure.CALL, call.tool, part, at=call.finished_at, microseconds=length)
    elif call.status == Status.FAILED:
        yield task.mark(Measure.CALL, call.tool, Part.MALFORMED, at=call.created_at)


def _call_mistake(tool: str, entry: EventRow, opening: EventRow) -> str:
    """The key of a failure, an edit or an objection. `opening` is the event that presented the call."""
    if entry.kind == Kind.FAILED:
        error = entry.data.get("error") or entry.data.get("why", "")
        return _mistake_key("failure", tool, _words(PARTICULARS.sub("_", error[:1000])))
    if edits := changes(entry.data.get("before", {}), entry.data.get("after", {})):
        return _mistake_key("edit", tool, {name: sides.get("after") for name, sides in edits.items()})
    return _mistake_key(
        "objection", tool, _words(entry.data.get("comment", "")) or opening.data.get("args") or entry.id
    )


def _result_mistake(task: TaskRow, review: EventRow) -> str:
    """The key of a refused result. With no comment, it is unlike any other."""
    return _mistake_key("refusal", task.type_id, _words(review.data.get("comment", "")) or review.id)


def _mistake_key(*parts: object) -> str:
    return digest(*parts)[:24]


def _words(text: str) -> list[str]:
    return text.casefold().split()
