"""Searching a task's timeline, and exporting what is found."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from django import forms
from django.core.exceptions import BadRequest
from django.core.paginator import Page, Paginator
from django.db.models import OuterRef, Subquery
from django.http import StreamingHttpResponse
from django.shortcuts import get_object_or_404
from django.utils.safestring import SafeString, mark_safe
from django.utils.translation import gettext_lazy as _

from approvals.models import Action
from taskagent.downloads import download
from taskagent.pages.access import SignedIn, for_operators
from taskagent.pages.listing import PAGE_SIZE
from taskagent.pages.tasks.timeline import mark_of
from taskagent.pages.unseen import highlighted, spelled_out
from taskagent.pages.wording import told
from taskagent.tasks import journal_export
from taskagent.tasks.journal_search import MAX_LENGTH, Group, Search
from taskagent.tasks.models import Event, Task

MAX_EXCERPTS = 3
MARGIN = 60  # characters on either side of a match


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
        """A bad filter shows its error, and the others still hold."""
        self.is_valid()
        return Search(**self.cleaned_data)


@dataclass
class Match:
    event: Event
    pattern: re.Pattern[str]

    @property
    def mark(self) -> tuple[str, str]:
        return mark_of(self.event)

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
    """Oldest first, so that a running task only ever adds to the last page."""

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


@for_operators  # type: ignore[arg-type]
def export(request: SignedIn, pk: int) -> StreamingHttpResponse:
    task, form = get_object_or_404(Task, pk=pk), SearchForm(request.GET)
    if not form.is_valid():
        raise BadRequest(form.errors.as_text())
    lines = journal_export.export(task, form.search)
    return download(request, lines, journal_export.file_name(task), journal_export.CONTENT_TYPE)


def _leaves(value: Any, path: str = "") -> Iterator[tuple[str, str]]:
    if value and isinstance(value, dict | list):
        for name, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _leaves(item, f"{path}.{name}" if path else str(name))
    else:
        yield path, value if isinstance(value, str) else json.dumps(value)


def _around(text: str, start: int, end: int) -> str:
    first, last = max(start - MARGIN, 0), end + MARGIN
    return f"{'…' if first else ''}{text[first:last]}{'…' if last < len(text) else ''}"
