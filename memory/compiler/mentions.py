"""The spans of a goal that may have given a run its arguments."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from literals.dates import Lean, read_date
from literals.json_values import leaves, occurrences
from memory.compiler import terms
from memory.compiler.lexicon import Lexicon
from memory.compiler.runs import Run, Step
from memory.skills.triggers import PATTERNS, SEPARATOR, Parameter, Type, folded

MAX_RESULT_VALUES = 2000
ALONE = r"(?<![A-Za-z0-9_@#/-])(?<![0-9][.,:])(?:{})(?![A-Za-z0-9_@/]|[.,:-][0-9])"
CLOCK = r"[0-9]{1,2}(?::[0-9]{2}(?: ?[ap]m)?| ?[ap]m)|noon"
BARE_HOUR = (
    r"(?:(?<=\bat )|(?<=\bbefore )|(?<=\bafter )|(?<=\buntil ))[0-9]{1,2}(?! ?(?:%|sec|min|hour|day|week|month))"
)
ADDRESSEE = re.compile(r"^([A-Za-z]{3,})[\w.+-]*@")
SELF_EVIDENT: list[tuple[Type, str]] = [
    *((kind, PATTERNS[kind]) for kind in ("object", "quoted", "email", "date")),
    ("time", CLOCK),
]
LISTED = ("code", "email", "label", "quoted")


@dataclass(frozen=True)
class Mention:
    start: int
    end: int
    parameter: Parameter
    hint: str = ""  # the argument or field that has its value

    @property
    def name(self) -> str:
        return f"_{self.start}"

    @property
    def term(self) -> terms.Term:
        return terms.name(self.name)

    def value(self, request: str, run: Run) -> Any:
        return self.parameter.check(self.parameter.read(request[self.start : self.end]), run.now.date())


def mentions_in(request: str, run: Run, lexicon: Lexicon) -> list[Mention]:
    """The mentions in a request, of which no two overlap. Those that explain nothing end as words of the trigger."""
    chosen: list[Mention] = []
    for mention in _by_precedence(folded(request), run, lexicon):
        if all(mention.end <= other.start or other.end <= mention.start for other in chosen):
            try:
                mention.value(request, run)
            except ValueError:
                continue
            chosen.append(mention)
    return sorted(chosen, key=lambda mention: mention.start)


def with_enumerations(mentions: Sequence[Mention], request: str) -> list[Mention]:
    """Joins things of one type that are named in a row into one list: "cards C-1, C-2 and C-3"."""
    groups: list[list[Mention]] = []
    for mention in mentions:
        if groups and _continues(groups[-1][-1], mention, request):
            groups[-1].append(mention)
        else:
            groups.append([mention])
    return [_as_one(group) if len(group) > 1 else group[0] for group in groups]


def _by_precedence(request: str, run: Run, lexicon: Lexicon) -> Iterator[Mention]:
    steps = sorted((step for step in run.steps if not step.error), key=lambda step: step.read_only)
    stated = [list(_stated(request, step, lexicon)) for step in steps]
    evident = [one for kind, pattern in SELF_EVIDENT for one in _typed(request, kind, pattern)]
    yield from (one for one in evident if one.parameter.type in ("object", "quoted"))
    # A title such as "Plans for 4 May" is not a date.
    for mention in (one for group in stated for one in group):
        if any(
            mention.start <= one.start and one.end <= mention.end and _size(one) < _size(mention) for one in evident
        ):
            yield mention
    yield from (_leaning(one, request, run) if one.parameter.type == "date" else one for one in evident)
    numbers = {str(value).removesuffix(".0") for step in steps for _, value in leaves(step.args)}
    for one in _typed(request, "duration", PATTERNS["duration"]):
        # An argument that is in hours is explained by the number alone.
        if re.split("[ -]", request[one.start : one.end])[0] not in numbers or "min" in request[one.start : one.end]:
            yield one
    yield from (one for group in stated for one in sorted(group, key=_size, reverse=True))
    yield from _typed(request, "time", BARE_HOUR)
    yield from _typed(request, "number", PATTERNS["number"])
    found = [
        leaf for step in steps for leaf in leaves(step.result) if isinstance(leaf[1], str) and 2 < len(leaf[1]) < 80
    ]
    spelt = (one for field, value in dict.fromkeys(found[:MAX_RESULT_VALUES]) for one in _spelt(request, value, field))
    yield from sorted(spelt, key=_size, reverse=True)
    people = (word for _, value in found[:MAX_RESULT_VALUES] for word in ADDRESSEE.findall(value))
    yield from (one for word in dict.fromkeys(people) for one in _spelt(request, word, "person"))
    yield from _typed(request, "code", PATTERNS["code"])
    yield from _typed(request, "name", rf"(?<=[a-z] ){PATTERNS['name']}")


def _stated(request: str, step: Step, lexicon: Lexicon) -> Iterator[Mention]:
    for argument, value in leaves(step.args):
        if type(value) in (int, float):
            spans = occurrences(f"{value:g}" if abs(value) < 1e6 else str(value), request)
            yield from (Mention(start, end, Parameter(type="number"), argument) for start, end in spans)
        elif isinstance(value, str) and (options := list(_options(request, step, argument, value, lexicon))):
            yield from options
        elif isinstance(value, str):
            inner = re.findall(r"'%?([^'%]{1,60})%?'", value)  # as in a query
            for spelling in dict.fromkeys([value, re.sub("[_-]", " ", value), *inner]):
                yield from _spelt(request, spelling, argument)


def _options(request: str, step: Step, argument: str, value: str, lexicon: Lexicon) -> Iterator[Mention]:
    meanings = {} if step.read_only else lexicon.synonyms(step.tool, argument)
    synonyms = {phrase: option for phrase, option in meanings.items() if phrase != option.lower()}
    if any(phrase != option.replace("_", " ").lower() for phrase, option in synonyms.items()):
        parameter = Parameter(choices=lexicon.options(step.tool, argument), synonyms=dict(sorted(synonyms.items())))
        for phrase in (phrase for phrase, option in meanings.items() if option == value):
            yield from (Mention(start, end, parameter, argument) for start, end in occurrences(phrase, request))


def _spelt(request: str, value: str, hint: str) -> Iterator[Mention]:
    """A mention for each place where the request spells the value, with the narrowest type that fits."""
    kinds: tuple[Type, ...] = ("email", "code", "label", "text") if value.isascii() else ("text",)
    for start, end in occurrences(value, request):
        kind = next((one for one in kinds if re.fullmatch(PATTERNS[one], request[start:end], re.IGNORECASE)), None)
        if kind and (kind != "text" or len(value.split()) > 1 or not value.isascii()):
            is_amount = re.fullmatch(r"[1-9][0-9]{0,2}|[0-9]+\.[0-9]*[1-9]", value)
            yield Mention(start, end, Parameter(type="number" if is_amount else kind), hint)


def _typed(request: str, kind: Type, pattern: str) -> Iterator[Mention]:
    for found in re.finditer(ALONE.format(pattern), request, re.IGNORECASE):
        yield Mention(*found.span(), Parameter(type=kind))


def _leaning(mention: Mention, request: str, run: Run) -> Mention:
    """Makes a date point to the past or the future, as the run took it."""
    arguments, today = repr([step.args for step in run.writes or run.steps]), run.now.date()
    leans: tuple[Lean, ...] = ("future", "past")
    for haystack in (arguments, repr([step.args for step in run.steps])):
        for lean in leans:
            try:
                day = read_date(request[mention.start : mention.end], today, lean)
            except ValueError:
                continue
            if day.isoformat() in haystack and day != today and (day > today) == (lean == "future"):
                return replace(mention, parameter=Parameter(type="date", lean=lean))
    return mention


def _size(mention: Mention) -> int:
    return mention.end - mention.start


def _continues(last: Mention, following: Mention, request: str) -> bool:
    is_alike = last.parameter == following.parameter and last.parameter.type in LISTED
    return is_alike and bool(re.fullmatch(SEPARATOR, request[last.end : following.start]))


def _as_one(group: list[Mention]) -> Mention:
    parameter = Parameter(type="list", item="{one}", fields={"one": group[0].parameter})
    return Mention(group[0].start, group[-1].end, parameter, "items")
