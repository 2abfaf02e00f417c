"""A call, with all that it is judged by: its goal, its task's latest steps, and what became of calls like it."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from itertools import islice
from typing import Any

from pydantic_core import from_json

from approvals.analysis import Facts, Kind
from approvals.analysis.names import words
from approvals.models import Action
from approvals.sources.shapes import has_word
from approvals.sources.source import Origin, Shape, Source
from approvals.sources.values import plain_values

MAX_VALUES = 100  # of one call
FAMILIAR_AFTER = 2  # tasks in which people approved a value
MAX_GOAL = 4000  # characters
ASKED_FOR = (Origin.GOAL, Origin.PERSON, Origin.MEMORY)
PAID = {"account", "iban", "wallet", "card"}
QUOTATION = re.compile(
    r"""(?<!\w)'((?:[^']|(?<=\w)'(?=\w)){2,1000})'(?!\w)|"([^"]{2,1000})"|[“「]([^”」]{2,1000})[”」]"""
)
WORD = re.compile(r"[^\W_]+")
INDEX = re.compile(r"(?<=\.)\d+(?=\.|$)")


@dataclass(frozen=True)
class Earlier:
    """A step of the same task. Its arguments and result are the beginnings of their JSON, so none is large."""

    number: int
    action: int
    tool: str
    status: str
    only_reads: bool
    args_json: str
    result_json: str = ""  # empty if nobody told us
    result_end: str = ""  # the end of a result that is too long to be here whole

    @cached_property
    def args(self) -> dict[str, Any]:
        return parsed(self.args_json) or {}

    @cached_property
    def result(self) -> Any:
        result = parsed(self.result_json)
        is_json_text = isinstance(result, str) and result.lstrip().startswith(("{", "["))
        return (parsed(result) or result) if is_json_text else result

    @property
    def has_run(self) -> bool:
        return self.status == Action.Status.SUCCEEDED


@dataclass(frozen=True)
class Past:
    """A call of the same tool, in any task. One that a person edited is two: as it was proposed, and as it ended."""

    action: int
    task: int
    at: datetime  # when it was decided, or else proposed
    status: str
    fingerprint: str
    args_json: str
    approved: bool | None = None  # by a person. None if nobody decided it, and False once it is undone
    undone: str = ""  # as on its action
    is_replaced: bool = False  # by an edit
    schedule: int | None = None
    goal: str = ""  # its beginning
    has_reason: bool = False  # whoever decided it said why
    doubted: frozenset[tuple[str, str]] = frozenset()  # the kind and path of each concern that it had

    @cached_property
    def values(self) -> dict[str, Any]:
        return values_in(parsed(self.args_json) or {})

    def has(self, source: Source) -> bool:
        """Whether it had the value in the same argument."""
        name = without_indices(source.path)
        return any(
            mentions(str(one), source.value) for path, one in self.values.items() if without_indices(path) == name
        )


@dataclass(frozen=True)
class Expected:
    """What a healthy skill would do at this point."""

    skill: str
    args: Mapping[str, Any] | None = None  # None if it would stop here


