"""A parameter's type says which spans of a goal can fill it, and what value they give."""

import ast
import json
import re
from datetime import UTC, date, datetime
from functools import cached_property
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, model_validator

from memory.skills.dates import DATE, DAY_NAME, DURATION, ISO, TIME, Lean, read_date, read_minutes, read_time
from memory.skills.sentences import OBJECT, QUOTED, folded
from memory.skills.slots import SLOT, as_regex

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


class Parameter(BaseModel):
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
            item = as_regex(self.item, lambda name: f"(?:{self.fields[name].pattern})")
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
        item = as_regex(self.item, lambda name: f"(?P<{name}>{self.fields[name].pattern})")
        return re.compile(f"{item}(?:{SEPARATOR}|$)", re.IGNORECASE)

    def _read_item(self, found: re.Match[str]) -> Any:
        """An item with one field is that field's value."""
        values = {name: field.read(found[name]) for name, field in self.fields.items()}
        return values if len(values) > 1 else values.popitem()[1]

    def _check_item(self, item: Any, today: date | None) -> Any:
        if len(self.fields) == 1:
            return next(iter(self.fields.values())).check(item, today)
        if not isinstance(item, dict) or set(item) != set(self.fields):
            raise ValueError(f"needs items with the fields {', '.join(self.fields)}")
        return {name: field.check(item[name], today) for name, field in self.fields.items()}


def _object(span: str) -> dict[str, Any]:
    """As JSON, or with single quotes."""
    for reader in (json.loads, ast.literal_eval):
        try:
            if isinstance(value := json.loads(json.dumps(reader(span), allow_nan=False)), dict):
                return value
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            continue
    raise ValueError("is not a valid object")
