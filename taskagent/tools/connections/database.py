"""What each database engine's driver provides, and the limits that they share."""

import json
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from datetime import date, time
from decimal import Decimal
from typing import Any, ClassVar, NamedTuple

from approvals.analysis.facts import MAX_TOKENS, TooLargeError
from approvals.analysis.sql import Statement, split_statements
from taskagent.tools.errors import ToolError
from taskagent.tools.models import Blob, Connection, File

CANCEL_SECONDS = 2  # how long a server has to take the request to stop a query
MAX_ROWS = 5_000
MAX_RESULT_CHARACTERS = 2_000_000
MAX_CELL_CHARACTERS = 100_000
TRANSACTION_WORDS = {"begin", "start", "commit", "end", "rollback", "abort", "savepoint", "release", "prepare"}
# Our database is known by its tables, since an alias, a proxy, a replica or a copy has another address.
OWN_TABLES = [model._meta.db_table for model in (Blob, Connection, File)]


@dataclass(frozen=True)
class Reference:
    """A foreign key, seen from the table that it points at."""

    table: str
    on_delete: str  # as in SQL: CASCADE, SET NULL…
    on_update: str


Place = tuple[str, str]  # a table's schema and its name, as the catalogue has them


class ForeignKey(NamedTuple):
    child: Place
    columns: tuple[str, ...]
    parent: Place
    parent_columns: tuple[str, ...]
    on_delete: str
    on_update: str
    label: str  # the child's name, as a statement would give it


class Field(NamedTuple):
    """A table's column, as the database's catalogue lists it."""

    table: str
    rows: int | None  # the table's, as last estimated
    name: str
    type: str
    nullable: bool
    primary: bool
    references: str | None  # table.column


class Detail(NamedTuple):
    """Something more that the catalogue says of a table or a column."""

    table: str
    column: str | None
    kind: str  # comment, default, generated, domain, values, checks, unique or triggers
    text: str | None


Records = tuple[list[str], Iterable[Sequence[Any]]]  # the columns' names, and the rows
Gather = Callable[[Iterator[Any]], list[Any]]  # makes a list of a query's rows as they arrive, or raises


class Session(ABC):
    """One open transaction."""

    @abstractmethod
    def execute(self, statement: str) -> dict[str, Any]:
        """Runs a statement. Returns the `table` of its rows, or `rows_affected` if it changes rows."""

    @abstractmethod
    def stream(self, query: str) -> AbstractContextManager[Records]:
        """Every row of a query, fetched as it is read."""

    @abstractmethod
    def fields(self) -> list[Field]: ...

    @abstractmethod
    def details(self, tables: Sequence[str]) -> list[Detail]:
        """Of these tables and views, which are named as `fields` names them."""

    @abstractmethod
    def tables(self) -> list[str]: ...

    @abstractmethod
    def triggers(self, table: str, schema: str) -> list[str]: ...

    @abstractmethod
    def parents(self, table: str, schema: str) -> list[ForeignKey]:
        """The table's own foreign keys."""

    @abstractmethod
    def children(self, table: str, schema: str) -> list[ForeignKey]:
        """The foreign keys that point at the table."""

    def references(self, table: str, schema: str) -> list[Reference]:
        found = (Reference(key.label, key.on_delete, key.on_update) for key in self.children(table, schema))
        return list(dict.fromkeys(found))

    def rows_written(self, result: dict[str, Any]) -> int | None:
        """The rows that the latest statement itself matched or wrote, each once. `result` is what it returned."""
        return result.get("rows_affected")

    def rows_changed_by_table(self) -> dict[str, int] | None:
        """A running count under each table's name in lower case, if the database keeps one for the transaction."""
        return None

    def reports_rows(self, table: str) -> bool:
        """Whether the database says how many rows a write to this table or view has changed."""
        return True

    def can_roll_back(self, table: str, schema: str) -> bool:
        return True

    def lock(self, tables: Sequence[str]) -> bool:
        """Keeps other writers from these tables, which are named in SQL, if the user may. It returns whether it did."""
        return True  # SQLite's writer has the whole file already

    def roll_back(self) -> bool:
        """Gives the transaction up, and returns whether all of it is undone. The caller must raise, and not commit."""
        return True

    def warning(self) -> str:
        """What an admin should know about this connection's rights."""
        return ""


class ServerSession(Session):
    """One on a server, which takes several connections at a time."""

    deadline: float

    @abstractmethod
    def read_afresh(self, lock_seconds: int) -> None:
        """Replaces a read-only transaction with one that sees all that is committed, and waits little for a lock."""

    @abstractmethod
    def allows_second_connection(self) -> bool:
        """False if the server limits the user or the database to one at a time."""

    @abstractmethod
    def which_server(self) -> object:
        """Tells it from other servers behind the same address, such as its replicas."""


