"""What a task can do next. A move is worked out with no lock held, and then applied under it."""

from collections.abc import Sequence
from dataclasses import dataclass

from approvals.proposal import Proposal
from memory.models import Memory
from taskagent.tools.llm.conversation import Reply


@dataclass(frozen=True)
class Wanted:
    proposal: Proposal
    label: str
    reason: str
    preferences: Sequence[Memory] = ()


@dataclass(frozen=True)
class Calls:
    wanted: Sequence[Wanted]
    reply: Reply | None = None
    warnings: Sequence[str] = ()


@dataclass(frozen=True)
class End:
    status: str
    result: str
    reply: Reply | None = None
    warnings: Sequence[str] = ()


@dataclass(frozen=True)
class HandOver:
    """The skill cannot go on, and the model takes over."""

    reason: str


@dataclass(frozen=True)
class TryLater:
    error: str
    retry_after: float | None = None


@dataclass(frozen=True)
class SecondLook:
    """An approved step, as its tool sees it just before it runs."""

    step_id: int
    proposal: Proposal


Move = Calls | End | HandOver | TryLater | SecondLook
