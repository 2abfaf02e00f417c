"""The index of what a task has seen, so that a value's source is found without reading the task's past.

It holds keyed digests of values, each with its path in the result. A result's are worked out before the lock, and
stored with one query.
"""

import json
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from hashlib import blake2b
from typing import Any, TypeVar
from zoneinfo import ZoneInfo

from django.db import connection
from django.utils import timezone

from approvals.encryption import digest_key
from approvals.sources.records import subject_of
from approvals.sources.sightings import Gap, Seen, Sighting, sightings_from_person, sightings_in
from approvals.values import abridged, storable
from taskagent.tasks.engine.outcomes import Answered, Lost, Outcome
from taskagent.tasks.models import Event, LockedTask, SeenValue, Step, Task
from taskagent.tasks.working_memory.variables import READ_VARIABLE
from taskagent.tools.builtin.ask_person import ASK_PERSON
from taskagent.tools.tool import Tool

AnyOutcome = TypeVar("AnyOutcome", bound=Outcome)
# The fields of each kind of event that hold a person's own words. A question to the agent vouches for nothing.
PERSONS_WORDS: dict[str, tuple[str, ...]] = {
    Event.Kind.INSTRUCTED: ("instruction",),
    Event.Kind.ANSWERED: ("answer", "comment"),
    Event.Kind.APPROVED: ("comment",),
    Event.Kind.REJECTED: ("comment",),
    Event.Kind.EDITED: ("after", "comment"),
    Event.Kind.CORRECTED: ("after", "comment"),
}
MAX_TALKED_ABOUT = 5
QUOTABLE = 4000  # characters
# `bulk_create` would make a query for every 166 rows on SQLite, and build each row under the lock.
INSERT = """
    INSERT INTO tasks_seenvalue (task_id, step, event, digest, seen, place) SELECT %s, %s, %s, {} ON CONFLICT DO NOTHING
"""
ROWS = {
    "sqlite": "json_extract(value, '$[0]'), json_extract(value, '$[1]'), json_extract(value, '$[2]') "
    "FROM json_each(%s) WHERE true",
    "postgresql": "(value->>0)::bigint, (value->>1)::smallint, value->>2 FROM json_array_elements(%s::json)",
}
# The ORM takes longer to build this than the database does to answer, and SQLite limits a query's parameters.
LOOK_UP = "SELECT id, digest, seen, place, task_id, step, event FROM tasks_seenvalue WHERE task_id {0} AND digest {0}"
AMONG = {"sqlite": "IN (SELECT value FROM json_each(%s))", "postgresql": "= ANY(%s::bigint[])"}


def with_sightings(task: Task, step: Step, outcome: AnyOutcome, tool: Tool | None = None) -> AnyOutcome:
    """Adds the rows for what an outcome shows, once its credentials are concealed. It can be slow: hold no lock.

    A note or a teammate's message shows nothing, as agents wrote it. Its values keep the sources that they had.
    """
    is_page = tool is not None and tool.name == READ_VARIABLE
    is_agents = tool is not None and tool.stays_in_task and not is_page
    if is_agents or task.driver == Task.Driver.SINGLE or not isinstance(outcome, Answered | Lost):
        return outcome
    action, result = step.action, outcome.result if isinstance(outcome, Answered) else None
    today = timezone.localdate(task.asked_at or task.created_at, ZoneInfo(task.zone or "UTC"))
    args, subject = action.revision.args, subject_of(action.tool, action.revision.facts["tables"])
    found = sightings_in(result, outcome.error, args, today, is_read=action.only_reads, subject=subject, is_cut=is_page)
    if isinstance(outcome, Lost):
        is_untold = task.is_outside
    else:
        is_untold = bool(outcome.images) or (task.is_outside and result is None and not outcome.error)
        found += [Sighting(Gap.RESPELT, Seen.GAP)] if outcome.images else []
    return replace(outcome, sightings=_as_rows([*found, Sighting(Gap.UNTOLD, Seen.GAP)] if is_untold else found))


