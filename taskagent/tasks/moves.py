"""What a task can do next. A move is worked out with no lock held, and then applied under it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from approvals.proposal import Proposal
from memory.models import Memory
from memory.plan import Plan
from taskagent.tasks.models import Task
from taskagent.tools.llm.conversation import Reply


@dataclass(frozen=True, kw_only=True)
class Move:
    reply: Reply | None = None  # what it cost to find
    warnings: Sequence[str] = ()


@dataclass(frozen=True)
class Wanted:
    proposal: Proposal
    label: str
    reason: str
    preferences: Sequence[Memory] = ()
    given: Mapping[str, Any] | None = None  # the arguments as written, if they refer to variables
    skill_id: int | None = None  # the version whose step it is


@dataclass(frozen=True)
class Calls(Move):
    wanted: Sequence[Wanted]


@dataclass(frozen=True)
class End(Move):
    status: str
    result: str


@dataclass(frozen=True)
class HandOver(Move):
    """The skill cannot go on, so the model takes over, or else a person is asked."""

    reason: str
    fault_of: str = ""  # the skill that it counts against
    step_id: int | None = None  # the call that did not succeed


@dataclass(frozen=True)
class Again(Move):
    """A person wants a skill's failed call made once more."""

    step_id: int
    proposal: Proposal


@dataclass(frozen=True)
class Aided(Move):
    """The cheap model has looked for a skill."""

    plan: Plan | None


@dataclass(frozen=True)
class Coordinate(Move):
    """A team's move, which it makes itself on the locked task."""

    act: Callable[[Task], None]


@dataclass(frozen=True)
class TryLater(Move):
    error: str
    retry_after: float | None = None


@dataclass(frozen=True)
class Stuck(Move):
    """It takes a person to go on."""

    trouble: str


@dataclass(frozen=True)
class OverBudget(Move):
    pass


@dataclass(frozen=True)
class Fold(Move):
    """Older steps give way to a digest."""

    digest: Mapping[str, list[str]]
    through: int
    is_written: bool  # by a model


@dataclass(frozen=True)
class SecondLook(Move):
    """A step that has waited, as its tool sees it just before it would start."""

    revision_id: int
    proposal: Proposal
