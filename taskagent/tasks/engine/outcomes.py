"""The ways in which a call can come out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from approvals.proposal import Proposal
from approvals.undoability import Undoability
from taskagent.tasks.engine.undo.records import Sealed
from taskagent.tasks.working_memory.variables import Packed
from taskagent.tools.images.pictures import Picture


@dataclass(frozen=True)
class WithSecrets:
    secrets: Mapping[str, str] = field(default_factory=dict, kw_only=True, repr=False)  # behind its placeholders
    sightings: str = field(default="", kw_only=True, repr=False, compare=False)  # rows for the index of seen values
    kept: Undoability | None = field(default=None, kw_only=True)  # what its record allows, if its tool kept one


@dataclass(frozen=True)
class Answered(WithSecrets):
    """The tool said what happened."""

    result: Any = None
    error: str = ""
    is_local: bool = False  # the error is about this task or its agent, and so is no lesson
    packed: Packed | None = field(default=None, repr=False, compare=False)  # its result, if packed before the lock
    images: Sequence[Picture] = ()
    record: Sealed | None = field(default=None, repr=False)  # of its inverse call, to store with it
    overruns: Sequence[str] = ()  # how it went past what was approved, where that could not be undone


@dataclass(frozen=True)
class NotMade(WithSecrets):
    """Nothing happened, and it may work later."""

    error: str
    retry_after: float | None = None
    is_local: bool = False


@dataclass(frozen=True)
class Lost(WithSecrets):
    """The call was made, and nobody knows what came of it."""

    error: str


@dataclass(frozen=True)
class CalledOff(WithSecrets):
    """The call started, and was given up with nothing changed: by an outside agent, or by cancelling its task."""

    error: str


@dataclass(frozen=True)
class RolledBack(WithSecrets):
    """A SQL write went past its count, or an undo found more or less to restore. Nothing of it remains."""

    error: str
    look: Proposal = field(repr=False)  # the call with its true count


Outcome = Answered | NotMade | Lost | CalledOff | RolledBack
