"""A stretch of a task's journal, as one row for each step and one for each event outside a step."""

from dataclasses import dataclass
from functools import cached_property

from django.db.models import Case, Exists, OuterRef, Prefetch, QuerySet, When

from approvals.models import Decision
from taskagent.tasks.models import Event, Task
from taskagent.tools.ask_person import ASK_PERSON

WINDOW = 200  # events, which make about fifty rows
MARKS: dict[str, tuple[str, str]] = {  # each kind's icon and tone
    Event.Kind.SUBMITTED: ("person", "neutral"),
    Event.Kind.SKILL: ("skill", "neutral"),
    Event.Kind.RECALLED: ("memory", "active"),
    Event.Kind.ALLOWED: ("right", "neutral"),
    Event.Kind.ASKED: ("pause", "pause"),
    Event.Kind.DENIED: ("close", "bad"),
    Event.Kind.EDITED: ("person", "active"),
    Event.Kind.APPROVED: ("person", "good"),
    Event.Kind.REJECTED: ("close", "neutral"),
    Event.Kind.ANSWERED: ("person", "good"),
    Event.Kind.SUCCEEDED: ("good", "good"),
    Event.Kind.FAILED: ("bad", "bad"),
    Event.Kind.UNKNOWN: ("bad", "pause"),
    Event.Kind.WARNING: ("bad", "pause"),
    Event.Kind.RETRYING: ("clock", "pause"),
    Event.Kind.HANDED_OVER: ("right", "active"),
    Event.Kind.NOTED: ("file", "neutral"),
    Event.Kind.FOLDED: ("file", "neutral"),
    Event.Kind.INSTRUCTED: ("person", "active"),
    Event.Kind.PAUSED: ("pause", "pause"),
    Event.Kind.RESUMED: ("active", "active"),
    Event.Kind.RETRIED: ("active", "active"),
    Event.Kind.PURGED: ("close", "neutral"),
    Event.Kind.LEARNED: ("memory", "active"),
    Event.Kind.REVIEWED: ("person", "neutral"),
    Event.Kind.PLANNED: ("tasks", "neutral"),
    Event.Kind.DELEGATED: ("right", "active"),
    Event.Kind.REPORTED: ("left", "neutral"),
    Event.Kind.RETURNED: ("bad", "pause"),
    Event.Kind.REASSIGNED: ("person", "active"),
    Event.Kind.REPRIORITISED: ("up", "neutral"),
    Event.Kind.DROPPED: ("close", "pause"),
    Event.Kind.MESSAGE: ("mail", "neutral"),
    Event.Kind.MERGED: ("good", "good"),
}


@dataclass
class Timeline:
    """A row is the event that opens it. The rows here are those that open after `after`, up to `until`."""

    task: Task
    after: int
    until: int

    @classmethod
    def following(cls, task: Task, seq: int) -> "Timeline":
        after = min(max(seq, 0), task.last_seq)
        return cls(task, after, min(after + WINDOW, task.last_seq))

    @classmethod
    def up_to(cls, task: Task, seq: int) -> "Timeline":
        until = min(seq, task.last_seq)
        return cls(task, max(until - WINDOW, 0), until)

    @classmethod
    def around(cls, task: Task, seq: int) -> "Timeline":
        return cls.following(task, seq - WINDOW // 2)

    @cached_property
    def rows(self) -> list[tuple[Event, str, str]]:
        """Each with its icon and tone."""
        events = _openings(self.task).filter(seq__gt=self.after, seq__lte=self.until)
        return [(event, *mark_of(event)) for event in events]

    def changed_rows(self) -> QuerySet[Event]:
        """Earlier rows whose steps have moved on within this stretch."""
        moved = self.task.events.filter(seq__gt=self.after, seq__lte=self.until).values("step")
        return _openings(self.task).filter(seq__lte=self.after, step__in=moved)


def mark_of(event: Event) -> tuple[str, str]:
    return MARKS.get(event.kind, ("info", "neutral"))


def row_of(task: Task, seq: int) -> int:
    """The number of the event that opens this one's row. A model's reply is shown by what follows from it."""
    shown = task.events.filter(seq__gte=seq).exclude(kind=Event.Kind.REPLIED).only("task", "seq", "step").first()
    if shown and shown.step_id:
        return min(Event.objects.filter(step=shown.step_id).order_by().values_list("seq", flat=True))
    return shown.seq if shown else seq


def _openings(task: Task) -> QuerySet[Event]:
    earlier = Event.objects.filter(step=OuterRef("step"), seq__lt=OuterRef("seq"))
    events = task.events.filter(~Exists(earlier)).exclude(kind=Event.Kind.REPLIED)
    rejections = Decision.objects.filter(approved=False).select_related("by")
    revisions = Prefetch("step__action__revisions__decisions", rejections, to_attr="rejections")
    related = events.select_related("step__action", "actor").prefetch_related(revisions)
    answered = Case(When(step__action__tool=ASK_PERSON.name, then="step__action__result"))
    return related.defer("step__action__result").annotate(answered=answered)
