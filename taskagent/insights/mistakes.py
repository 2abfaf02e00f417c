"""When two mistakes are the same one, and which of them came first."""

from collections.abc import Iterable

from django.db.models import QuerySet

from approvals.arguments import changes
from memory.keys import digest
from memory.lessons import PARTICULARS
from taskagent.insights.models import Mark, Measure, Part
from taskagent.insights.sources import Entry, Subject
from taskagent.tasks.journal import Kind


def in_call(tool: str, entry: Entry, opening: Entry) -> str:
    """The key of a failure, an edit or an objection. `opening` is the event that presented the call."""
    if entry.kind == Kind.FAILED:
        error = entry.data.get("error") or entry.data.get("why", "")
        return _key("failure", tool, _words(PARTICULARS.sub("_", error[:1000])))
    if edits := changes(entry.data.get("before", {}), entry.data.get("after", {})):
        return _key("edit", tool, {name: sides.get("after") for name, sides in edits.items()})
    return _key("objection", tool, _words(entry.data.get("comment", "")) or opening.data.get("args") or entry.id)


def in_result(task: Subject, review: Entry) -> str:
    """With no comment, nothing shows that it is like another."""
    return _key("refusal", task.type_id, _words(review.data.get("comment", "")) or review.id)


def firsts_like(marks: Iterable[Mark]) -> QuerySet[Mark]:
    keys = {mark.label for mark in marks if mark.measure == Measure.MISTAKE}
    return Mark.objects.filter(measure=Measure.MISTAKE, label__in=keys, part=Part.FIRST)


def tell_first_from_repeats(marks: Iterable[Mark]) -> None:
    """They must include each mistake's first so far. Tasks are counted in any order, so it may lose its place."""
    seen = set()
    for mark in sorted(
        (one for one in marks if one.measure == Measure.MISTAKE), key=lambda one: (one.at, one.event_id)
    ):
        mark.part = Part.AGAIN if mark.label in seen else Part.FIRST
        seen.add(mark.label)


def _key(*parts: object) -> str:
    return digest(*parts)[:24]


def _words(text: str) -> list[str]:
    return text.casefold().split()
