"""A task's journal as a timeline, with one row for each step or other event."""

from dataclasses import dataclass
from functools import cached_property

from django import forms
from django.db.models import Case, Exists, OuterRef, Prefetch, QuerySet, Subquery, When
from django.utils.translation import gettext_lazy as _

from approvals.models import Action, Decision
from taskagent.pages.descriptions import told_apart
from taskagent.pages.hidden_characters import spelled_out
from taskagent.pages.inbox.undo import with_undos
from taskagent.tasks.journal_search import MAX_LENGTH, Group, Search
from taskagent.tasks.models import Event, Step, Task
from taskagent.tools.builtin.ask_person import ASK_PERSON

WINDOW = 200  # events, which make about fifty rows
NEIGHBOURS = 5  # steps on either side
MARKS: dict[str, tuple[str, str]] = {  # each kind's icon and tone
    Event.Kind.SUBMITTED: ("person", "neutral"),
    Event.Kind.SKILL: ("skill", "neutral"),
    Event.Kind.RECALLED: ("memory", "active"),
    Event.Kind.QUEUED: ("clock", "neutral"),
    Event.Kind.ALLOWED: ("right", "neutral"),
    Event.Kind.ASKED: ("pause", "pause"),
    Event.Kind.DENIED: ("close", "bad"),
    Event.Kind.EDITED: ("person", "active"),
    Event.Kind.APPROVED: ("person", "good"),
    Event.Kind.TAKEN_BACK: ("left", "pause"),
    Event.Kind.REVOKED: ("left", "pause"),
    Event.Kind.UNDONE: ("undo", "pause"),
    Event.Kind.REINSTATED: ("right", "neutral"),
    Event.Kind.REJECTED: ("close", "neutral"),
    Event.Kind.ANSWERED: ("person", "good"),
    Event.Kind.QUESTIONED: ("person", "neutral"),
    Event.Kind.EXPLAINED: ("left", "neutral"),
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
    """The rows whose first event comes after `after`, up to `until`. A row is represented by that event."""

    task: Task
    after: int
    until: int
    is_update: bool = False  # for an open page, which has the earlier rows

    @classmethod
    def following(cls, task: Task, seq: int, *, is_update: bool = False) -> "Timeline":
        after = min(max(seq, 0), task.last_seq)
        return cls(task, after, min(after + WINDOW, task.last_seq), is_update)

    @classmethod
    def up_to(cls, task: Task, seq: int) -> "Timeline":
        until = min(seq, task.last_seq)
        return cls(task, max(until - WINDOW, 0), until)

    @classmethod
    def around(cls, task: Task, seq: int) -> "Timeline":
        return cls.following(task, seq - WINDOW // 2)

    @cached_property
    def rows(self) -> list[tuple[Event, str, str]]:
        """Each row's first event, icon and tone."""
        events = _openings(self.task).filter(seq__gt=self.after, seq__lte=self.until)
        return [(event, *mark_of(event)) for event in events]

    @cached_property
    def apart(self) -> dict[int, str]:
        """What tells alike calls apart. An open page fetches a few rows at a time, so it looks around each of them."""
        steps = [event.step for event in (*(row[0] for row in self.rows), *self.changed_rows) if event.step]
        shown = {step.number for step in steps}
        near = {number + offset for number in shown for offset in range(-NEIGHBOURS, NEIGHBOURS + 1)} - shown
        others = (
            self.task.steps.filter(number__in=near if self.is_update else ()).with_actions().defer("action__result")
        )
        return told_apart(step.action for step in (*steps, *others))

    @cached_property
    def changed_rows(self) -> list[Event]:
        """Earlier rows whose steps have moved on within this stretch."""
        moved = self.task.events.filter(seq__gt=self.after, seq__lte=self.until).values("step")
        return list(_openings(self.task).filter(seq__lte=self.after, step__in=moved)) if self.is_update else []

    @cached_property
    def undone_steps(self) -> list[Step]:
        """For an open page, the steps with an undo. One that is rejected or fails leaves no event in this task."""
        if not self.is_update:
            return []
        undone = Action.objects.filter(undoes__step__task=self.task).values("undoes")
        steps = Step.objects.filter(action__in=undone).with_actions().defer("action__result")
        return list(steps.select_related("kept").prefetch_related(with_undos("action")))


class SearchForm(forms.Form):
    q = forms.CharField(label=_("Search the timeline"), max_length=MAX_LENGTH, required=False, widget=forms.SearchInput)
    show = forms.ChoiceField(label=_("Kind"), choices=[("", _("All events")), *Group.choices], required=False)
    tool = forms.CharField(label=_("Tool"), max_length=MAX_LENGTH, strip=False, required=False, widget=forms.Select)

    def offer_tools(self, task: Task) -> None:
        # As a join, PostgreSQL reads every action for a long task's.
        tools = task.steps.values_list(Subquery(Action.objects.filter(pk=OuterRef("action")).values("tool")), flat=True)
        used = {*tools.order_by().distinct(), self.search.tool} - {""}
        self.fields["tool"].widget.choices = [
            ("", _("Any tool")),
            *((tool, spelled_out(tool)) for tool in sorted(used)),
        ]

    @cached_property
    def search(self) -> Search:
        """The search that the valid fields describe. An invalid one shows its error, and is left out."""
        self.is_valid()
        return Search(**self.cleaned_data)


def row_of(task: Task, seq: int) -> int:
    """The number of the event that opens this one's row. A model's reply is shown by what follows from it."""
    shown = task.events.filter(seq__gte=seq).exclude(kind=Event.Kind.REPLIED).only("task", "seq", "step").first()
    if shown and shown.step_id:
        return min(Event.objects.filter(step=shown.step_id).order_by().values_list("seq", flat=True))
    return shown.seq if shown else seq


def mark_of(event: Event) -> tuple[str, str]:
    return MARKS.get(event.kind, ("info", "neutral"))


def has_earlier() -> Exists:
    """Whether an event's step has an earlier one, which then stands for the step's row."""
    return Exists(Event.objects.filter(step=OuterRef("step"), seq__lt=OuterRef("seq")))


def with_rows(events: QuerySet[Event]) -> QuerySet[Event]:
    """The events with all that their rows show."""
    rejections = Decision.objects.filter(approved=False).select_related("by")
    revisions = Prefetch("step__action__revisions__decisions", rejections, to_attr="rejections")
    related = events.select_related("step__action", "actor").prefetch_related(revisions)
    answered = Case(When(step__action__tool=ASK_PERSON.name, then="step__action__result"))
    return related.defer("step__action__result").annotate(answered=answered)


def _openings(task: Task) -> QuerySet[Event]:
    events = with_rows(task.events.filter(~has_earlier()).exclude(kind=Event.Kind.REPLIED))
    return events.select_related("step__kept").prefetch_related(with_undos("step__action"))
