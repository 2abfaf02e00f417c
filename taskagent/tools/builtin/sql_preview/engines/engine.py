"""Reads a database for a preview, within one deadline."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cached_property
from typing import Any, ClassVar, TypeVar

from taskagent.tools.builtin.sql_preview.code import Code, unquoted
from taskagent.tools.builtin.sql_preview.writes import Target
from taskagent.tools.connections.database import Database, Reference, Session
from taskagent.tools.errors import ToolError

T = TypeVar("T")
MAX_COUNTED = 500_000  # a larger table's rows are estimated


class Mark(IntEnum):
    """How well a new value is known. One that is made from others takes the highest of their marks."""

    EXACT = 0
    APPROXIMATE = 1
    AUTOMATIC = 2
    MISFIT = 3
    VOLATILE = 4
    UNEVALUATED = 5
    HIDDEN = 6


@dataclass(frozen=True)
class Column:
    name: str
    type: str
    is_required: bool
    default: str | None
    collation: str | None = None
    is_automatic: bool = False  # the database makes up a value if it is given none
    is_derived: bool = False  # it may change when another column does
    is_listed: bool = True  # an INSERT that names no columns fills it
    is_generated: bool = False  # it is worked out from other columns, and cannot be written
    is_always_automatic: bool = False  # an UPDATE cannot give it a value
    is_rowid: bool = False  # it is SQLite's hidden row number


@dataclass(frozen=True)
class Key:
    name: str
    columns: Sequence[str]
    is_plain: bool  # two rows clash exactly if these columns are equal
    is_deferrable: bool = False


@dataclass(frozen=True)
class Table:
    columns: Sequence[Column]
    keys: Sequence[Key] = ()  # the primary key comes first
    checks: Sequence[tuple[str, str]] = ()  # the name, if any, and the condition of each that is enforced
    intercepted: frozenset[str] = frozenset()  # the verbs that a BEFORE trigger sees
    is_plain: bool = True  # no view, rule, policy or the like comes between a statement and its rows
    is_strict: bool = True  # what breaks a constraint is known to be refused, and not mended or skipped

    @cached_property
    def key(self) -> list[str]:
        """The columns that tell its rows apart, if any do."""
        return next((list(key.columns) for key in self.keys if key.is_plain), [])


@dataclass
class Engine(ABC):
    database: Database
    seconds: float
    session: Session | None = None  # an open transaction to read in, which has a deadline of its own
    sees_own_changes: ClassVar[bool] = True  # a subquery may see rows that its statement has changed
    greatest: ClassVar[str] = "GREATEST"
    fence: ClassVar[str] = ""  # keeps a subquery's values from being worked out for rows that it leaves out
    _known: dict[tuple[object, ...], Any] = field(default_factory=dict)
    _open: tuple[ExitStack, Session] | None = None

    def __post_init__(self) -> None:
        self._deadline = time.monotonic() + self.seconds

    @property
    def dialect(self) -> str:
        return self.database.dialect

    @property
    def sets_in_order(self) -> bool:
        """Whether an assignment sees those before it."""
        return False

    def ask(self, question: Callable[[Session], T]) -> T:
        """Asks in a read-only transaction. An error ends that, so the next question opens another."""
        if self.session:
            return question(self.session)
        if (left := self._deadline - time.monotonic()) <= 0:
            raise self.database.timed_out(self.seconds)
        opened, self._open = self._open, None
        try:
            with opened[0] if opened else ExitStack() as stack:
                if opened:
                    session = opened[1]
                else:
                    session = stack.enter_context(self.database.transaction(read_only=True, seconds=left))
                answer = question(session)
                self._open = stack.pop_all(), session
        except ToolError:
            if time.monotonic() > self._deadline - 0.01:
                raise self.database.timed_out(self.seconds) from None
            raise
        return answer

    def close(self) -> None:
        if self._open:
            self._open[0].close()

    def read(self, query: str) -> tuple[list[str], list[Sequence[Any]]]:
        def fetch(session: Session) -> tuple[list[str], list[Sequence[Any]]]:
            with session.stream(query) as (names, records):
                return names, list(records)

        return self.ask(fetch)

    def rows(self, query: str) -> list[Sequence[Any]]:
        return self.read(query)[1]

    def count(self, rows: str, common: str = "") -> int:
        return int(self.rows(f"{common} SELECT COUNT(*) FROM (SELECT 1 AS one {rows}) AS _rows")[0][0])

    def table(self, target: Target) -> Table:
        return self.table_at(*self.locate(target))

    def table_at(self, schema: str, name: str) -> Table:
        return self._once(self._describe, schema, name)

    def total(self, target: Target) -> tuple[int, bool]:
        """The table's rows, and whether that is an estimate."""
        return self.total_at(*self.locate(target))

    def total_at(self, schema: str, name: str) -> tuple[int, bool]:
        return self._once(self._total, schema, name)

    def forget(self) -> None:
        """Drops what it has read of the catalogue."""
        self._known.clear()

    def triggers(self, schema: str, name: str) -> list[str]:
        return self._once(self._triggers, schema, name)

    def references(self, schema: str, name: str) -> list[Reference]:
        return self._once(self._references, schema, name)

    def locate(self, target: Target) -> tuple[str, str]:
        schema, name = ["", *map(self.name, target.parts)][-2:]
        return schema, name

    def code(self, text: str) -> Code:
        return Code.of(text, self.dialect)

    def name(self, piece: str) -> str:
        return unquoted(piece)

    def column(self, table: Table, piece: str) -> Column | None:
        return next((one for one in table.columns if one.name.lower() == self.name(piece).lower()), None)

    def quote(self, name: str) -> str:
        return f"`{name.replace('`', '``')}`"

    def literal(self, text: str) -> str:
        return "'" + text.replace("'", "''") + "'"

    def listing(self, names: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
        """A query that gives these rows."""
        columns = ", ".join(f"column{number} AS {name}" for number, name in enumerate(names, 1))
        listed = ", ".join(f"({', '.join(row)})" for row in rows)
        return f"SELECT {columns} FROM (VALUES {listed}) AS _listed"

    def renamed(self, query: str, names: Sequence[str]) -> str:
        """A table for a FROM clause, which has the query's rows under these column names."""
        return f"(WITH _given ({', '.join(names)}) AS ({query}) SELECT * FROM _given) AS _given"

    def shown(self, value: str) -> str:
        return value

    def length(self, value: str) -> str:
        """SQL for about as many bytes as a record takes for the value. It spells a binary one in hexadecimal."""
        sizes = f"WHEN 'text' THEN length(CAST({value} AS BLOB)) WHEN 'blob' THEN 2 * length({value})"
        return f"CASE typeof({value}) {sizes} WHEN 'real' THEN 8 ELSE length({value}) END"  # printing a float is slow

    def mark(self, value: str, column: Column) -> str:
        """SQL for the Mark of what `stored` gives."""
        return "0"

    def generates(self, value: str) -> str:
        """The condition on which an automatic column makes up a value in place of this one."""
        return f"({value}) IS NULL"

    def checked(self, value: str, column: Column) -> tuple[str, str]:
        """A stored value as a CHECK sees it, and the condition on which that is so."""
        return value, "1 = 1"

    @abstractmethod
    def stored(self, value: str, column: Column) -> str:
        """SQL for what the column would hold if it were given the value."""

    @abstractmethod
    def differs(self, old: str, new: str) -> str: ...

    @abstractmethod
    def views(self) -> set[str]:
        """The names, in lower case, of all that shows another table's rows."""

    @abstractmethod
    def view_queries(self, names: Sequence[str]) -> list[str]:
        """Of the views that have these names in lower case. One that the user may not see is empty."""

    @abstractmethod
    def _describe(self, schema: str, name: str) -> Table: ...

    @abstractmethod
    def _estimate(self, schema: str, name: str) -> float | None: ...

    def _qualified(self, schema: str, name: str) -> str:
        return ".".join(map(self.quote, filter(None, [schema, name])))

    def _total(self, schema: str, name: str) -> tuple[int, bool]:
        counted = self.count(f"FROM {self._qualified(schema, name)} LIMIT {MAX_COUNTED + 1}")
        if counted <= MAX_COUNTED:
            return counted, False
        return max(counted, int(self._estimate(schema, name) or 0)), True

    def _triggers(self, schema: str, name: str) -> list[str]:
        return self.ask(lambda session: session.triggers(name, schema))

    def _references(self, schema: str, name: str) -> list[Reference]:
        return self.ask(lambda session: session.references(name, schema))

    def _once(self, find: Callable[[str, str], T], schema: str, name: str) -> T:
        if (key := (find.__name__, schema, name)) not in self._known:
            self._known[key] = find(schema, name)
        found: T = self._known[key]
        return found
