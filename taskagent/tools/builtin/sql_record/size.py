"""Tells by reading whether a write's record would be too large. What this misses is found while the write runs."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from taskagent.tools.builtin.sql_preview import values
from taskagent.tools.builtin.sql_preview.change import with_true_target
from taskagent.tools.builtin.sql_preview.code import Unknowable
from taskagent.tools.builtin.sql_preview.effects import FOLLOWING
from taskagent.tools.builtin.sql_preview.writes import Write, every_write
from taskagent.tools.builtin.sql_record import recorder
from taskagent.tools.undo.rows import recording
from taskagent.tools.undo.rows.access.access import Access
from taskagent.tools.undo.rows.shape import Shape

MAX_LEVELS = 8  # of a cascade, each of which nests the query once more


@dataclass
class Size:
    """Adds up the rows that exist and would change, and raises Unrecordable as soon as they are too many."""

    access: Access
    rows: int = 0
    bytes: int = 0

    def add_statements(self, statements: Sequence[str]) -> None:
        engine = self.access.engine
        for statement in statements:
            with suppress(Unknowable):
                for write in every_write(engine.code(statement), engine.dialect):
                    self._add_write(with_true_target(engine, write))

    def add(self, rows: int, size: int = 0) -> None:
        self.rows, self.bytes = self.rows + rows, self.bytes + size
        if not _fits(self.rows, self.bytes):
            raise recorder.too_large()

    def _add_write(self, write: Write) -> None:
        engine = self.access.engine
        shape = self.access.shape(*engine.locate(write.target))
        if not (shape and write.verb in ("update", "delete", "truncate", "drop")):
            return
        names = ", ".join(f"{write.target.alias}.{engine.quote(column.name)}" for column in shape.columns)
        query = f"SELECT {names} {write.matching_once}"
        if write.verb != "drop" and recorder.obstacle(shape, "", ()):
            return
        if not values.nature(f"{write.common} SELECT 1 FROM ({query}) AS _found", engine.dialect).may_act:
            is_counted = self._add_rows(write, shape, query, copies=2 if write.verb == "update" else 1)
            if is_counted and (write.verb == "delete" or write.code.word(-1) == "cascade"):
                self._add_children(write, shape, query, MAX_LEVELS if write.verb != "drop" else 0)

    def _add_children(self, write: Write, shape: Shape, query: str, levels: int) -> None:
        """A row that is reached in two ways is counted twice."""
        quote, empties = self.access.quote, write.verb == "truncate"
        for link in shape.children if levels else ():
            child = self.access.shape(*link.child)
            if not child or recorder.obstacle(child, "", ()) or not (empties or link.on_delete in FOLLOWING):
                continue
            own, theirs = (", ".join(map(quote, names)) for names in (link.columns, link.parent_columns))
            names = ", ".join(quote(column.name) for column in child.columns)
            parents = f"SELECT {theirs} FROM ({query}) AS _parents"
            children = f"SELECT {names} FROM {self.access.table(child)} WHERE ({own}) IN ({parents})"
            is_deleted = empties or link.on_delete == "CASCADE"
            if child is shape and not write.where and not write.limit:
                continue  # they have all been counted
            if self._add_rows(write, child, children, copies=1 if is_deleted else 2) and is_deleted:
                self._add_children(write, child, children, levels - 1)

    def _add_rows(self, write: Write, shape: Shape, query: str, *, copies: int) -> int:
        count, total = _measure(self.access, shape, f"({query})", write.common)
        self.add(count, total * copies)
        return count


def is_within_limits(access: Access, shape: Shape) -> bool:
    """Whether a record could hold the whole table."""
    names = ", ".join(access.quote(column.name) for column in shape.columns)
    return _fits(*_measure(access, shape, f"(SELECT {names} FROM {access.table(shape)})"))


def _fits(rows: int, size: int) -> bool:
    return rows <= recording.MAX_ROWS and size <= recorder.MAX_BYTES


def _measure(access: Access, shape: Shape, source: str, common: str = "") -> tuple[int, int]:
    """The rows, up to one more than a record holds, and their bytes."""
    engine = access.engine
    size = " + ".join(f"COALESCE({engine.length(f'_r.{engine.quote(one.name)}')}, 0)" for one in shape.columns)
    sizes = f"SELECT {size or 0} AS size FROM {source} AS _r LIMIT {recording.MAX_ROWS + 1}"
    [(count, total)] = engine.rows(f"{common} SELECT COUNT(*), SUM(size) FROM ({sizes}) AS _sizes")
    return int(count), int(total or 0)
