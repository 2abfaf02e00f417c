"""Searching a timeline for what it shows, which is more than its events store: headlines, labels and translations.

Wording a row takes about a millisecond. So the rows that surely match are found without that, and of the rest only
those that have every piece of a term somewhere are worded.
"""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

from django.core.paginator import Page, Paginator
from django.db.models import Exists, OuterRef, Q
from django.utils.safestring import SafeString, mark_safe
from django.utils.translation import get_language, gettext

from approvals.models import Action, Revision
from taskagent.pages.descriptions import told
from taskagent.pages.hidden_characters import highlighted
from taskagent.pages.listing import PAGE_SIZE
from taskagent.pages.tasks.row_words import (
    EDITED,
    INTRODUCTIONS,
    MEMORY,
    REJECTED_BY,
    BlankRow,
    Text,
    blank_rows,
    event_texts,
    row_texts,
)
from taskagent.pages.tasks.timeline import has_earlier, mark_of, with_rows
from taskagent.tasks.journal_search import Search, containing, storing
from taskagent.tasks.models import Event, Task
from taskagent.tools.builtin.ask_person import ASK_PERSON

MAX_EXCERPTS = 3
MARGIN = 60  # characters on either side of a match
BATCH = 500
PIECE = re.compile(r"[a-z0-9@/_-]+|[^\W\x00-\x7f]+")  # of a term, which may span our words and a call's
MESSAGE_ID = re.compile(r'\[("(?:[^"\\]|\\.)*"),\{')
PLACEHOLDER = re.compile(r"%\(\w+\)[sd]|\{\w+\}")
Wanted = tuple[tuple[str, ...], tuple[str, ...]]  # the terms that a blank row lacks, and those of their pieces


@dataclass
class Finder:
    task: Task
    search: Search

    def numbers(self) -> list[int]:
        """The `seq` of each event that matches, in order. A step's row counts if none of its events does."""
        found = self._matching_events()
        return sorted([*found, *(self._matching_rows(set(found.values())) if self.search.terms else ())])

    def _matching_events(self) -> dict[int, int | None]:
        """The step of each, by its number."""
        events, terms = self.search.among(self.task), self.search.terms
        found: dict[int, int | None] = dict(events.filter(*map(self._says, terms)).values_list("seq", "step"))
        if (pieces := [piece for term in terms for piece in _pieces(term)]) != [term.lower() for term in terms]:
            # What is stored has been searched whole, so only our own wording can join the pieces.
            is_worded = Q(kind__in=[Event.Kind.RECALLED, *INTRODUCTIONS]) | self._translated_with(pieces)
            likely = events.filter(is_worded, *map(self._says, pieces)).values_list("seq", flat=True)
            unsure = self._numbered(seq for seq in likely if seq not in found)
            found |= {event.seq: event.step_id for event in unsure if self._has_all(event_texts(event))}
        return found

    def _matching_rows(self, found_steps: set[int | None]) -> Iterator[int]:
        groups: dict[Wanted, list[int]] = defaultdict(list)
        for step, row in blank_rows(self.task).items():
            if step not in found_steps:
                groups[self._lacked_by(row)].append(step)
        openings = self.search.among(self.task).filter(~has_earlier()).order_by()
        for (terms, pieces), steps in groups.items():
            for batch in _batches(steps):
                likely = openings.filter(*map(self._row_may_say, pieces), step__in=batch)
                if unsure := set(likely.values_list("seq", flat=True)):
                    sure = set(likely.filter(*map(self._says, terms)).values_list("seq", flat=True))
                    events = self._numbered(unsure - sure)
                    yield from sure
                    yield from (one.seq for one in events if self._has_all(event_texts(one), row_texts(one)))

    def _lacked_by(self, row: BlankRow) -> Wanted:
        terms = [term for term in self.search.terms if term.lower() not in row.words and term not in row.number]
        pieces = (piece for term in terms for piece in _pieces(term))
        return tuple(terms), tuple(piece for piece in pieces if not any(piece in text for text in row))

    def _numbered(self, numbers: Iterable[int]) -> Iterator[Event]:
        for batch in _batches(list(numbers)):
            yield from with_rows(self.task.events.filter(seq__in=batch))

    def _has_all(self, *texts: Iterator[Text]) -> bool:
        whole = "\n".join(text for some in texts for _path, text in some).casefold()
        return all(term.casefold() in whole for term in self.search.terms)

    def _says(self, text: str) -> Q:
        """Whether an event has the text whole: as it is stored, or in the words that the page puts around it."""
        wordings = {Event.Kind.RECALLED: MEMORY, **INTRODUCTIONS}
        kinds = [kind for kind, words in wordings.items() if text.lower() in _fixed_part(words)]
        is_introduced = Q(kind__in=kinds) | (Q(kind__in=INTRODUCTIONS) & containing("actor__name", text))
        return is_introduced | self._translated_with([text.lower()]) | storing(text)

    def _translated_with(self, texts: list[str]) -> Q:
        """Whether a summary has a sentence whose translation has any of the texts."""
        messages = (one for one, words in self._translations.items() if any(text in words for text in texts))
        return Q(*(Q(wording_text__contains=message) for message in messages), _connector=Q.OR)

    def _row_may_say(self, piece: str) -> Q:
        """Holds for every row that shows the piece among its step's own values, and for few others."""
        in_revision = containing("args", piece) | containing("decisions__by__name", piece)
        has = self._says(piece) | Q(step__action__tool=ASK_PERSON.name) | Q(step__action__undoes__isnull=False)
        for column in ("reason", "comment", "error"):
            has |= containing(f"step__action__{column}", piece)
        if piece in _fixed_part(REJECTED_BY):
            has |= Q(step__action__status=Action.Status.REJECTED)
        if piece in _fixed_part(EDITED):
            in_revision |= Q(author__isnull=False)
        return has | Q(Exists(Revision.objects.filter(in_revision, action=OuterRef("step__action"))))

    @cached_property
    def _translations(self) -> dict[str, str]:
        """The sentences in the task's summaries, as their wordings name them, and as the reader sees them."""
        if get_language() == "en":
            return {}
        wordings = self.search.among(self.task).exclude(wording=None).annotate(text=Search.WORDING)
        messages = {one for text in wordings.values_list("text", flat=True) for one in MESSAGE_ID.findall(text)}
        return {message: _fixed_part(gettext(json.loads(message))) for message in messages}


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
        for path, text in (*event_texts(self.event), *row_texts(self.event)):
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


def _pieces(term: str) -> list[str]:
    return PIECE.findall(term.lower())


def _batches(numbers: list[int]) -> Iterator[list[int]]:
    return (numbers[start : start + BATCH] for start in range(0, len(numbers), BATCH))


def _fixed_part(wording: object) -> str:
    return PLACEHOLDER.sub("\n", str(wording)).lower()


def _around(text: str, start: int, end: int) -> str:
    first, last = max(start - MARGIN, 0), end + MARGIN
    return f"{'…' if first else ''}{text[first:last]}{'…' if last < len(text) else ''}"
