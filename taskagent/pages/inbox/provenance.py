"""A call's sources and concerns, as its card shows them."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice, repeat
from typing import Any

from django.http import Http404, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.utils.html import format_html
from django.utils.safestring import SafeString, mark_safe
from django.utils.translation import gettext as _

from approvals.analysis import Call, Facts
from approvals.concerns.concern import Concern
from approvals.concerns.quoting import explained
from approvals.concerns.remarks import Remark, remarks_about
from approvals.masking import MASK, masked
from approvals.models import Revision
from approvals.scrutiny import Scrutiny, argument_of
from approvals.sources.shapes import is_named
from approvals.sources.source import Origin, Shape, Source
from approvals.sources.tracing import MAX_SOURCES
from approvals.sources.values import MAX_WALKED, joined, plain_values, values_of
from taskagent.pages.access import SignedIn, for_operators
from taskagent.pages.hidden_characters import highlighted
from taskagent.pages.inbox.evidence import MAX_RECORDS, Evidence, Extract
from taskagent.pages.inbox.excerpts import Field, pattern_of, spans_of
from taskagent.tasks.backlog import grouped
from taskagent.tasks.models import Step

READ_FOR_A_CARD = 1_000_000  # bytes of variables. A larger one is read when its value is chosen.
LONGEST_SHOWN = 80  # characters of a value, outside the call
SEARCHED = 20_000  # characters of an argument, in which its parts are marked
MAX_MARKS = 300  # in one text
MAX_RIVALS = 2
# A button has no direction of its own, so between such letters two values would change places.
RIGHT_TO_LEFT = re.compile("[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc\U00010800-\U00010fff\U0001e800-\U0001efff]")


@dataclass
class Value:
    """One value of the call."""

    index: int  # among the revision's sources
    key: str  # the id of the element that shows its source
    source: Source
    text: str  # masked
    is_secret: bool
    concern: str = ""  # the id of the element that doubts it

    @property
    def is_notable(self) -> bool:
        """Whether it is worth a mark in the call. Prose and blanks are not, and are only listed."""
        source = self.source
        is_prose = source.shape == Shape.PROSE or (source.shape == Shape.WORD and is_named(source.path, "prose"))
        return bool(self.concern) or not (is_prose or source.value in ("", "true", "false", "null"))

    @property
    def label(self) -> str:
        source = self.source
        words = {
            Origin.GOAL: _("From the goal"),
            Origin.PERSON: _("From a person"),
            Origin.MEMORY: _("From a memory") if source.memory else _("From the skill"),
            Origin.FIELD: _("From a field of step %(step)s") if source.step else _("From a field of a result"),
            Origin.TEXT: _("From text in step %(step)s") if source.step else _("From text in a result"),
            Origin.NONE: _("From nowhere") if source.is_certain else _("From nowhere that is known"),
        }[source.origin] % {"step": source.step}
        return _("%(source)s, in task #%(task)d") % {"source": words, "task": source.task} if source.task else words


@dataclass
class Doubt:
    """A concern, with the means to check it."""

    key: str
    concern: Concern
    value: Value | None
    origin: Extract | None = None  # the prose that the value came from
    name: str = ""  # of the argument, column or option that has the value
    rivals: Sequence[tuple[Extract, Field]] = ()  # what records have in its place


@dataclass
class Provenance:
    step: Step
    revision: Revision
    masked_args: Mapping[str, Any]
    late_concerns: Sequence[Concern] = ()  # that have arisen since the revision was made

    @cached_property
    def values(self) -> list[Value]:
        stored, shown = _by_path(self.revision.args), _by_path(self.masked_args)
        values = []
        for index, source in enumerate(Scrutiny.of(self.revision).sources):
            whole = shown.get(source.path, "")
            is_secret = whole != stored.get(source.path) and not (source.is_part and source.value in whole)
            text = (MASK if source.is_part else whole) if is_secret else source.value
            text = text if len(text) <= LONGEST_SHOWN else f"{text[:LONGEST_SHOWN]}…"
            values.append(Value(index, f"origin-{self.revision.pk}-{index}", source, text, is_secret))
        for key, concern in reversed(self._concerns.items()):
            if subject := _subject(concern, values):
                subject.concern = key
        return values

    @property
    def is_crowded(self) -> bool:
        return len(self.values) >= MAX_SOURCES

    @cached_property
    def listed(self) -> list[Value]:
        """Those whose source the card can open. Among hundreds, only some are worth that."""
        if not self.is_crowded:
            return self.values
        return [one for one in self.values if one.concern or one.source.is_target or one.source.shape == Shape.ID]

    @cached_property
    def doubts(self) -> list[Doubt]:
        doubts = [Doubt(key, concern, _subject(concern, self.values)) for key, concern in self._concerns.items()]
        for doubt in doubts:
            value = doubt.value
            if value and value.concern == doubt.key and not value.is_secret:
                doubt.origin = self._evidence.origin(value.source) if value.source.origin == Origin.TEXT else None
                doubt.rivals = self._rivals(value.source) if value.source.origin in (Origin.TEXT, Origin.NONE) else ()
                doubt.name = self._name_of(value.source) if doubt.rivals else ""
        return doubts

    @cached_property
    def remarks(self) -> list[Remark]:
        return remarks_about(self.revision)

    @cached_property
    def records(self) -> list[tuple[Value, Extract]]:
        """The records behind the call's ids, and behind the values that are in doubt."""
        values = [one for one in self.values if not one.is_secret and (one.source.shape == Shape.ID or one.concern)]
        by_source = {one.source: one for one in sorted(values, key=lambda one: not one.source.is_target)}
        return [(by_source[source], extract) for source, extract in self._evidence.records(list(by_source))]

    @property
    def unshown_records(self) -> int:
        """How many of the call's ids name a record for which there was no room."""
        if len(self.records) < MAX_RECORDS:
            return 0
        named = {one.source.record for one in self.values} - {None}
        return len(named - {value.source.record for value, _extract in self.records})

    def marked(self, value: Any, path: str) -> SafeString:
        """An argument as `visible` shows it, in which each value is a button that opens its source."""
        if isinstance(value, str):
            return self._marked_text(value, self._by_path.get(path, ()))
        text = json.dumps(value, ensure_ascii=False)
        return highlighted(text) if RIGHT_TO_LEFT.search(text) else mark_safe(self._marked_json(value, path))

    def marked_within(self, text: str, *names: str) -> SafeString:
        """The same for a text that only quotes from these arguments, as the line of a diff does."""
        values = [one for one in self.listed if argument_of(one.source, names) and one.is_notable]
        return _with_marks(text, [one for one in values if one.source.shape != Shape.WORD or one.concern])

    def _marked_json(self, value: Any, path: str) -> str:
        if path in self._branches and isinstance(value, Mapping):
            pairs = (f"{_as_json(key)}: {self._marked_json(item, joined(path, key))}" for key, item in value.items())
            return f"{{{', '.join(pairs)}}}"
        if path in self._branches and isinstance(value, list):
            return f"[{', '.join(self._marked_json(item, joined(path, at)) for at, item in enumerate(value))}]"
        return self._marked_text(json.dumps(value, ensure_ascii=False), self._by_path.get(path, ()))

    def _marked_text(self, text: str, values: Sequence[Value]) -> SafeString:
        whole = next((one for one in values if not one.source.is_part), None)
        parts = [one for one in values if one.source.is_part and one.is_notable]
        if whole and text and whole.is_notable and whole.source.shape != Shape.PROSE and (whole.concern or not parts):
            return _button(text, whole)
        marked = _with_marks(text, parts)
        return format_html('<mark class="doubted">{}</mark>', marked) if whole and whole.concern else marked

    def _name_of(self, source: Source) -> str:
        values = values_of(Call(self.step.action.tool, self.revision.args), Facts.from_json(self.revision.facts))
        names = (one.name for one in values if (one.path, one.text) == (source.path, source.value))
        return str(masked(next(names, "") or source.path))

    def _rivals(self, source: Source) -> list[tuple[Extract, Field]]:
        """The values of the same sort that the call's records have, and that the call does not use."""
        pattern, used = pattern_of(source.value), {one.source.value.lower() for one in self.values}
        rivals: dict[str, tuple[Extract, Field]] = {}
        for _value, extract in self.records if pattern else ():
            for field in extract.all_fields:
                if field.text.lower() not in used and pattern_of(field.text) == pattern:
                    rivals.setdefault(field.text.lower(), (extract, field))
        return list(rivals.values())[:MAX_RIVALS]

    @cached_property
    def _concerns(self) -> dict[str, Concern]:
        concerns = [*explained(self.revision), *self.late_concerns]
        return {f"concern-{self.revision.pk}-{index}": concern for index, concern in enumerate(concerns)}

    @cached_property
    def _by_path(self) -> Mapping[str, list[Value]]:
        found = defaultdict(list)
        for value in self.listed:
            found[value.source.path].append(value)
        return found

    @cached_property
    def _branches(self) -> set[str]:
        """The paths of the objects and lists that have a value with a source."""
        return {path[:at] for path in self._by_path for at, letter in enumerate(path) if letter == "."}

    @cached_property
    def _evidence(self) -> Evidence:
        return Evidence(self.step, self.revision, READ_FOR_A_CARD)


