"""Triggers, and the typed parameters that fill their {slots}.

A trigger matches the whole of a goal, so "do not send the report" never fires "send the report".
"""

import ast
import json
import re
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, date, datetime
from functools import cached_property, lru_cache
from itertools import pairwise
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, model_validator

from literals.dates import DATE, DAY_NAME, DURATION, ISO, TIME, Lean, read_date, read_minutes, read_time

QUOTED = r""""[^"]{1,1000}"|'(?:[^']|(?<=\w)'(?=\w)){1,1000}'|“[^”]{1,1000}”|‘[^’]{1,1000}’|「[^」]{1,1000}」"""
OBJECT = r"\{(?:[^{}]|\{[^{}]{0,500}\}){0,1000}\}"
PUNCTUATION = " \t\r\n.!?,;:。！？，；："
_STOP = r"(?<![.!?;])[.!?;]++\s+|[。！？；]+\s*|(?<!\s)\s*\n\s*"  # a long run is tried only from its start
_END = re.compile(rf"(?<![A-Za-z0-9])(?:{QUOTED})|{OBJECT}|(?P<end>{_STOP})")
_ASKING = r"(?:can|could|would|will) you|i (?:need|want|would like)(?: you)? to|i['’]d like(?: you)? to"
_OPENING = re.compile(rf"(?:(?:{_ASKING}|please|kindly|hi,|hello,),?\s+|请(?!求|假|示))+", re.IGNORECASE)
_CLOSING = re.compile(r",?(?<!\s)\s++please(?=[.!?\s]*$)", re.IGNORECASE)
_NOTHING = re.compile(r"(?:do|handle) (?:that|this|it)(?: for \w\w)?|thanks|thank you|hi|hello|谢谢", re.IGNORECASE)
SLOT = re.compile(r"\{ ?(\w+) ?\}")
TOKEN = re.compile(r"(\s*)(\{ ?\w+ ?\}|[A-Za-z0-9]+|[.!?]+(?=\s)|\S)")
Type = Literal[
    "text",
    "quoted",
    "word",
    "label",
    "name",
    "code",
    "email",
    "integer",
    "number",
    "date",
    "time",
    "duration",
    "object",
    "list",
]

MAX_ITEMS = 50
NUMBER_WORDS = "one two three four five six seven eight nine ten eleven twelve".split()  # noqa: SIM905
# Without quotes, text stops short of anything that may start another clause, or say when.
CLAUSE = (
    r"[,;:!?。、\"“”]|\.\s|然后|并且|但|如果|不要|n['’]t\b|\b(?:and|but|or|then|if|unless|except|without|not|never"
    rf"|only|when|after|before|until|instead|also|later|twice|{DAY_NAME})\b"
)
NOBODY_IN_PARTICULAR = (
    r"\b(?:all|both|each|none|(?:any|every|some|no)(?:one|body|thing)?|i|me|us|you|him|her|it|them|th[ai][ts]|these|those"
    r"|my|our|your|his|their|the|an?|others?|now)\b"
)
_CAPITALISED = rf"(?!{CLAUSE}|{NOBODY_IN_PARTICULAR})(?-i:[A-ZÀ-Þ])[\w'’-]{{0,40}}(?![\w-])"
PATTERNS = {
    "text": rf"{QUOTED}|(?:(?!{CLAUSE}).){{1,60}}?",
    "quoted": QUOTED,
    "word": r"[A-Za-z0-9_][A-Za-z0-9_.-]{0,99}",
    "label": rf"(?!{CLAUSE}|{NOBODY_IN_PARTICULAR})[^\W\d_][\w-]{{0,40}}",
    "name": rf"{_CAPITALISED}(?: {_CAPITALISED}){{0,5}}",
    "code": r"(?=[#A-Za-z:-]{0,200}(?:[0-9_/]|\.\w))(?![!-~]{0,200}\.\.)#?(?a:[\w/](?:[\w./:#=%+-]{0,200}[\w/])?)",
    "email": r"[A-Za-z0-9_][A-Za-z0-9_.+'-]{0,63}@[A-Za-z0-9-]{1,63}(?:\.[A-Za-z0-9-]{1,63}){1,8}",
    "integer": r"-?[0-9]{1,18}",
    "number": r"-?(?:[1-9][0-9]{0,2}(?:,[0-9]{3}){1,4}|[0-9]{1,15})(?:\.[0-9]{1,15})?|" + "|".join(NUMBER_WORDS),
    "date": DATE,
    "time": TIME,
    "duration": DURATION,
    "object": OBJECT,
}
SEPARATOR = r"\s*[;,、]\s*(?:and\s+)?|\s+and\s+"
MAX_GOAL = 2000
MAX_TEXT_SLOTS = 4  # each multiplies the ways to split a goal
ASIDE_SLOTS = {name: PATTERNS[name] for name in ("email", "date", "number", "code", "name", "label")} | {
    "labels": rf"{PATTERNS['label']}(?:(?:{SEPARATOR}){PATTERNS['label']}){{0,20}}"
}


