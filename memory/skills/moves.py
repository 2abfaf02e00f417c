"""What a skill is told about the steps so far, and what it answers."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Done:
    tool: str
    args: Mapping[str, Any]  # as they ran, after any edit
    result: Any
    error: str  # empty on success
    rejected: bool = False


@dataclass(frozen=True)
class Call:
    step_id: str
    tool: str
    args: dict[str, Any]
    why: str
    fixed: frozenset[str]  # the arguments that preferences must leave alone
    preferred: frozenset[str] = frozenset()  # those that preferences are expected to complete
    skill: str = ""  # whose step this is
    part: str = ""  # the skill that took the request, which is that one or calls it


@dataclass(frozen=True)
class Finished:
    result: str


@dataclass(frozen=True)
class Abstain:
    reason: str
    is_fault: bool = True  # false when the skill knew its limits