@for_operators
def source_of_value(request: SignedIn, pk: int, index: int) -> HttpResponse:
    """What a card shows when one of its values is chosen."""
    revision = get_object_or_404(Revision, pk=pk)
    step = get_object_or_404(Step.objects.select_related("task"), action=revision.action_id)
    if index >= len(values := Provenance(step, revision, masked(revision.args)).values):
        raise Http404
    value, evidence = values[index], Evidence(step, revision)
    context: dict[str, Any] = {"step": step, "value": value, "source": value.source}
    if not value.is_secret:
        origin, record = evidence.origin(value.source), evidence.record(value.source)
        is_stated = value.source.origin in (Origin.GOAL, Origin.PERSON, Origin.MEMORY)
        context["statement"] = evidence.statement(value.source) if is_stated else None
        context |= {"origin": origin, "record": None if record and origin and record.is_same_record(origin) else record}
    return render(request, "card/source.html", context)


def _by_path(args: Mapping[str, Any]) -> dict[str, str]:
    values = islice(plain_values(args), MAX_WALKED)
    return {path: value if isinstance(value, str) else json.dumps(value) for path, _name, value in values}


def _subject(concern: Concern, values: Sequence[Value]) -> Value | None:
    """The value that a concern is about: a part of an argument, or else the whole."""
    there = [one for one in values if one.source.path == concern.path]
    named = [one for one in there if one.source.value == concern.value]
    return max(named, key=lambda one: one.source.is_target) if named else next(iter(there), None)