@lru_cache(maxsize=8192)
def sentences(goal: str) -> tuple[str, ...]:
    """Splits a goal into sentences, without courtesies. Each keeps its punctuation, and quotations stay whole."""
    goal = unicodedata.normalize("NFC", goal).strip()
    ends = [found.end() for found in _END.finditer(goal) if found["end"]]
    pieces = (_without_courtesy(goal[start:end]) for start, end in zip([0, *ends], [*ends, None], strict=True))
    return tuple(piece for piece in pieces if (words := piece.strip(PUNCTUATION)) and not _NOTHING.fullmatch(words))


def joined(pieces: tuple[str, ...]) -> str:
    return "".join(pieces).rstrip(PUNCTUATION)


def folded(text: str) -> str:
    """Puts full-width and other variant characters in their usual form, each at its own position."""
    if text.isascii():
        return text
    return "".join(usual if len(usual := unicodedata.normalize("NFKC", one)) == 1 else one for one in text)


class Parameter(BaseModel):
    """A parameter's type says which spans of a goal can fill it, and what value they give."""

    model_config = ConfigDict(extra="forbid", frozen=True, strict=True)

    type: Type = "text"
    choices: list[str] = []
    synonyms: dict[str, str] = {}  # other words for the choices
    lean: Lean = ""  # which way a date with no year, or a weekday, points
    item: str = ""  # how one item of a list is written, with a slot for each of its fields
    fields: dict[str, "Parameter"] = {}
    default: Any = None

    @model_validator(mode="after")
    def _parts_agree(self) -> Self:
        if stray := set(self.synonyms.values()).difference(self.choices):
            raise ValueError(f"the synonym's value {min(stray)} is not among the choices")
        if sorted(SLOT.findall(self.item)) != sorted(self.fields) or bool(self.fields) != (self.type == "list"):
            raise ValueError("a list, and nothing else, has an item with one slot for each of its fields")
        if any(field.type in ("text", "list") and not field.choices for field in self.fields.values()):
            raise ValueError("a list's field needs a narrower type than text or list")
        if not all(name.isidentifier() for name in self.fields):
            raise ValueError("a field's name starts with a letter")
        return self

    @cached_property
    def pattern(self) -> str:
        if self.type == "list":
            item = _as_regex(self.item, lambda name: f"(?:{self.fields[name].pattern})")
            return f"(?>{item})(?:(?:{SEPARATOR})(?>{item})){{0,{MAX_ITEMS - 1}}}"
        return "|".join(map(re.escape, sorted(self._spellings, key=len, reverse=True))) or PATTERNS[self.type]

    def read(self, span: str) -> Any:
        """What a span that fits the pattern gives, as JSON. Raises ValueError if nothing, as for 2031-02-30.

        A date that depends on today stays as it was written.
        """
        if self.choices:
            return self.check(self._spellings.get(folded(span).lower()))
        match self.type:
            case "text" | "quoted":
                return span[1:-1] if re.fullmatch(QUOTED, span) else " ".join(folded(span).split())
            case "date" if not re.fullmatch(ISO, folded(span)):
                return folded(span)
            case "duration":
                return folded(span)
            case "object":
                return _object(span)
            case "list":
                return [self._read_item(found) for found in self._item.finditer(folded(span))]
        return self.check(folded(span))

    def check(self, value: Any, today: date | None = None) -> Any:
        """The value in this parameter's type. Raises ValueError if it does not fit."""
        if self.choices and value not in self.choices:
            raise ValueError(f"must be one of: {', '.join(self.choices)}")
        if self.type == "object" and isinstance(value, dict):
            return value
        if self.type == "list" and isinstance(value, list):
            return [self._check_item(item, today) for item in value]
        pattern = "(?s).*" if self.type in ("text", "quoted") else PATTERNS.get(self.type, "(?!)")
        is_scalar = isinstance(value, str | int | float) and self.type != "object"
        if not is_scalar or not re.fullmatch(pattern, str(value), re.IGNORECASE):
            raise ValueError(f"is not a valid {self.type}")
        match self.type:
            case "integer":
                return int(value)
            case "number":
                words = str(value).lower().replace(",", "")
                return float(NUMBER_WORDS.index(words) + 1 if words in NUMBER_WORDS else words)
            case "date":
                return read_date(str(value), today or datetime.now(UTC).date(), self.lean).isoformat()
            case "duration":
                return read_minutes(str(value))
            case "time":
                read_time(str(value), is_daytime=False)
        return str(value)

    @cached_property
    def _spellings(self) -> dict[str, str]:
        meanings = {choice: choice for choice in self.choices} | self.synonyms
        return {folded(words).lower(): choice for words, choice in meanings.items()}

    @cached_property
    def _item(self) -> re.Pattern[str]:
        item = _as_regex(self.item, lambda name: f"(?P<{name}>{self.fields[name].pattern})")
        return re.compile(f"{item}(?:{SEPARATOR}|$)", re.IGNORECASE)

    def _read_item(self, found: re.Match[str]) -> Any:
        """The values of one item of a list. An item with one field is that field's value."""
        values = {name: field.read(found[name]) for name, field in self.fields.items()}
        return values if len(values) > 1 else values.popitem()[1]

    def _check_item(self, item: Any, today: date | None) -> Any:
        if len(self.fields) == 1:
            return next(iter(self.fields.values())).check(item, today)
        if not isinstance(item, dict) or set(item) != set(self.fields):
            raise ValueError(f"needs items with the fields {', '.join(self.fields)}")
        return {name: field.check(item[name], today) for name, field in self.fields.items()}


