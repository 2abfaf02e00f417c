"""What each database provides for keeping a whole table, inside a transaction that is already open."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Sequence
from typing import ClassVar, NamedTuple

from approvals.phrases import say
from taskagent.tools.builtin.sql_record.recorder import too_large
from taskagent.tools.builtin.sql_record.size import is_within_limits
from taskagent.tools.connections.database import Place
from taskagent.tools.errors import ToolError
from taskagent.tools.undo.rows.access.access import Access
from taskagent.tools.undo.rows.shape import Shape
from taskagent.tools.undo.rows.values import Row

LACKS_RIGHTS = say("The connection's user lacks the rights to read all of it and to make it again.")


class Inexact(ToolError):
    """A table could not be brought back exactly. The message, from `say`, says why."""


class Definition(NamedTuple):
    create: list[str]  # the statements that come before the rows
    finish: list[str]  # and those that come after the rows of every table, so that no trigger sees them


class Catalogue(ABC):
    can_roll_back: ClassVar[bool] = True  # a CREATE or a DROP

    def __init__(self, access: Access) -> None:
        self.access, self.engine, self.session = access, access.engine, access.session

    @abstractmethod
    def obstacles(self, shape: Shape, along: Collection[Place]) -> Iterator[str]:
        """Why the table could not be brought back exactly, if it were dropped along with those others."""

    @abstractmethod
    def definition(self, shape: Shape) -> Definition: ...

    @abstractmethod
    def is_taken(self, place: Place) -> bool:
        """Whether anything has this name, so that no table can."""

    def rows(self, shape: Shape) -> list[Row]:
        """Raises Inexact."""
        if not is_within_limits(self.access, shape):
            raise Inexact(too_large().args[0])
        table = self.access.table(shape)  # MySQL reads a locked table only under its own name
        return self.access.read(shape, f"SELECT {self.access.columns(shape, table)} FROM {table}")

    def broken_references(self, shape: Shape) -> Iterator[str]:
        """A database that was told not to check its foreign keys may hold rows that it would not take back."""
        quote = self.access.quote
        for key in shape.parents:
            if not (parent := self.access.shape(*key.parent)):
                yield say("It refers to {table}, which is missing.", table=key.parent[1])
                continue
            pairs = zip(key.parent_columns, key.columns, strict=True)
            linked = " AND ".join(f"_p.{quote(other)} = _c.{quote(own)}" for other, own in pairs)
            is_set = " AND ".join(f"_c.{quote(own)} IS NOT NULL" for own in key.columns)
            is_found = f"EXISTS (SELECT 1 FROM {self.access.table(parent)} AS _p WHERE {linked})"
            if self.engine.count(f"FROM {self.access.table(shape)} AS _c WHERE {is_set} AND NOT {is_found} LIMIT 1"):
                yield orphans_of(parent.label)

    def lock(self, shapes: Collection[Shape]) -> None:
        if shapes:
            self.session.lock(list(map(self.access.table, shapes)))

    def run(self, statements: Sequence[str]) -> None:
        for statement in statements:
            self.access.command(statement)

    def drop(self, shapes: Sequence[Shape]) -> None:
        self.session.execute(f"DROP TABLE {', '.join(map(self.access.table, shapes))}")

    def unlock(self) -> None:  # noqa: B027 (only MySQL's locks keep a session from other tables)
        """Ends `lock`, if it would be in the way of the next statement."""


def orphans_of(parent: str) -> str:
    return say("Some of its rows refer to rows of {table} that are missing.", table=parent)
