"""What a call does, in terms that rules can test and cards can put into words."""

from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass, field, fields, replace
from enum import StrEnum
from itertools import starmap
from operator import attrgetter
from typing import Any, Self

# Input past any of these limits is not analysed, and so never passes as a read.
MAX_CHARACTERS = 50_000  # of one command or query
MAX_DEPTH = 32  # of brackets, compound commands, substitutions, wrappers or arguments
MAX_COMMANDS = 500  # in one script, or statements in one query
MAX_WORDS = 2_000  # in one shell call, counting again those that a wrapper passes on
MAX_EXPANSIONS = 2_000  # further file names that variables, braces and `cd` produce in one shell call
MAX_TOKENS = 5_000  # in one query
MAX_VALUES = 10_000  # in the arguments of one call
MAX_TEXT = 200_000  # characters in all the arguments of a tool that would pass as a read


class TooLargeError(Exception):
    """Abandons an analysis that has passed a limit."""


@dataclass(frozen=True)
class Call:
    tool: str
    args: Mapping[str, Any]
    description: str = ""
    annotations: Mapping[str, Any] = field(default_factory=dict)
    cwd: str = ""  # the folder in which a coding agent works, on its own machine


class Kind(StrEnum):
    """From the mildest to the gravest."""

    READ = "read"
    CREATE = "create"  # a new file in the task's own folder
    BUILD = "build"  # builds and tests, which run the project's own code
    SECRET = "secret"  # a read of something that is probably a credential
    UNKNOWN = "unknown"
    WRITE = "write"
    SEND = "send"
    DELETE = "delete"


CHANGES = {Kind.WRITE, Kind.SEND, Kind.DELETE}
CONTAINED = {Kind.READ, Kind.CREATE}  # these do no harm, whoever chose their targets


class Flag(StrEnum):
    NO_WHERE = "no_where"  # every row of a table is affected
    SCHEMA = "schema"  # tables or other definitions change, not only rows
    RECURSIVE = "recursive"
    FORCED = "forced"
    SWEEPING = "sweeping"  # destroys a whole home folder, disk, database, bucket, cluster or the like
    PRIVILEGED = "privileged"
    REMOTE = "remote"  # runs on another machine or in a container
    NETWORK = "network"  # contacts a host that the call names
    PLAIN_FETCH = "plain_fetch"  # a coding agent fetches a short https address with no query, from one host
    DYNAMIC = "dynamic"  # part of it is only known once it runs
    IN_PROJECT = "in_project"  # a coding agent's edit or build that names only ordinary files under its `cwd`
    PLAN_OR_MEMORY = "plan_or_memory"  # a coding agent reads or edits a plan or a memory of its own
    PROJECT_COMMAND = "project_command"  # any other command of one that stays in its project and can be taken back
    CREDENTIAL = "credential"  # its arguments hold a credential
    UNPARSED = "unparsed"
    TOO_LARGE = "too_large"


class Extent(StrEnum):
    """How much of a call can be undone, from the most to the least."""

    WHOLLY = "wholly"
    PARTLY = "partly"
    NOT = "not"


@dataclass(frozen=True)
class Width:
    """The rows that a SQL write changes. What is not known is left out of its facts, so no comparison can pass it."""

    rows: int | None = None
    share: float | None = None  # of a table's rows, from 0 to 1; the greatest, if it changes several
    rows_at_least: int | None = None  # in place of `rows`, if only some of its changes could be counted

    def as_json(self) -> dict[str, float]:
        return {name: value for name, value in vars(self).items() if value is not None}


WIDTH_FACTS = tuple(one.name for one in fields(Width))


@dataclass(frozen=True)
class Facts:
    kinds: frozenset[Kind] = frozenset()
    flags: frozenset[Flag] = frozenset()
    tables: frozenset[str] = frozenset()
    paths: frozenset[str] = frozenset()
    hosts: frozenset[str] = frozenset()
    programs: frozenset[str] = frozenset()
    targets: frozenset[str] = frozenset()  # what is changed, deleted or sent to, as against merely read
    unrecognised: frozenset[str] = frozenset()  # the programs, options and functions behind an unknown kind
    width: Width | None = field(default=None, kw_only=True)
    recorded: Extent = field(default=Extent.NOT, kw_only=True)  # how much of its change is kept for an undo

    @classmethod
    def of(cls, *kinds: Kind, **names: Any) -> Self:
        sets: dict[str, Any] = {name: frozenset(values) for name, values in names.items()}
        return cls(frozenset(kinds), **sets)

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        names = {name: stored.get(name, ()) for name in SETS if name not in ("kinds", "flags")}
        facts = cls.of(*map(Kind, stored["kinds"]), flags=map(Flag, stored["flags"]), **names)
        if "undo" in stored and not facts.changes_nothing:
            facts = replace(facts, recorded=Extent(stored["undo"]))
        counts = {name: stored[name] for name in WIDTH_FACTS if name in stored}
        return replace(facts, width=Width(**counts)) if counts else facts

    def __or__(self, other: "Facts") -> "Facts":
        return combined((self, other))

    @property
    def kind(self) -> Kind:
        """The gravest thing that the call does."""
        return gravest(self.kinds) or Kind.UNKNOWN

    @property
    def read_only(self) -> bool:
        return self.kinds == {Kind.READ}

    @property
    def changes_nothing(self) -> bool:
        return bool(self.kinds) and self.kinds <= {Kind.READ, Kind.SECRET}

    @property
    def only_sends(self) -> bool:
        return self.kinds - {Kind.READ, Kind.SECRET} == {Kind.SEND}

    @property
    def has_fixed_undo(self) -> bool:
        """Whether its kinds alone say how much can be undone, whatever its tool records."""
        return self.changes_nothing or self.only_sends

    @property
    def undo(self) -> Extent:
        """It follows the kinds, which an override may change."""
        if self.changes_nothing:
            return Extent.WHOLLY
        if Kind.SEND in self.kinds and self.recorded != Extent.NOT:
            return Extent.NOT if self.only_sends else Extent.PARTLY
        return self.recorded

    def as_json(self) -> dict[str, Any]:
        lists = {name: sorted(map(str, values)) for name, values in zip(SETS, _sets_of(self), strict=True)}
        counts = self.width.as_json() if self.width else {}
        return {**lists, "kind": self.kind.value, "read_only": self.read_only, "undo": self.undo.value, **counts}


SETS = tuple(one.name for one in fields(Facts) if not one.kw_only)
_sets_of = attrgetter(*SETS)
NOTHING = Facts()
READ = Facts.of(Kind.READ)
SECRET = Facts.of(Kind.SECRET)
SWEEPING = Facts.of(Kind.DELETE, flags=[Flag.SWEEPING])
UNPARSED = Facts.of(Kind.UNKNOWN, flags=[Flag.UNPARSED])
TOO_LARGE = Facts.of(Kind.UNKNOWN, flags=[Flag.TOO_LARGE])


def gravest(kinds: Container[Kind | None]) -> Kind | None:
    return next((kind for kind in reversed(Kind) if kind in kinds), None)


def unknown(*names: str) -> Facts:
    return Facts.of(Kind.UNKNOWN, unrecognised=names)


def combined(parts: Iterable[Facts]) -> Facts:
    found = [part for part in parts if part is not NOTHING]
    if len(found) < 2:
        return found[0] if found else NOTHING
    width = next((part.width for part in found if part.width), None)  # only a whole call is counted
    return Facts(*starmap(frozenset.union, zip(*map(_sets_of, found), strict=True)), width=width)
