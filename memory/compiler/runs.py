"""What the compiler learns from, and what it gives back."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import Any

Defaults = Mapping[tuple[str | None, ...], Any]  # by path, in which None stands for each item of a list


@dataclass(frozen=True, eq=False)
class Step:
    tool: str
    args: Mapping[str, Any]  # as they ran, after any edit, but without what a preference put there
    result: Any = None
    error: str = ""
    read_only: bool = False
    preferred: tuple[str, ...] = ()  # the arguments that a preference set or changed
    defaults: Defaults = field(default_factory=dict)  # of its tool's schema, if that is known


@dataclass(frozen=True, eq=False)
class Run:
    id: int
    task: str  # runs of one task share it, and count once
    goal: str
    accepted: bool
    now: datetime
    steps: tuple[Step, ...]
    answer: str = ""
    constraints: tuple[str, ...] = ()
    task_type: str = ""

    @cached_property
    def writes(self) -> list[Step]:
        return [step for step in self.steps if not step.read_only and not step.error]


@dataclass(frozen=True)
class Compiled:
    key: str  # the same for as long as the goal's wording and the tools that write are
    document: dict[str, Any]  # the skill, ready to be written as YAML; its name is only a suggestion
    writes: tuple[str, ...]  # the tools that it changes things with
    sources: frozenset[int]  # the accepted runs that it reproduces
    support: int  # the distinct tasks among them