@dataclass(frozen=True)
class Situation:
    tool: str
    args: Mapping[str, Any]
    fingerprint: str
    facts: Facts
    sources: Sequence[Source]
    now: datetime
    today: datetime  # what "now" means in the goal, with no zone
    task: int | None = None
    goal: str = ""
    offered: str = ""  # the tool's description and schema, which may name hosts and choices
    constraints: Sequence[str] = ()
    instructions: Sequence[str] = ()  # what people have told the task since it began
    schedule: int | None = None
    steps: Sequence[Earlier] = ()  # the latest, and those that the sources name, in order
    has_all_steps: bool = True
    has_context: bool = False  # it was also given files, memories, or what another task found
    past: Sequence[Past] = ()  # the newest first
    is_repeatable: bool = False  # making it twice does no harm, or a person has allowed that
    is_coding: bool = False
    by_skill: bool = False
    expected: Expected | None = None

    @cached_property
    def values(self) -> dict[str, Any]:
        return values_in(self.args)

    @cached_property
    def source_at(self) -> dict[str, Source]:
        """The source of each whole value."""
        return {source.path: source for source in self.sources if not source.is_part}

    @cached_property
    def targets(self) -> list[Source]:
        """The ids, addresses and names that say what it acts on, or who gets something."""
        named = (one for one in self.sources if one.is_target and one.shape != Shape.PATH)
        return list(islice(named, MAX_VALUES))

    @cached_property
    def request(self) -> str:
        """The goal and later instructions in lower case, without the texts that they quote."""
        return QUOTATION.sub(" … ", "\n".join([self.goal, *self.instructions])[:MAX_GOAL]).casefold()

    @cached_property
    def reads(self) -> list[Earlier]:
        return [step for step in self.steps if step.only_reads and step.has_run]

    @cached_property
    def approved(self) -> list[Past]:
        return [one for one in self.past if one.approved]

    @cached_property
    def is_code(self) -> bool:
        """Whether it is a command, a query or a coding agent's edit, of which no two need be alike."""
        has_prose = any(source.shape == Shape.PROSE for source in self.sources)
        return bool(self.is_coding or self.facts.programs or (self.facts.tables and has_prose))

    @property
    def sends(self) -> bool:
        return Kind.SEND in self.facts.kinds

    @property
    def fetches(self) -> bool:
        """Whether it only gets a web page. With a query in its address, the rules take that for a send."""
        return "url" in self.args and str(self.args.get("method", "")).upper() in ("GET", "HEAD")

    def is_asked_for(self, path: str) -> bool:
        return path in self.source_at and self.source_at[path].origin in ASKED_FOR

    def has_goal_of(self, past: Past) -> bool:
        return bool(past.goal) and self.goal.startswith(past.goal)

    def is_familiar(self, source: Source, despite: str = "") -> bool:
        """Whether people keep approving it in this argument. With `despite`, only calls with that concern count."""
        calls = (one for one in self.approved if not despite or any(kind == despite for kind, _ in one.doubted))
        return len({one.task for one in calls if one.has(source)}) >= FAMILIAR_AFTER


def is_beneficiary(source: Source) -> bool:
    """Whether it says who gets something, as an address or an account does."""
    return source.shape != Shape.ID or has_word(source.path, "parties") or not PAID.isdisjoint(words(source.path))


def parsed(beginning: str) -> Any:
    """As much of some JSON as its beginning holds, or None."""
    try:
        return from_json(beginning, allow_partial="trailing-strings")
    except (ValueError, TypeError):
        return None


def values_in(args: Any) -> dict[str, Any]:
    """The first plain values, by their dotted paths."""
    if isinstance(args, dict) and len(args) <= MAX_VALUES and {dict, list}.isdisjoint(map(type, args.values())):
        return args
    return {path: value for path, _, value in islice(plain_values(args), MAX_VALUES)}


def without_indices(path: str) -> str:
    """The path without its places in lists, so that `to.0` and `to.1` are one argument."""
    return INDEX.sub("*", path) if "." in path else path


def words_of(text: object) -> list[str]:
    return WORD.findall(str(text).casefold())


def mentions(text: str, value: str) -> bool:
    """Whether the text has the value in any letter case, and not as a part of a longer word, number or address."""
    text, value = text.casefold(), value.casefold()
    start = text.find(value) if value else -1
    while start >= 0:
        end = start + len(value)
        if not (_joins(text[max(start - 2, 0) : start][::-1]) or _joins(text[end : end + 2])):
            return True
        start = text.find(value, end)
    return False


def _joins(beside: str) -> bool:
    """Whether these two characters next to a value, the nearest first, make it a part of something longer."""
    rest = beside[1:] if beside[:1] in ("-", ".", "_") else beside[:1]
    return rest.isascii() and rest.isalnum()
