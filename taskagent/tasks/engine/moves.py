"""What a task can do next. A move is worked out with no lock held, and then applied under it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from approvals.proposal import Proposal
from memory.library.plan import Plan
from memory.models import Memory
from taskagent.tasks.models import LockedTask
from taskagent.tools.llm.conversation import Reply


@dataclass(frozen=True)
class Exchanged:
    """A request to a model and its reply, ready to be stored. See `working_memory.history`."""

    sealed: str
    text: str  # the reply's, which outlasts the sealed part
    is_first: bool  # of a history


@dataclass(frozen=True, kw_only=True)
class Move:
    reply: Reply | None = None  # what it cost to find
    exchange: Exchanged | None = None  # if the task's own model chose it
    warnings: Sequence[str] = ()

    @property
    def proposals(self) -> list[Proposal]:
        """The calls that it puts before the gate."""
        match self:
            case Calls(wanted):
                return [call.proposal for call in wanted]
            case Again(proposal=proposal) | SecondLook(proposal=proposal):
                return [proposal]
            case FirstLook(looks):
                return [look.proposal for look in looks]
        return []


@dataclass(frozen=True)
class Wanted:
    proposal: Proposal
    label: str
    reason: str
    preferences: Sequence[Memory] = ()
    given: Mapping[str, Any] | None = None  # the arguments as written and concealed, if they refer to variables
    skill_id: int | None = None  # the version whose step it is
    waits_for: Sequence[int] = ()  # the places in its reply of the calls that must run before it is inspected


@dataclass(frozen=True)
class Calls(Move):
    wanted: Sequence[Wanted]
    offer: Mapping[str, int] | None = None  # for `Task.offer`, if a model made them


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
    memories: Sequence[Memory] = ()  # that the skill cannot follow, and the model must be given


@dataclass(frozen=True)
class Again(Move):
    """A person wants a skill's failed call made once more."""

    step_id: int
    proposal: Proposal


@dataclass(frozen=True)
class SkillChosen(Move):
    """The cheap model has looked for a skill. `plan` is None if it found none."""

    plan: Plan | None


@dataclass(frozen=True)
class Coordinate(Move):
    """A change that a driver makes to the task itself, as a team's driver does."""

    act: Callable[[LockedTask], None]


@dataclass(frozen=True)
class TryLater(Move):
    error: str
    retry_after: float | None = None
    attempts: int = 4  # in a row, after which the task gives up


@dataclass(frozen=True)
class Stuck(Move):
    """The agent makes no progress, so a person is asked."""

    trouble: str


@dataclass(frozen=True)
class OverBudget(Move):
    steps_wanted: int = 0


@dataclass(frozen=True)
class Fold(Move):
    """Older steps give way to a digest."""

    digest: Mapping[str, list[str]]
    through: int
    is_written: bool  # by a model


@dataclass(frozen=True)
class Look:
    step_id: int
    proposal: Proposal
    setback: str  # why it must not be made, after what came of a call that it waited for


@dataclass(frozen=True)
class FirstLook(Move):
    """Queued steps, as their tools see them now that the calls which they waited for have settled."""

    looks: Sequence[Look]


@dataclass(frozen=True)
class SecondLook(Move):
    """A step that has waited, as its tool sees it just before it would start."""

    revision_id: int
    proposal: Proposal
