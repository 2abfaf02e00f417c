"""What a tool keeps so that its call can be undone, and what undoing it would do."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from django.utils.crypto import salted_hmac

from approvals.analysis import Facts
from approvals.phrases import say
from approvals.proposal import Destination
from approvals.undoability import WHOLLY, Undoability
from taskagent.tools.errors import TransientError

MAX_SHOWN = 20  # of the items that can simply be restored
MAX_CONFLICTS_SHOWN = 200
NO_FILE_CHANGED = say("The call changed no file.")


@dataclass(frozen=True)
class Record:
    """The things that a call changed, as they were and as they became. It is stored encrypted."""

    kind: str  # names the Restorer that can read it
    content: Any = field(repr=False)  # JSON
    undoability: Undoability = WHOLLY


Keep = Callable[[Record], None]  # stores a record for good before it returns, in place of the call's last one


class NotKept(TransientError):
    """The record could not be stored. A tool lets it pass, and rolls back. One that cannot roll back catches it."""


class Fate(StrEnum):
    RESTORED = "restored"  # it is still as the call left it
    CONFLICT = "conflict"  # it has changed since, and is left
    OVERWRITTEN = "overwritten"  # it has changed since, and a person picked it
    BLOCKED = "blocked"  # it cannot be put back, even if picked
    UNCHANGED = "unchanged"  # it is already as it was before the call


@dataclass(frozen=True)
class Item:
    """A row, a table, a file or a commit, as an undo's card shows it. Credentials in it are masked."""

    id: str  # a digest of which one it is and of its present state, so that a pick lapses if it changes again
    fate: Fate
    group: str  # its table, or "" for a file
    label: str  # its key or its path
    verb: str  # what the undo does to it: "insert", "update" or "delete"
    cells: Sequence[tuple[str, Any, Any]] = ()  # of a row: a column, its value now and its value after the undo
    diff: str = ""  # of a file: from now to after the undo
    why: str = ""  # it is a conflict or blocked, from `say`


@dataclass(frozen=True)
class Plan:
    """What an undo would do now, or what it did."""

    facts: Facts
    counts: dict[str, dict[Fate, int]]  # for each group
    digest: str  # of all that it would write. If that changes, people must look again
    items: Sequence[Item] = field(repr=False)  # the first of each sort. They are the user's data, like the record
    undoability: Undoability = WHOLLY  # of the undo itself
    notes: tuple[str, ...] = ()  # what else it may do, or what turned out otherwise: from `say`, with no cell's value


class Restorer(ABC):
    """Puts back what one kind of record holds. `picked` has the ids of the conflicts to overwrite."""

    def destination(self, record: Record) -> Destination | None:
        return None

    def knowing(self, record: Record, inexact_undos: Iterable[Record]) -> Record:
        """The record, with what it takes to tell the traces of these later undos from later work."""
        return record

    @abstractmethod
    def plan(self, record: Record, picked: Collection[str]) -> Plan:
        """Compares the record with the present, and changes nothing. Raises ToolError if there can be no undo."""

    @abstractmethod
    def restore(self, record: Record, picked: Collection[str], digest: str, keep: Keep) -> Plan:
        """Plans again with others kept out, and carries that out. It keeps a record of its own before that is final.

        Raises PlanChanged, with nothing changed, unless the plan has this digest.
        """


class PlanChanged(Exception):
    """An undo would no longer write what was approved."""


def keyed_digest(values: Iterable[object]) -> str:
    """For an item's id or a plan's digest. Those are stored in the clear, and must not let anyone test a guess."""
    digest = salted_hmac("taskagent.undo", b"", algorithm="sha256")
    for value in values:
        digest.update(f"{value!a},".encode())
    return digest.hexdigest()[:32]
