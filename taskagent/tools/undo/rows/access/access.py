"""What each database provides for recording and restoring rows, inside a transaction that is already open."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from decimal import Decimal
from itertools import count
from typing import Any, ClassVar

from approvals.phrases import say
from taskagent.tools.builtin.sql_preview.engines.engine import Column, Engine, Table
from taskagent.tools.connections.database import Database, ForeignKey, Gather, Place, Session, plain
from taskagent.tools.errors import ToolError
from taskagent.tools.undo.rows.shape import Shape
from taskagent.tools.undo.rows.values import BrokenText, Row, Value, native

BATCH_CHARACTERS = 1_000_000
Match = tuple[int, Row]  # the place of the values that were asked for, and a row that has them


@dataclass(frozen=True)
class Batch:
    """Rows of one table that are written alike."""

    shape: Shape
    verb: str
    names: tuple[str, ...]  # the columns to write
    rows: Sequence[Row]  # for each row the values of those columns, and then its present key unless it is inserted
    is_ordered: bool = False  # a row may depend on those before it


class Access(ABC):
    engine_class: ClassVar[type[Engine]]
    batch_rows: ClassVar[int]
    for_update: ClassVar[str] = " FOR UPDATE"

    def __init__(self, database: Database, session: Session) -> None:
        self.database, self.session = database, session
        self.engine = self.engine_class(database, 0, session)
        self.quote = self.engine.quote
        self.gather: Gather = list
        self._overlooked: Collection[Place] = ()
        self._shapes: dict[Place, Shape | None] = {}
        self._savepoints = count()  # MySQL drops a savepoint when another takes its name

    def shape(self, schema: str, name: str) -> Shape | None:
        """None unless there is a table of that name that holds rows of its own."""
        if (schema, name) not in self._shapes:
            shape = self._describe(schema, name)
            self._shapes[schema, name] = shape and self._shapes.setdefault(shape.place, shape)
        return self._shapes[schema, name]

    def forget(self) -> None:
        """Reads the catalogue anew, after a definition has changed."""
        self._shapes.clear()
        self.engine.forget()

    def overlook(self, places: Collection[Place]) -> None:
        """Describes other tables as if no rows of these referred to them, since these are about to be dropped."""
        self._overlooked = places
        self._shapes.clear()

    def table(self, shape: Shape) -> str:
        return ".".join(map(self.quote, filter(None, shape.place)))

    def columns(self, shape: Shape, alias: str) -> str:
        """The select list of a query for `read`. The alias is SQL."""
        return ", ".join(self.selected(column, f"{alias}.{self.quote(column.name)}") for column in shape.columns)

    def selected(self, column: Column, value: str) -> str:
        """One item of such a list."""
        return self.exact(column, value)

    def rows(self, shape: Shape, limit: int | None = None, *, lock: bool = False) -> list[Row]:
        query = f"SELECT {self.columns(shape, '_t')} FROM {self.table(shape)} AS _t"
        return self.read(shape, query + ("" if limit is None else f" LIMIT {limit:d}") + self.for_update * lock)

    def by_key(self, shape: Shape, keys: Sequence[Row], *, lock: bool = False) -> list[Row | None]:
        found = dict(self.matching(shape, shape.key, keys, lock=lock))
        return [found.get(place) for place in range(len(keys))]

    def matching(self, shape: Shape, names: Sequence[str], values: Sequence[Row], *, lock: bool = False) -> list[Match]:
        """The rows whose columns have these values, as the database compares them."""
        return self._in_parts(values, lambda part: self._matching(shape, names, part, lock))

    def referring(self, parent: Shape, link: ForeignKey, child: Shape, values: Sequence[Row]) -> list[Match]:
        """The children of the rows that have these values in the columns at which the foreign key points."""
        return self._in_parts(values, lambda part: self._referring(parent, link, child, part))

    def insert(self, shape: Shape, rows: Sequence[Row]) -> None:
        names = tuple(column.name for column in shape.columns if not column.is_generated)
        self.write(Batch(shape, "insert", names, list(map(shape.getter(names), rows))))

    def write(self, batch: Batch) -> None:
        for part in self._parts(batch.rows):
            self._write(Batch(batch.shape, batch.verb, batch.names, part, batch.is_ordered))

    def attempt(self, write: Callable[[], bool | None]) -> bool:
        """Writes all or nothing. It is False if a constraint or a trigger has refused, or if `write` returned that."""
        name = f"taskagent_{next(self._savepoints)}"
        self.command(f"SAVEPOINT {name}")
        try:
            is_written = write() is not False
        except Exception as error:
            if not self._is_refusal(error):
                raise
            is_written = False
        if not is_written:
            self.command(f"ROLLBACK TO SAVEPOINT {name}")
        self.command(f"RELEASE SAVEPOINT {name}")
        return is_written

    @contextmanager
    def quoting_no_value(self) -> Iterator[None]:
        """A database may quote the value that it refuses, and a call's error is stored in the clear."""
        try:
            yield
        except Exception as error:
            if self._is_refusal(error):
                raise self.refused() from None
            raise

    def refused(self) -> ToolError:
        return ToolError(say("A type, a constraint or a trigger of {name} refused the undo.", name=self.database.name))

    def highest(self, shape: Shape, name: str) -> int:
        """A whole number that is at least the column's highest, if that is a number."""
        [(found,)] = self.engine.rows(f"SELECT max(_t.{self.quote(name)}) FROM {self.table(shape)} AS _t")
        return math.ceil(found) if isinstance(found, int | float | Decimal) and math.isfinite(found) else 0

    def whole_number(self, number: int) -> Value:
        return number

    def shown(self, column: Column, value: Value) -> str | None:
        """A value as text for people."""
        found = native(value)
        if isinstance(found, BrokenText):
            return found.decode(errors="replace")
        return None if found is None else str(plain(found))

    def sees_children(self, shape: Shape) -> bool:
        """Whether the catalogue shows this user the foreign keys that refer to the table."""
        return True

    def keep_others_out(self, shapes: Sequence[Shape]) -> bool:
        """Returns whether others are also kept from adding a row under a key that a locking read found free."""
        return True

    def finish(self) -> None:  # noqa: B027 (only PostgreSQL has triggers that wait)
        """Runs whatever triggers were waiting for the commit."""

    def advance_counters(self, shape: Shape) -> None:  # noqa: B027 (only PostgreSQL's ignore a given value)
        """Sees that the table's next automatic values are not among those that it holds."""

    @abstractmethod
    def exact(self, column: Column, value: str) -> str:
        """SQL that gives the value in the form that `decoded` takes."""

    @abstractmethod
    def decoded(self, shape: Shape, records: Iterable[Sequence[Any]]) -> list[Row]: ...

    @abstractmethod
    def read(self, shape: Shape, query: str) -> list[Row]:
        """Runs a query that selects `columns`. It takes no parameters."""

    @abstractmethod
    def command(self, statement: str) -> None:
        """Runs a statement of our own, which has no parameters and no result."""

    @abstractmethod
    def write_together(self, batches: Sequence[Batch]) -> None:
        """Writes rows that refer to each other in a circle, so that none can come first."""

    @abstractmethod
    def _describe(self, schema: str, name: str) -> Shape | None: ...

    @abstractmethod
    def _matching(self, shape: Shape, names: Sequence[str], values: Sequence[Row], lock: bool) -> Iterable[Match]: ...

    @abstractmethod
    def _write(self, batch: Batch) -> None: ...

    @abstractmethod
    def _is_refusal(self, error: Exception) -> bool:
        """Whether the error is about a row, and the transaction can go on."""

    def _referring(self, parent: Shape, link: ForeignKey, child: Shape, values: Sequence[Row]) -> Iterable[Match]:
        return self._matching(child, link.columns, values, False)

    def _shape(self, place: Place, label: str, table: Table, key: Sequence[str] = ()) -> Shape:
        required = {column.name for column in table.columns if column.is_required}
        usable = (one.columns for one in table.keys if one.is_plain and required.issuperset(one.columns))
        schema, name = place
        return Shape(
            place,
            label,
            table.columns,
            tuple(key or next(usable, ())),
            table.keys,
            self.session.parents(name, schema),
            [link for link in self.session.children(name, schema) if link.child not in self._overlooked],
            self.session.triggers(name, schema),
            table.is_plain,
        )

    def _in_parts(self, values: Sequence[Row], find: Callable[[Sequence[Row]], Iterable[Match]]) -> list[Match]:
        found: list[Match] = []
        start = 0
        for part in self._parts(values):
            found += [(start + place, row) for place, row in find(part)]
            start += len(part)
        return found

    def _parts(self, rows: Sequence[Row]) -> Iterator[Sequence[Row]]:
        """As many rows at a time as one statement should carry."""
        start = size = 0
        for place, row in enumerate(rows, 1):
            size += sum([len(value) for value in row if isinstance(value, str)])
            if place - start == self.batch_rows or size > BATCH_CHARACTERS or place == len(rows):
                yield rows[start:place]
                start, size = place, 0