def _with_marks(text: str, values: Iterable[Value]) -> SafeString:
    """Where two values overlap, the doubted one is marked, or else the longer."""
    if RIGHT_TO_LEFT.search(text):
        return highlighted(text)
    marks: dict[tuple[int, int], Value] = {}
    twins = grouped(values, lambda one: one.source.value)
    for alike in sorted(twins, key=lambda alike: (not any(one.concern for one in alike), -len(alike[0].source.value))):
        for (start, end), value in islice(_placed(alike, text[:SEARCHED]), MAX_MARKS - len(marks)):
            if not any(start < other_end and other_start < end for other_start, other_end in marks):
                marks[start, end] = value
    pieces, done = [], 0
    for (start, end), value in sorted(marks.items()):
        pieces += [highlighted(text[done:start]), _button(text[start:end], value)]
        done = end
    return mark_safe("".join([*pieces, highlighted(text[done:])]))


def _placed(alike: Sequence[Value], text: str) -> Iterable[tuple[tuple[int, int], Value]]:
    """Values that are written the same, as in `SET quantity = 7 WHERE id = 7`, take their places in order."""
    spans = sorted(_spans(alike[0].source.value, text))
    if len(spans) == len(alike):
        return zip(spans, alike, strict=True)
    return zip(spans, repeat(max(alike, key=lambda one: (bool(one.concern), one.source.is_target))))


def _spans(value: str, text: str) -> list[tuple[int, int]]:
    """SQL doubles a quote, and a URL may escape an @. Quotes around the value stay with it, on its line."""
    spellings = dict.fromkeys([value, value.replace("'", "''"), value.replace("@", "%40")])
    return [
        (start - 1, end + 1) if text[start - 1 : start] + text[end : end + 1] in ("''", '""') else (start, end)
        for spelling in spellings
        for start, end in spans_of(spelling, text)
    ]


def _button(text: str, value: Value) -> SafeString:
    doubt = format_html(' doubted" aria-describedby="{}', value.concern) if value.concern else ""
    markup = '<button type="button" popovertarget="{}" title="{}" class="traced{}">{}</button>'
    return format_html(markup, value.key, value.label, doubt, highlighted(text))


def _as_json(key: str) -> SafeString:
    return highlighted(json.dumps(key, ensure_ascii=False))
