"""Searching a timeline for what it shows, which is more than its events store: headlines, labels and translations.

The database finds what is stored. It also narrows down the events that may show the words, and those are then worded.
"""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, reduce
from operator import and_
from typing import Any

from django.core.paginator import Page, Paginator
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils.safestring import SafeString, mark_safe
from django.utils.translation import get_language, gettext
from django.utils.translation import gettext_lazy as _

from approvals.masking import masked
from approvals.models import Action, Revision
from approvals.values import abridged
from taskagent.pages import descriptions
from taskagent.pages.descriptions import told, told_rule
from taskagent.pages.hidden_characters import highlighted
from taskagent.pages.listing import PAGE_SIZE
from taskagent.pages.tasks.timeline import has_earlier, mark_of, with_rows
from taskagent.tasks.journal_search import Search, containing
from taskagent.tasks.models import Event, Step, Task
from taskagent.tools.builtin.ask_person import ASK_PERSON

MAX_EXCERPTS = 3
MARGIN = 60  # characters on either side of a match
MAX_SEARCHED = 50_000  # characters of a call's arguments
BATCH = 500
TOKEN = re.compile(r"[a-z]+|[0-9]+|[^\W_a-z0-9]+")
MESSAGE_ID = re.compile(r'\[("(?:[^"\\]|\\.)*"),\{')
# The words of task/step_row.html and task/event_row.html. test_timeline_search.py looks for each word of those rows.
STEP, SKILL_STEP, REJECTED_BY, EDITED = (
    _("Step %(number)s"),
    _("Skill step %(number)s"),
    _("Rejected by %(name)s"),
    _("Edited"),
)
MEMORY = _("Memory #%(pk)s")
INTRODUCTIONS = {Event.Kind.INSTRUCTED: _("%(name)s gave an instruction:"), Event.Kind.NOTED: _("%(name)s noted:")}
OBSERVED = {"deny": _("Observed: would deny"), "ask": _("Observed: would ask"), "allow": _("Observed: would allow")}
Text = tuple[str, str]  # where it is in the event's data, if it is there, and the text