def index_outcome(task: LockedTask, step: Step, outcome: Outcome) -> None:
    if isinstance(outcome, Lost) and not outcome.sightings:  # we gave up on it, so no caller has prepared it
        outcome = with_sightings(task, step, outcome)
    _insert(task, outcome.sightings, step=step.number)


def index_words(task: LockedTask, event: Event, step: Step | None) -> None:
    """Enters the values that a person gave in an event. To name a value of the call in hand is only to quote it."""
    said = [event.data.get(name) for name in PERSONS_WORDS.get(event.kind, ())]
    if not (event.actor_id and any(said)) or task.driver == Task.Driver.SINGLE:
        return
    quoted = [event.data.get("before"), *(_quotable(one) for one in _talked_about(task, event, step))]
    today = timezone.localdate(timezone=ZoneInfo(task.zone or "UTC"))
    _insert(task, _as_rows(sightings_from_person(said, today, quoted)), event=event.seq)


def look_up(task: Task, family: Collection[int], forms: Collection[str]) -> list[Sighting]:
    """Where these tasks saw these forms, the earliest first."""
    by_digest = {digest: form for form, digest in _digests(forms).items()}
    as_array = json.dumps if connection.vendor == "sqlite" else list
    with connection.cursor() as cursor:
        cursor.execute(LOOK_UP.format(AMONG[connection.vendor]), [as_array([*family]), as_array([*by_digest])])
        rows = sorted(cursor.fetchall())
    return [
        Sighting(by_digest[digest], Seen(seen), place, None if task_id == task.pk else task_id, step, event)
        for _, digest, seen, place, task_id, step, event in rows
    ]


def forget_words(task: LockedTask, step: Step) -> None:
    """Drops the values that people gave as they edited or approved the step."""
    SeenValue.objects.filter(task=task, event__in=step.events.filter(kind__in=Event.LAPSING).values("seq")).delete()


def forget_variables(task: LockedTask) -> None:
    """Drops the fields of its large results, which are most of its index. Their prose stays, so none gains trust."""
    fields = SeenValue.objects.filter(task=task, seen__in=[Seen.FIELD, Seen.RECORD, Seen.LOOKED_UP])
    if fields.filter(step__in=task.variables.values("step__number")).delete()[0]:
        _insert(task, _as_rows([Sighting(Gap.ALL, Seen.GAP)]))


def _talked_about(task: Task, event: Event, step: Step | None) -> list[Step]:
    """The calls that a person has before them. To choose one of a question's options is to give it."""
    if event.kind != Event.Kind.INSTRUCTED:
        return [step] if step and event.kind in (Event.Kind.APPROVED, Event.Kind.REJECTED) else []
    waiting = task.open_steps().pending().exclude(action__tool=ASK_PERSON.name).with_actions()
    return [*waiting[:MAX_TALKED_ABOUT], *([task.redoes] if task.redoes else [])]


def _quotable(step: Step) -> list[Any]:
    """Little enough of a call to read under the lock."""
    revision = step.action.revision
    targets = [source["value"] for source in revision.sources or () if source.get("is_target")]
    return [abridged(revision.args, QUOTABLE), targets]


def _digests(forms: Iterable[str]) -> Mapping[str, int]:
    key = digest_key()
    hashes = {form: blake2b(form.encode(errors="replace"), key=key, digest_size=8).digest() for form in forms}
    return {form: int.from_bytes(digest, signed=True) for form, digest in hashes.items()}


def _as_rows(sightings: Collection[Sighting]) -> str:
    digests = _digests({one.form for one in sightings})
    rows = [[digests[one.form], one.seen, storable(one.place)] for one in sightings]  # JSON in a text can spell a NUL
    return json.dumps(rows) if rows else ""


def _insert(task: LockedTask, rows: str, *, step: int | None = None, event: int | None = None) -> None:
    if rows:
        values: list[Any] = [task.pk, step, event, rows]
        with connection.cursor() as cursor:
            cursor.execute(INSERT.format(ROWS[connection.vendor]), values)
