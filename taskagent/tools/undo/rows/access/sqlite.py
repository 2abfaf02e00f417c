"""Exact rows on SQLite, where each value has a storage class of its own."""

import sqlite3
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from types import NoneType
from typing import Any

from taskagent.tools.builtin.sql_preview.engines.engine import Column
from taskagent.tools.builtin.sql_preview.engines.sqlite import SQLiteEngine
from taskagent.tools.connections.database import ForeignKey
from taskagent.tools.connections.sqlite import SQLiteSession
from taskagent.tools.interruption import raise_if_interrupted
from taskagent.tools.undo.rows.access.access import Access, Batch, Match
from taskagent.tools.undo.rows.shape import Shape
from taskagent.tools.undo.rows.values import BROKEN_TEXT, Row, Value, native, of_bytes, of_float, of_text

TABLE = """
    SELECT name, NOT wr FROM pragma_table_list
    WHERE schema = 'main' AND type = 'table' AND name = ? COLLATE NOCASE AND name NOT GLOB 'sqlite_*'
"""
PRIMARY_KEY = "SELECT name FROM pragma_table_xinfo(?) WHERE pk ORDER BY pk"
MARKERS: dict[type, Callable[[Any], str]] = {float: of_float, bytes: of_bytes, str: lambda text: of_text(text.encode())}
ROWID_NAMES = ("rowid", "_rowid_", "oid")


class SQLiteAccess(Access):
    engine_class = SQLiteEngine
    batch_rows = 10_000
    for_update = ""  # a writer has the whole file
    session: SQLiteSession

    def exact(self, column: Column, value: str) -> str:
        """The value itself. It must be fetched by `read` or `fetch`, which tell a broken text from a sound one."""
        return value

    def fetch(self, query: str, values: Sequence[Any] = ()) -> list[Any]:
        link = self.session.link
        lenient, link.text_factory = link.text_factory, of_text
        try:
            return link.execute(query, values).fetchall()
        finally:
            link.text_factory = lenient

    def decoded(self, shape: Shape, records: Iterable[Sequence[Any]]) -> list[Row]:
        return [
            tuple(
                [of_float(one) if type(one) is float else of_bytes(one) if type(one) is bytes else one for one in row]
            )
            for row in records
        ]

    def read(self, shape: Shape, query: str) -> list[Row]:
        """The driver decodes texts far faster than `of_text` does, but it refuses a broken one."""
        link = self.session.link
        lenient, link.text_factory = link.text_factory, str
        try:
            records = link.execute(query).fetchall()
        except sqlite3.OperationalError as error:
            if hasattr(error, "sqlite_errorcode"):  # the database's own
                raise
            return self.decoded(shape, self.fetch(query))
        finally:
            link.text_factory = lenient
        return list(zip(*map(_marked, zip(*records, strict=True)), strict=True))

    def command(self, statement: str) -> None:
        raise_if_interrupted()
        self.session.link.execute(statement)

    def write_together(self, batches: Sequence[Batch]) -> None:
        self.session.defer_foreign_keys()
        for batch in batches:
            self.write(batch)

    def _describe(self, schema: str, name: str) -> Shape | None:
        found = self.session.link.execute(TABLE, [name]).fetchone() if schema.lower() in ("", "main") else None
        if not found:
            return None
        name, has_rowid = found
        table = self.engine.table_at("", name)
        taken = {column.name.lower() for column in table.columns}
        alias = next((one for one in ROWID_NAMES if one not in taken), None)
        if has_rowid and alias and not any(column.is_automatic for column in table.columns):
            rowid = Column(alias, "NUMERIC", True, None, is_automatic=True, is_listed=False, is_rowid=True)
            table = replace(table, columns=[rowid, *table.columns])
        primary = [column for (column,) in self.session.link.execute(PRIMARY_KEY, [name])]
        return self._shape(("", name), name, table, primary if primary and table.keys[0].is_plain else ())

    def _matching(self, shape: Shape, names: Sequence[str], values: Sequence[Row], lock: bool) -> Iterable[Match]:
        return self._joined(shape, f"{self.table(shape)} AS _t ON {self._equal('_t', names)}", values)

    def _referring(self, parent: Shape, link: ForeignKey, child: Shape, values: Sequence[Row]) -> Iterable[Match]:
        """The parent's column is compared, since its collation and affinity are those that the foreign key goes by."""
        pairs = zip(link.parent_columns, link.columns, strict=True)
        linked = " AND ".join(f"_p.{self.quote(other)} = _t.{self.quote(own)}" for other, own in pairs)
        parents = f"{self.table(parent)} AS _p ON {self._equal('_p', link.parent_columns)}"
        return self._joined(child, f"{parents} JOIN {self.table(child)} AS _t ON {linked}", values)

    def _equal(self, alias: str, names: Sequence[str]) -> str:
        return " AND ".join(f"{alias}.{self.quote(name)} = _v.column{place}" for place, name in enumerate(names, 2))

    def _joined(self, shape: Shape, tables: str, values: Sequence[Row]) -> Iterator[Match]:
        most = self.session.link.getlimit(sqlite3.SQLITE_LIMIT_VARIABLE_NUMBER) // len(values[0])
        for start in range(0, len(values), most):
            part = values[start : start + most]
            listed = ", ".join(f"({place}, {', '.join(_marks(row))})" for place, row in enumerate(part, start))
            query = f"SELECT _v.column1, {self.columns(shape, '_t')} FROM (VALUES {listed}) AS _v JOIN {tables}"
            found = self.fetch(query, [native(value) for row in part for value in row])
            yield from zip([row[0] for row in found], self.decoded(shape, [row[1:] for row in found]), strict=True)

    def _write(self, batch: Batch) -> None:
        for marks, rows in groupby(batch.rows, _marks):
            self.session.link.executemany(self._statement(batch, marks), ([*map(native, row)] for row in rows))

    def _statement(self, batch: Batch, marks: Sequence[str]) -> str:
        shape, names = batch.shape, list(map(self.quote, batch.names))
        # A table's ON CONFLICT REPLACE would delete another row. OR ABORT overrules that, and a trigger's clauses too.
        table, on_conflict = self.table(shape), "" if shape.is_plain else "OR ABORT"
        if batch.verb == "insert":
            return f"INSERT {on_conflict} INTO {table} ({', '.join(names)}) VALUES ({', '.join(marks)})"
        equal = [f"{name} = {mark}" for name, mark in zip([*names, *map(self.quote, shape.key)], marks, strict=True)]
        where = " AND ".join(equal[len(names) :])
        if batch.verb == "delete":
            return f"DELETE FROM {table} WHERE {where}"
        return f"UPDATE {on_conflict} {table} SET {', '.join(equal[: len(names)])} WHERE {where}"

    def _is_refusal(self, error: Exception) -> bool:
        return isinstance(error, sqlite3.IntegrityError) and self.session.link.in_transaction  # RAISE(ROLLBACK) ends it


def _marked(values: Sequence[Any]) -> Sequence[Value]:
    """One column's values as rows have them. Most columns need no change, which can be seen at once."""
    kinds = set(map(type, values)) - {NoneType}
    if kinds <= {int} or (kinds == {str} and "\\" not in "".join(filter(None, values))):
        return values
    return [MARKERS[type(one)](one) if type(one) in MARKERS else one for one in values]


def _marks(row: Row) -> list[str]:
    return ["+CAST(? AS TEXT)" if type(value) is str and value.startswith(BROKEN_TEXT) else "?" for value in row]