class Database(ABC):
    label: ClassVar[str]
    dialect: ClassVar[str]
    outside_statements: ClassVar[frozenset[str]]  # first words, and functions, that reach beyond the database
    outside_functions: ClassVar[frozenset[str]]

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self.name = connection.name
        self.writable = connection.options.get("writable") is True

    @abstractmethod
    def transaction(self, *, read_only: bool, seconds: float) -> AbstractContextManager[Session]:
        """Opens a transaction, and commits unless the block raises. Its errors are all ToolErrors."""

    def split(self, query: str) -> list[str]:
        statements = split_statements(query, self.dialect)
        return [query] if len(statements) == 1 else [statement.text for statement in statements]

    def statements(self, query: str) -> list[str]:
        """Splits a query into statements. Raises ToolError for one that is never allowed, even if approved."""
        if "\0" in query:
            raise ToolError("The query has a NUL character in it.")
        try:
            texts = self.split(query.removeprefix("\ufeff"))
        except TooLargeError:
            most = f"{MAX_TOKENS:,} words, values and signs"
            raise ToolError(f"The query is too long: it may have {most} at most. Send it in parts.") from None
        if not texts:
            raise ToolError("The query is empty.")
        for text in texts:
            self._check(split_statements(text, self.dialect)[0])
        return texts

    def server_options(self) -> dict[str, Any]:
        """The options of a database on a server. Raises ToolError if one that it needs is missing."""
        options: dict[str, Any] = self.connection.options
        if missing := [key for key in ("host", "database", "user") if not options.get(key)]:
            raise ToolError(f"{self.name} needs a {missing[0]}.")
        return options

    def refuse_own(self) -> ToolError:
        return ToolError(f"{self.name} leads to taskagent's own data, which agents may not query.")

    def timed_out(self, seconds: float) -> ToolError:
        return ToolError(f"The query was stopped after {seconds:g} seconds, and changed nothing.")

    def _check(self, statement: Statement) -> None:
        first = statement.tokens[0]
        if first in TRANSACTION_WORDS:
            raise ToolError(f"Leave out {first.upper()}: each call is one transaction already.")
        words = {token.strip('"`') for token in statement.tokens}
        if outside := {first} & self.outside_statements or words & self.outside_functions:
            raise ToolError(f"{min(outside).upper()} is not allowed, as it can reach outside the database.")


def table(names: Sequence[str], records: Iterable[Sequence[Any]]) -> dict[str, Any]:
    """Makes a result of the rows that fit the limits, with a note if any were left out."""
    columns, size, note = _distinct(names), 0, ""
    rows: list[dict[str, Any]] = []
    for record in records:
        row = dict(zip(columns, map(plain, record), strict=True))
        if long := {name: text for name, value in row.items() if len(text := str(value)) > MAX_CELL_CHARACTERS}:
            row |= {name: text[:MAX_CELL_CHARACTERS] + "…" for name, text in long.items()}
            note = f"Values were cut at {MAX_CELL_CHARACTERS:,} characters."
        size += len(json.dumps(row, ensure_ascii=False))
        if len(rows) == MAX_ROWS or size > MAX_RESULT_CHARACTERS:
            note = f"{note} Only the first {len(rows):,} rows are here. Aggregate, filter, or page with OFFSET.".strip()
            break
        rows.append(row)
    result = {"columns": columns, "rows": rows, "row_count": len(rows), "truncated": bool(note)}
    return result | {"note": note} if note else result


def _distinct(names: Sequence[str]) -> list[str]:
    """Numbers repeated column names, since a row that is keyed by name would otherwise lose a value."""
    columns: list[str] = []
    for name in names:
        candidate, number = name, 1
        while candidate in columns or (number > 1 and candidate in names):
            number += 1
            candidate = f"{name}_{number}"
        columns.append(candidate)
    return columns


def plain(value: Any) -> Any:
    """A database's value as JSON."""
    match value:
        case None | int() | str():
            return value
        case float() if math.isfinite(value):
            return value
        case Decimal() if value.is_finite() and value.as_tuple().exponent == 0 and value.adjusted() < 100:
            return int(value)
        case Decimal() if value.is_finite() and (abs(value) < 10**12 or Decimal(repr(float(value))) == value):
            return float(value)
        case date() | time():
            return value.isoformat()
        case bytes():
            return f"\\x{value.hex()}"
        case list() | tuple():
            return [plain(item) for item in value]
        case dict():
            return {key: plain(item) for key, item in value.items()}
    return str(value)
