"""What a call does, in terms that rules can test and cards can put into words."""

from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from itertools import starmap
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
    DYNAMIC = "dynamic"  # part of it is only known once it runs
    IN_PROJECT = "in_project"  # a coding agent's edit or build that names only ordinary files under its `cwd`
    CREDENTIAL = "credential"  # its arguments hold a credential
    UNPARSED = "unparsed"
    TOO_LARGE = "too_large"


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

    @classmethod
    def of(cls, *kinds: Kind, **names: Any) -> Self:
        return cls(frozenset(kinds), **{name: frozenset(values) for name, values in names.items()})

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        names = {name: stored.get(name, ()) for name in cls.__dataclass_fields__ if name not in ("kinds", "flags")}
        return cls.of(*map(Kind, stored["kinds"]), flags=map(Flag, stored["flags"]), **names)

    def __or__(self, other: "Facts") -> "Facts":
        return combined((self, other))

    @property
    def kind(self) -> Kind:
        """The gravest thing that the call does."""
        return gravest(self.kinds) or Kind.UNKNOWN

    @property
    def read_only(self) -> bool:
        return self.kinds == {Kind.READ}

    def as_json(self) -> dict[str, Any]:
        lists = {name: sorted(map(str, values)) for name, values in vars(self).items()}
        return lists | {"kind": self.kind.value, "read_only": self.read_only}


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
    return Facts(*starmap(frozenset.union, zip(*(vars(part).values() for part in found), strict=True)))
