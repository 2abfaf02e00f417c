"""Searching a task's journal, and exporting it as JSON Lines. Its secrets are masked, so no search can find them."""

import json
import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from django.db import models
from django.db.models import Q, QuerySet
from django.db.models.functions import Cast
from django.utils.translation import gettext_lazy as _

from taskagent.tasks.models import Event, Task
from taskagent.tools.spreadsheets.writing import json_line

MAX_LENGTH = 200
TERM = re.compile(r'["“]([^"“”]+)["”]|(\S+)')
MAX_TERMS = 12
NOT_IN_A_KEY = r'(?!(?:[^"\\]|\\.)*":)'  # in JSON, only a key's closing quote has a colon after it
CONTENT_TYPE = "application/jsonl"
BATCH = 200  # events that an export reads at a time
Kind = Event.Kind


class Group(models.TextChoices):
    DECISIONS = "decisions", _("Decisions")
    PROBLEMS = "problems", _("Problems")
    CALLS = "calls", _("Calls and results")
    MODEL = "model", _("Model replies")
    NOTES = "notes", _("Notes and instructions")
    MEMORY = "memory", _("Memory and skills")
    TEAM = "team", _("Team and messages")


def _of(kinds: str) -> Q:
    return Q(kind__in=[Kind(name) for name in kinds.split()])


GROUPS: dict[str, Q] = {
    Group.DECISIONS: _of(
        "asked edited approved taken_back rejected answered denied drifted escalated expired reopened withdrawn "
        "revoked corrected undo_asked undone reinstated reviewed"
    ),
    Group.PROBLEMS: _of("warning denied expired failed unknown late retrying handed_over returned dropped")
    | Q(kind=Kind.ENDED, task__status=Task.Status.FAILED),
    Group.CALLS: _of("queued allowed asked denied succeeded failed unknown late"),
    Group.MODEL: _of("replied explained"),
    Group.NOTES: _of("submitted noted folded instructed questioned explained unanswered"),
    Group.MEMORY: _of("skill handed_over recalled held disputed learned"),
    Group.TEAM: _of("planned delegated reported returned reassigned reprioritised dropped message waiting merged"),
}


@dataclass
class Search:
    """A search of a journal. Each part that is given narrows it."""

    WORDING = Cast("wording", models.TextField())

    q: str = ""
    show: str = ""
    tool: str = ""

    def __bool__(self) -> bool:
        return bool(self.terms or self.show or self.tool)

    @cached_property
    def terms(self) -> list[str]:
        """The words, and the phrases in quotes, that must all be found."""
        return [phrase or word for phrase, word in TERM.findall(unicodedata.normalize("NFC", self.q))][:MAX_TERMS]

    def among(self, task: Task) -> QuerySet[Event]:
        """The events in which the terms are looked for."""
        events = task.events.alias(data_text=Cast("data", models.TextField()), wording_text=self.WORDING)
        events = events.filter(GROUPS[self.show] if self.show else Q())
        return events.filter(step__action__tool=self.tool) if self.tool else events

    def events(self, task: Task) -> QuerySet[Event]:
        """Those that store every term."""
        return self.among(task).filter(*map(storing, self.terms))


def storing(term: str) -> Q:
    """Whether an event from `Search.among` has the term in its summary, or among its data's values."""
    as_stored = json.dumps(term, ensure_ascii=False)[1:-1]
    # The first condition is only there to spare most rows the second, which is slower.
    in_values = containing("data_text", as_stored) & Q(data_text__regex=_in_any_case(as_stored) + NOT_IN_A_KEY)
    return containing("summary", term) | in_values


def containing(column: str, term: str) -> Q:
    """A condition that ignores case. SQLite folds only ASCII, and PostgreSQL only what its locale knows."""
    if all(letter.isascii() or letter.swapcase() == letter for letter in term):
        return Q(**{f"{column}__icontains": term})
    return Q(**{f"{column}__regex": _in_any_case(term)})


def _in_any_case(term: str) -> str:
    return "".join(f"(?:{'|'.join(map(re.escape, dict.fromkeys((one, one.swapcase()))))})" for one in term)


def export(task: Task, numbers: Sequence[int]) -> Iterator[bytes]:
    """The events of these numbers. No cursor stays open."""
    for start in range(0, len(numbers), BATCH):
        yield from map(_line, task.events.filter(seq__in=numbers[start : start + BATCH]).select_related("actor"))


def file_name(task: Task) -> str:
    return f"task-{task.pk}.jsonl"


def _line(event: Event) -> bytes:
    fields = {
        "task": event.task_id,
        "seq": event.seq,
        "created_at": event.created_at.isoformat(),
        "kind": event.kind,
        "actor": event.actor and event.actor.name,
        "summary": event.summary,
        "data": event.data,
    }
    return json_line(fields)
