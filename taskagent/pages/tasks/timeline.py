"""A task's journal as a timeline, with one row for each step or other event, and searching and exporting it."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from django import forms
from django.core.exceptions import BadRequest
from django.core.paginator import Page, Paginator
from django.db.models import Case, Exists, OuterRef, Prefetch, QuerySet, Subquery, When
from django.http import StreamingHttpResponse
from django.shortcuts import get_object_or_404
from django.utils.safestring import SafeString, mark_safe
from django.utils.translation import gettext_lazy as _

from approvals.models import Action, Decision
from taskagent.downloads import download
from taskagent.pages.access import SignedIn, for_operators
from taskagent.pages.descriptions import told, told_apart
from taskagent.pages.hidden_characters import highlighted, spelled_out
from taskagent.pages.listing import PAGE_SIZE
from taskagent.tasks import journal_search
from taskagent.tasks.journal_search import MAX_LENGTH, Group, Search
from taskagent.tasks.models import Event, Task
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
MAX_EXCERPTS = 3
MARGIN = 60  # characters on either side of a match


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
        return [(event, *_mark_of(event)) for event in events]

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


@dataclass
class Match:
    event: Event
    pattern: re.Pattern[str]

    @property
    def mark(self) -> tuple[str, str]:
        return _mark_of(self.event)

    @property
    def summary(self) -> SafeString:
        return self._marked(told(self.event.phrase))

    @property
    def excerpts(self) -> list[tuple[SafeString, SafeString]]:
        """The places in its data that match, but for what the summary already shows."""
        excerpts, shown = [], {term.lower() for term in self.pattern.findall(told(self.event.phrase))}
        for path, text in _leaves(self.event.data):
            found = next((one for one in self.pattern.finditer(text) if one[0].lower() not in shown), None)
            if found or self.pattern.search(path):
                excerpts.append((self._marked(path), self._marked(_around(text, *(found.span() if found else (0, 0))))))
            if len(excerpts) == MAX_EXCERPTS:
                break
        return excerpts

    def _marked(self, text: str) -> SafeString:
        pieces = enumerate(map(highlighted, self.pattern.split(text)))
        return mark_safe("".join(f"<mark>{piece}</mark>" if at % 2 else piece for at, piece in pieces))


@dataclass
class Matches:
    """The events that a search finds, oldest first, so that a running task only ever adds to the last page."""

    task: Task
    search: Search
    page_number: str | None

    @cached_property
    def page(self) -> Page[Event]:
        return Paginator(self.search.events(self.task).select_related("step"), PAGE_SIZE).get_page(self.page_number)

    @property
    def rows(self) -> list[Match]:
        either = "|".join(map(re.escape, sorted(self.search.terms, key=len, reverse=True))) or "(?!)"
        return [Match(event, re.compile(f"({either})", re.IGNORECASE)) for event in self.page]


def row_of(task: Task, seq: int) -> int:
    """The number of the event that opens this one's row. A model's reply is shown by what follows from it."""
    shown = task.events.filter(seq__gte=seq).exclude(kind=Event.Kind.REPLIED).only("task", "seq", "step").first()
    if shown and shown.step_id:
        return min(Event.objects.filter(step=shown.step_id).order_by().values_list("seq", flat=True))
    return shown.seq if shown else seq


@for_operators
def export(request: SignedIn, pk: int) -> StreamingHttpResponse:
    task, form = get_object_or_404(Task, pk=pk), SearchForm(request.GET)
    if not form.is_valid():
        raise BadRequest(form.errors.as_text())
    lines = journal_search.export(task, form.search)
    return download(request, lines, journal_search.file_name(task), journal_search.CONTENT_TYPE)


def _mark_of(event: Event) -> tuple[str, str]:
    return MARKS.get(event.kind, ("info", "neutral"))


def _openings(task: Task) -> QuerySet[Event]:
    earlier = Event.objects.filter(step=OuterRef("step"), seq__lt=OuterRef("seq"))
    events = task.events.filter(~Exists(earlier)).exclude(kind=Event.Kind.REPLIED)
    rejections = Decision.objects.filter(approved=False).select_related("by")
    revisions = Prefetch("step__action__revisions__decisions", rejections, to_attr="rejections")
    related = events.select_related("step__action", "actor").prefetch_related(revisions)
    answered = Case(When(step__action__tool=ASK_PERSON.name, then="step__action__result"))
    return related.defer("step__action__result").annotate(answered=answered)


def _leaves(value: Any, path: str = "") -> Iterator[tuple[str, str]]:
    if value and isinstance(value, dict | list):
        for name, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _leaves(item, f"{path}.{name}" if path else str(name))
    else:
        yield path, value if isinstance(value, str) else json.dumps(value)


def _around(text: str, start: int, end: int) -> str:
    first, last = max(start - MARGIN, 0), end + MARGIN
    return f"{'…' if first else ''}{text[first:last]}{'…' if last < len(text) else ''}"