class Trigger:
    def __init__(self, pattern: str, parameters: Mapping[str, Parameter]) -> None:
        """Raises ValueError for a pattern that cannot work."""
        self.pattern = folded(joined(sentences(pattern)))
        self.slots: list[str] = SLOT.findall(self.pattern)
        self._parameters = parameters
        self._validate()

    def read(self, request: str) -> dict[str, Any] | None:
        """The parameters that some joined sentences give, or None if they ask for something else."""
        found = self._regex.fullmatch(folded(request))
        if found is None:
            return None
        try:
            return {name: self._parameters[name].read(request[slice(*found.span(name))]) for name in self.slots}
        except ValueError:
            return None

    @cached_property
    def _regex(self) -> re.Pattern[str]:
        regex = _as_regex(self.pattern, lambda name: f"(?P<{name}>{self._parameters[name].pattern})")
        return re.compile(regex, re.IGNORECASE)

    def _validate(self) -> None:
        for name in self.slots:
            if name not in self._parameters:
                raise ValueError(f"{{{name}}} is not among the parameters.")
            if self.slots.count(name) > 1:
                raise ValueError(f"{{{name}}} can appear only once.")
        if not re.search(r"\w", SLOT.sub("", self.pattern)):
            raise ValueError("a trigger needs some words of its own.")
        if "}{" in self.pattern:
            raise ValueError("two slots need something between them.")
        open_ended = [self._parameters[name] for name in self.slots if not self._parameters[name].choices]
        if sum(parameter.type == "text" for parameter in open_ended) > MAX_TEXT_SLOTS:
            raise ValueError(f"a trigger can have at most {MAX_TEXT_SLOTS} slots of the type text.")


@lru_cache(maxsize=1024)
def aside_regex(aside: str) -> re.Pattern[str]:
    """Compiles an aside, whose slots are named after their types. Raises ValueError for another name."""
    if unknown := set(SLOT.findall(aside)).difference(ASIDE_SLOTS):
        raise ValueError(f"an aside has no slot {{{min(unknown)}}}. Its slots are: {', '.join(ASIDE_SLOTS)}.")
    return re.compile(_as_regex(joined(sentences(aside)), lambda name: f"(?>{ASIDE_SLOTS[name]})"), re.IGNORECASE)


def cores(pieces: tuple[str, ...], asides: Sequence[str]) -> list[str]:
    """What is asked in these sentences, with any number of the asides at either end left out."""

    def count(order: Sequence[str]) -> int:
        others = (not any(aside_regex(one).fullmatch(folded(joined((piece,)))) for one in asides) for piece in order)
        return next((at for at, is_other in enumerate(others) if is_other), len(order))

    before, after = (count(pieces), count(pieces[::-1])) if asides else (0, 0)
    ends = range(len(pieces), len(pieces) - after - 1, -1)
    return [joined(pieces[start:end]) for start in range(before + 1) for end in ends if start < end]


def left_to_slots(given: Mapping[str, Any]) -> int:
    """How much of a goal a trigger did not spell out. Of two readings, the one that leaves less is meant."""
    return sum(len(str(value)) for value in given.values())


def _without_courtesy(sentence: str) -> str:
    opening = _OPENING.match(sentence)
    return _CLOSING.sub("", sentence[opening.end() :] if opening else sentence)


def _as_regex(template: str, slot: Callable[[str], str]) -> str:
    """Words with slots in them, as a regular expression. `slot` gives the expression for a slot's name."""
    tokens = pairwise([("", ""), *TOKEN.findall(folded(template))])
    return "".join(_gap(previous, space, token) + _token(token, slot) for (_, previous), (space, token) in tokens)


def _token(token: str, slot: Callable[[str], str]) -> str:
    if found := SLOT.fullmatch(token):
        return slot(found[1])
    return "[.!?]+" if token[0] in ".!?" else "['’]" if token in "'’" else re.escape(token)


def _gap(previous: str, space: str, token: str) -> str:
    """The space between two tokens. Words stay apart, but around punctuation and Chinese a space is optional."""
    if not previous:
        return ""
    both_words = all(re.match(r"[A-Za-z0-9{]", one) for one in (previous, token))
    return r"\s+" if space and both_words else r"\s*"


def _object(span: str) -> dict[str, Any]:
    """Reads an object that is written as JSON, or with single quotes."""
    for reader in (json.loads, ast.literal_eval):
        try:
            if isinstance(value := json.loads(json.dumps(reader(span), allow_nan=False)), dict):
                return value
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            continue
    raise ValueError("is not a valid object")
