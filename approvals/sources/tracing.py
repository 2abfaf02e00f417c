"""Says where each value of a call came from, given what its task was told and what it has seen."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cached_property
from typing import Any

from approvals.analysis.facts import Call, Facts
from approvals.sources.records import forms_naming, is_named_alike, subject_of
from approvals.sources.shapes import QUANTITY, forms_of, is_named
from approvals.sources.sightings import Gap, Seen, Sighting, sightings_in
from approvals.sources.source import Origin, Record, Shape, Source
from approvals.sources.values import Value, values_of
from literals.forms import DAY, EMAIL, days_meant, is_token, pairs, times_in, tokens_in, words_in
from literals.json_values import occurrences

LONGEST_SHOWN = 200  # characters of a value that its source repeats
MAX_SOURCES = 300  # that are kept of one call
MOST_PAIRS = 12  # a longer text is only found whole
ORIGINS = {Seen.PERSON: Origin.PERSON, Seen.FIELD: Origin.FIELD, Seen.AS_FIELD: Origin.FIELD, Seen.TEXT: Origin.TEXT}
GAPS = {Gap.UNTOLD, Gap.ALL, Gap.PLAIN, Gap.WORDS, Gap.RESPELT, Gap.CUT}
RANKS = list(Origin)
# Gives the sightings of these forms, the earliest first.
LookUp = Callable[[Collection[str]], Iterable[Sighting]]


@dataclass(frozen=True)
class Sought:
    """A value in the forms in which it may have been seen."""

    forms: Sequence[str]  # any of them will do
    pairs: Sequence[str] = ()  # or all of these
    records: Sequence[str] = ()  # those of the record that it names

    @classmethod
    def of(cls, value: Value, today: date, cwd: str, subject: str) -> "Sought":
        text = "" if value.is_rest else value.text.strip()
        forms = forms_of(text, value.name) if text else []
        if value.shape == Shape.DATE and DAY.fullmatch(text.lower()):
            forms += [day.isoformat() for day in days_meant(text, today)]
        if cwd and text.startswith(f"{cwd}/"):
            forms += forms_of(text.removeprefix(f"{cwd}/"), "")
        if value.shape == Shape.NUMBER:
            forms += [QUANTITY + form for form in forms]
        records = forms_naming(forms[0], value.name, subject) if value.shape == Shape.ID else []
        if not forms or is_token(forms[0]) or len(text) > LONGEST_SHOWN:
            return cls(forms, records=records)
        spaced = re.sub("[_-]", " ", forms[0])
        linked = pairs(words_in(spaced))
        return cls(list(dict.fromkeys([*forms, spaced])), linked if len(linked) <= MOST_PAIRS else [], records)


@dataclass(frozen=True)
class Statement:
    """Text that a task was given, such as its goal or a memory."""

    origin: Origin
    text: str
    today: date
    task: int | None = None
    memory: int | None = None
    may_quote: bool = False  # it may repeat a result, so it does not vouch for what the task saw in prose
    quotes_error: bool = False  # so a value that is only here came from prose, in an earlier task

    def has(self, sought: Sought) -> bool:
        if any(form in self._tokens for form in sought.forms if is_token(form)):
            return True
        if any(form in self._times for form in sought.forms if form[:1].isdigit()):
            return True
        return any(
            occurrences(form, self._spaced) for form in sought.forms if not is_token(form) and form in self._spaced
        )

    @cached_property
    def _tokens(self) -> frozenset[str]:
        return frozenset(tokens_in(self.text))

    @cached_property
    def _times(self) -> frozenset[str]:
        return frozenset(times_in(self.text, self.today))

    @cached_property
    def _spaced(self) -> str:
        return " ".join(self.text.lower().split())


def trace(
    call: Call, facts: Facts, today: date, statements: Sequence[Statement], look_up: LookUp, *, is_told: bool = True
) -> list[Source]:
    """A source for each value. `is_told` is false if the task may have seen things that nobody told us of."""
    subject = subject_of(call.tool, facts.tables)
    values = [(value, Sought.of(value, today, call.cwd, subject)) for value in values_of(call, facts)]
    wanted = {form for _, sought in values for form in (*sought.forms, *sought.pairs, *sought.records)}
    seen: dict[str, list[tuple[int, Sighting]]] = defaultdict(list)
    for order, sighting in enumerate(look_up(wanted | GAPS) if wanted else ()):
        may_be_cut = sighting.seen == Seen.FIELD and Gap.CUT in seen
        seen[sighting.form].append((order, replace(sighting, seen=Seen.AS_FIELD) if may_be_cut else sighting))
    statements = sorted(statements, key=lambda one: (RANKS.index(one.origin), one.may_quote, one.quotes_error))
    is_told = is_told and Gap.UNTOLD not in seen
    sources = [_source(value, sought, subject, statements, seen, is_told) for value, sought in values]
    # A coding agent reads large files all day, and most of its values have no source that we know of.
    return _most_telling([replace(one, may_be_prose=False) for one in sources] if call.cwd else sources)


@dataclass
class History:
    """A task that is held in memory, for tracing a recorded run."""

    goal: str
    today: date
    sightings: list[Sighting] = field(default_factory=list)
    steps: int = 0

    def add_result(
        self, args: Mapping[str, Any], result: Any, error: str = "", *, is_read: bool = True, subject: str = ""
    ) -> None:
        self.steps += 1
        found = sightings_in(result, error, args, self.today, is_read=is_read, subject=subject)
        self.sightings += [replace(one, step=self.steps) for one in found]

    def trace(self, call: Call, facts: Facts) -> list[Source]:
        goal = Statement(Origin.GOAL, self.goal, self.today)
        return trace(
            call, facts, self.today, [goal], lambda forms: [one for one in self.sightings if one.form in forms]
        )


Sightings = Mapping[str, Sequence[tuple[int, Sighting]]]  # by form, each with its position in time


def _source(
    value: Value, sought: Sought, subject: str, statements: Sequence[Statement], seen: Sightings, is_told: bool
) -> Source:
    records = _records(sought.records, seen)
    record = max(records, key=lambda one: one.seen == Seen.LOOKED_UP, default=None)
    source = Source(
        value.path,
        value.text if len(value.text) <= LONGEST_SHOWN else f"{value.text[:LONGEST_SHOWN]}…",
        value.shape,
        Origin.NONE,
        is_part=value.is_part,
        is_target=value.is_target,
        record=Record(record.task, record.step, record.place) if record and record.step else None,
    )
    sighting = _deciding(_in_order(sought.forms, seen)) or _in_pairs(sought.pairs, seen)
    origin = ORIGINS[sighting.seen] if sighting else Origin.NONE
    has_gap = value.is_rest or any(map(seen.get, _gaps(value.shape, sought)))
    may_be_prose = _follows_a_gap(sighting, seen) if sighting else has_gap
    may_be_respelt = not sighting and Gap.RESPELT in seen and _is_recipient(value)
    earlier = (one for one in statements if RANKS.index(one.origin) < RANKS.index(origin))
    earlier = (one for one in earlier if not (one.may_quote and origin == Origin.TEXT))
    if statement := next((one for one in earlier if one.has(sought)), None):
        may_be_prose = (statement.may_quote and may_be_prose) or (statement.quotes_error and not sighting)
        source = replace(source, origin=statement.origin, may_be_prose=may_be_prose)
        return replace(source, task=statement.task, memory=statement.memory)
    is_certain = origin not in (Origin.TEXT, Origin.NONE) or (is_told and not has_gap)
    source = replace(source, origin=origin, is_certain=is_certain, may_be_prose=may_be_prose or may_be_respelt)
    if sighting is None:
        return replace(source, is_target=value.is_target and not value.is_assembled)
    if origin == Origin.FIELD and value.text.isdecimal() and not is_named_alike(sighting.place, value.name, subject):
        own = (one for one in records if one.seen == Seen.RECORD or one.step == sighting.step)
        sighting = next(own, sighting)  # other tables have a 7 too
    return replace(source, task=sighting.task, step=sighting.step, event=sighting.event, place=sighting.place)


def _is_recipient(value: Value) -> bool:
    """Whether it is a mail address, or the id of a person or an account. An agent has no call to make one up."""
    if value.shape == Shape.ADDRESS:
        return bool(EMAIL.fullmatch(value.text.strip()))
    return value.shape == Shape.ID and is_named(value.name, "parties")


def _records(forms: Sequence[str], seen: Sightings) -> list[Sighting]:
    """Where the record was seen, under the first of these forms that has one."""
    found = ([one for _, one in seen.get(form, ()) if one.seen in (Seen.RECORD, Seen.LOOKED_UP)] for form in forms)
    return next(filter(None, found), [])


def _most_telling(sources: Sequence[Source]) -> list[Source]:
    """In their order. If there are too many, a doubtful target is the last to go."""

    def doubt(at: int) -> tuple[bool, ...]:
        one = sources[at]
        is_unseen = one.is_target and one.origin == Origin.NONE
        return one.is_target, one.origin == Origin.TEXT, one.may_be_prose, is_unseen, not one.is_part

    return [sources[at] for at in sorted(sorted(range(len(sources)), key=doubt, reverse=True)[:MAX_SOURCES])]


def _in_order(forms: Iterable[str], seen: Sightings) -> list[Sighting]:
    return [
        sighting
        for _, sighting in sorted((one for form in forms for one in seen.get(form, ())), key=lambda one: one[0])
    ]


def _deciding(sightings: Sequence[Sighting]) -> Sighting | None:
    """The sighting that gives a value its origin. Once the agent has written a value, no result vouches for it."""
    if told := next((one for one in sightings if one.seen == Seen.PERSON), None):
        return told
    written = next((at for at, one in enumerate(sightings) if one.seen == Seen.WRITTEN), len(sightings))
    counted = [one for one in sightings[:written] if one.seen in ORIGINS]
    return next((one for one in counted if one.seen == Seen.FIELD), counted[0] if counted else None)


def _in_pairs(linked: Sequence[str], seen: Sightings) -> Sighting | None:
    """Where a name of several words was seen, inside a longer text. Its least trusted and latest pair counts."""
    deciding = [_deciding(_in_order([pair], seen)) for pair in linked]
    found = [one for one in deciding if one]
    if not found or len(found) < len(deciding):
        return None
    return max(found, key=lambda one: (RANKS.index(ORIGINS[one.seen]), one.step or 0))


def _gaps(shape: Shape, sought: Sought) -> list[str]:
    """Those in which the value may have been lost. In prose, an id with no digit is only a word."""
    if shape in (Shape.DATE, Shape.NUMBER):
        return [Gap.ALL, Gap.PLAIN]
    is_a_token = shape not in (Shape.WORD, Shape.PROSE) and any(map(is_token, sought.forms))
    return [Gap.ALL] if is_a_token else [Gap.ALL, Gap.PLAIN, Gap.WORDS]


def _follows_a_gap(sighting: Sighting, seen: Sightings) -> bool:
    """Whether what looks like a field may have been cut, or looked up, from prose that was too large to index."""
    if sighting.seen != Seen.AS_FIELD:
        return False
    order = next(order for order, one in seen[sighting.form] if one is sighting)
    return any(earlier < order for earlier, _ in seen.get(Gap.ALL, ()))