@dataclass
class Finder:
    task: Task
    search: Search

    def events(self) -> QuerySet[Event]:
        return self.search.events(self.task, also=self._worded() if self.search.terms else ())

    def numbers(self) -> list[int]:
        """The `seq` of each of `events`, in order."""
        return sorted([*self._stored, *(self._worded() if self.search.terms else ())])

    @cached_property
    def _stored(self) -> dict[int, int | None]:
        """The step of each event that matches as it is stored."""
        return dict(self.search.events(self.task).values_list("seq", "step"))

    def _worded(self) -> list[int]:
        """The events that match only as they are shown. A step's row counts if none of its events has matched."""
        stored, events = self._stored, self.search.among(self.task)
        own = events.filter(*(self._may_say(term, as_row=False) for term in self.search.terms))
        unseen = self._numbered(seq for seq in own.values_list("seq", flat=True) if seq not in stored)
        worded = {one.seq: one.step_id for one in unseen if self._has_all(_event_texts(one))}
        steps = {*stored.values(), *worded.values()}
        rows = events.filter(*(self._may_say(term, as_row=True) for term in self.search.terms), ~has_earlier())
        shown = self._numbered(seq for seq, step in rows.values_list("seq", "step") if step and step not in steps)
        return [*worded, *(one.seq for one in shown if self._has_all(_event_texts(one), _row_texts(one)))]

    def _numbered(self, numbers: Iterable[int]) -> Iterator[Event]:
        wanted = list(numbers)
        for start in range(0, len(wanted), BATCH):
            yield from with_rows(self.task.events.filter(seq__in=wanted[start : start + BATCH]))

    def _has_all(self, *texts: Iterator[Text]) -> bool:
        whole = "\n".join(text for some in texts for _path, text in some).casefold()
        return all(term.casefold() in whole for term in self.search.terms)

    def _may_say(self, term: str, *, as_row: bool) -> Q:
        """Holds for every event that shows the term, and for few others. A term may span our words and a call's."""
        conditions = []
        for token in TOKEN.findall(term.lower()):
            if as_row and token in self._row_words:
                continue
            has = containing("summary", token) | containing("data_text", token) | containing("actor__name", token)
            for message, translation in self._translations.items():
                has |= Q(wording_text__contains=message) if token in translation else Q()
            if any(token in str(words).lower() for words in (MEMORY, *INTRODUCTIONS.values())):
                has |= Q(kind__in=[Event.Kind.RECALLED, *INTRODUCTIONS])
            conditions.append(has | self._row_may_say(token) if as_row else has)
        return reduce(and_, conditions, Q())

    def _row_may_say(self, token: str) -> Q:
        rules = [name for name, translation in self._rule_names.items() if token in translation]
        in_revision = containing("args", token) | containing("facts", token) | containing("decisions__by__name", token)
        revisions = Revision.objects.filter(in_revision | Q(rule_name__in=rules), action=OuterRef("step__action"))
        columns = ("tool", "annotations", "reason", "comment", "error")
        has = Q(*(containing(f"step__action__{column}", token) for column in columns), _connector=Q.OR)
        is_numbered = Q(step__number__contains=token) if token.isdecimal() else Q()
        return has | is_numbered | Q(step__action__tool=ASK_PERSON.name) | Q(Exists(revisions))

    @cached_property
    def _row_words(self) -> str:
        labels = [
            STEP,
            SKILL_STEP,
            REJECTED_BY,
            EDITED,
            *OBSERVED.values(),
            *Action.Status.labels,
            *Step.Purpose.labels,
        ]
        return re.sub(r"%\(\w+\)[sd]", " ", " ".join(map(str, [*labels, *descriptions.own_words()]))).lower()

    @cached_property
    def _translations(self) -> dict[str, str]:
        """The sentences in the task's summaries, as their wordings name them, and as the reader sees them."""
        if get_language() == "en":
            return {}
        wordings = self.search.among(self.task).exclude(wording=None).annotate(text=Search.WORDING)
        messages = {one for text in wordings.values_list("text", flat=True) for one in MESSAGE_ID.findall(text)}
        return {message: gettext(json.loads(message)).lower() for message in messages}

    @cached_property
    def _rule_names(self) -> dict[str, str]:
        names = Revision.objects.filter(action__step__task=self.task).order_by().values_list("rule_name", flat=True)
        return {name: told_rule(name).lower() for name in names.distinct() if name}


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
        """The places that match, but for the words that the summary or an earlier place already shows."""
        excerpts, shown = [], {term.lower() for term in self.pattern.findall(told(self.event.phrase))}
        for path, text in (*_event_texts(self.event), *_row_texts(self.event)):
            if found := next((one for one in self.pattern.finditer(text) if one[0].lower() not in shown), None):
                excerpt = _around(text, *found.span())
                excerpts.append((highlighted(path), self._marked(excerpt)))
                shown |= {term.lower() for term in self.pattern.findall(excerpt)}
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
    def page(self) -> Page[int]:
        return Paginator(Finder(self.task, self.search).numbers(), PAGE_SIZE).get_page(self.page_number)

    @property
    def rows(self) -> list[Match]:
        either = "|".join(map(re.escape, sorted(self.search.terms, key=len, reverse=True))) or "(?!)"
        events = with_rows(self.task.events.filter(seq__in=list(self.page)))
        return [Match(event, re.compile(f"({either})", re.IGNORECASE)) for event in events]


def _event_texts(event: Event) -> Iterator[Text]:
    yield "", told(event.phrase)
    if words := INTRODUCTIONS.get(Event.Kind(event.kind)):
        yield "", words % {"name": event.actor}
    if event.kind == Event.Kind.RECALLED:
        yield from (("", MEMORY % {"pk": pk}) for pk in event.data.get("memories", ()))
    yield from _values(event.data)
    yield "", event.summary


def _row_texts(event: Any) -> Iterator[Text]:
    """What the row of the event's step says, and what opening it adds. The event is from `with_rows`."""
    if not (step := event.step):
        return
    action, revision = step.action, step.action.revision
    texts = [
        descriptions.headline(action),
        descriptions.gist(action),
        descriptions.remark(action),
        step.get_purpose_display() or (SKILL_STEP if step.skill_id else STEP) % {"number": step.number},
        descriptions.tool_name(action.tool, action.annotations),
        *(REJECTED_BY % {"name": one.by} for one in revision.rejections),
        masked(told(str(event.answered.get("answer", "")), action)) if isinstance(event.answered, dict) else "",
        OBSERVED[revision.effect] if step.is_observed else "",
        EDITED if action.is_edited else "",
        action.get_status_display(),
        masked(action.reason),
        told_rule(revision.rule_name),
        *descriptions.effects(revision.facts),
    ]
    yield from (("", str(text)) for text in texts if text)
    yield from _values(masked(abridged(revision.args, MAX_SEARCHED, MAX_SEARCHED)), "args")


def _values(value: Any, path: str = "") -> Iterator[Text]:
    if isinstance(value, dict | list):
        for name, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _values(item, f"{path}.{name}" if path else str(name))
    else:
        yield path, value if isinstance(value, str) else json.dumps(value)


def _around(text: str, start: int, end: int) -> str:
    first, last = max(start - MARGIN, 0), end + MARGIN
    return f"{'…' if first else ''}{text[first:last]}{'…' if last < len(text) else ''}"
