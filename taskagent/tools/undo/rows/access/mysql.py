"""Exact rows on MySQL and MariaDB."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime, timedelta
from decimal import Decimal
from functools import cached_property
from typing import Any

import pymysql
from pymysql.constants import ER

from taskagent.tools.builtin.sql_preview.engines.engine import Column
from taskagent.tools.builtin.sql_preview.engines.mysql import INTEGER_BITS, MySQLEngine, type_of
from taskagent.tools.connections.database import ForeignKey
from taskagent.tools.connections.mysql_session import MySQLSession
from taskagent.tools.undo.rows.access.access import Access, Batch, Match
from taskagent.tools.undo.rows.shape import Shape
from taskagent.tools.undo.rows.values import BrokenText, Row, Value, native, of_bytes, of_float, of_text

TABLE = """
    SELECT table_schema, table_name, table_schema = DATABASE() FROM information_schema.tables
    WHERE table_schema = coalesce(%s, DATABASE()) AND table_name = %s AND table_type = 'BASE TABLE'
"""
PRINTED = {"decimal", "date", "datetime", "time", "json", "uuid", "inet4", "inet6"}  # their text is exact
UNICODE = ("utf", "ucs2", "latin1")  # the character sets that lose nothing on the way to UTF-8 and back
UNCONVERTED = b"\xff"  # comes before the bytes of a text that would lose something, and is never in UTF-8
ZERO_TIME, EPOCH = "0000-00-00 00:00:00", datetime.fromisoformat("1970-01-01")
# A column must take back whatever it held, such as a zero date, an id of 0 or an enum's empty value.
WRITING_MODE = "NO_AUTO_VALUE_ON_ZERO,ALLOW_INVALID_DATES"
# A CHECK on MySQL and on MariaDB, a trigger's SIGNAL, and a cascade that meets a unique key.
REFUSALS = (3819, 4025, 1644, 1761, 1762, ER.DUP_UNIQUE)


class MySQLAccess(Access):
    engine_class = MySQLEngine
    batch_rows = 500
    session: MySQLSession
    engine: MySQLEngine

    def exact(self, column: Column, value: str) -> str:
        kind = _kind(column)
        if kind == "text":
            charset, converted = _charset(column), f"CONVERT({value} USING utf8mb4)"
            if column.type.startswith("char"):  # a mode may pad it
                converted = f"RTRIM({converted})"
            if charset.startswith(UNICODE):
                return f"CAST({converted} AS BINARY)"
            raw, back = f"CAST({value} AS BINARY)", f"CAST(CONVERT({converted} USING {charset}) AS BINARY)"
            return f"IF({back} = {raw}, CAST({converted} AS BINARY), CONCAT(X'{UNCONVERTED.hex()}', {raw}))"
        return {
            "integer": f"({value} + 0)",
            "bit": f"CAST({value} AS UNSIGNED)",
            "float": f"({value} * 1e0)",  # a FLOAT is printed with six digits only
            "timestamp": f"IF({value} IS NULL, NULL, COALESCE(UNIX_TIMESTAMP({value}), 0))",
            "printed": f"CAST(CAST({value} AS CHAR) AS BINARY)",
            "bytes": f"CAST({value} AS BINARY)",
        }[kind]

    def decoded(self, shape: Shape, records: Iterable[Sequence[Any]]) -> list[Row]:
        readers = [READERS[_kind(column)] for column in shape.columns]
        return [
            tuple([None if value is None else read(value) for read, value in zip(readers, record, strict=True)])
            for record in records
        ]

    def read(self, shape: Shape, query: str) -> list[Row]:
        return self.decoded(shape, self.session.run(query, (), self.gather))

    def matching(self, shape: Shape, names: Sequence[str], values: Sequence[Row], *, lock: bool = False) -> list[Match]:
        with self._fixed_settings():
            return super().matching(shape, names, values, lock=lock)

    def referring(self, parent: Shape, link: ForeignKey, child: Shape, values: Sequence[Row]) -> list[Match]:
        return self.matching(child, link.columns, values)

    def command(self, statement: str) -> None:
        self.session.run(statement)

    def sees_children(self, shape: Shape) -> bool:
        return self.engine.has_right("SELECT|INSERT|UPDATE|DELETE|REFERENCES", shape.place[0], "*")

    def keep_others_out(self, shapes: Sequence[Shape]) -> bool:
        """From REPEATABLE READ up, a locking read also locks the gap where a missing row would be."""
        levels = self.session.run("SHOW VARIABLES WHERE variable_name IN ('tx_isolation', 'transaction_isolation')")
        return not levels[0][1].startswith("READ")

    def write(self, batch: Batch) -> None:
        self.session.last_word = batch.verb
        with self._fixed_settings():
            super().write(batch)

    def write_together(self, batches: Sequence[Batch]) -> None:
        """InnoDB checks a foreign key row by row, and cannot put that off."""
        self.command("SET @taskagent_checks = @@foreign_key_checks, foreign_key_checks = 0")
        try:
            for batch in batches:
                self.write(batch)
        finally:
            self.command("SET foreign_key_checks = @taskagent_checks")

    def _describe(self, schema: str, name: str) -> Shape | None:
        if not (found := self.session.run(TABLE, [schema or None, name])):
            return None
        schema, name, is_default = found[0]
        table = self.engine.table_at(schema, name)
        # The preview takes a TIMESTAMP NOT NULL for automatic and not required, since NULL may stand for the present.
        columns = [replace(one, is_required=one.is_required or one.is_automatic) for one in table.columns]
        shape = self._shape((schema, name), name if is_default else f"{schema}.{name}", replace(table, columns=columns))
        return replace(shape, denied=self._denied(shape))

    def _denied(self, shape: Shape) -> frozenset[str]:
        table, first = self.table(shape), self.quote(shape.columns[0].name if shape.columns else "")
        trials = {
            "select": f"SELECT * FROM {table}",
            "insert": f"INSERT INTO {table} () VALUES ()",
            "update": f"UPDATE {table} SET {first} = DEFAULT",
            "delete": f"DELETE FROM {table}",
        }
        return frozenset(verb for verb, trial in trials.items() if not self.session.may_run(trial))

    def _matching(self, shape: Shape, names: Sequence[str], values: Sequence[Row], lock: bool) -> Iterable[Match]:
        columns = list(map(shape.column, names))
        listed, table = _escaped(self.columns(shape, "_t")), self._name(shape)
        if len(columns) == 1 and _kind(columns[0]) == "integer":
            query = f"SELECT {listed} FROM {table} AS _t WHERE _t.{self._quoted(names[0])} IN %s"
            found = self.session.run(query + self.for_update * lock, [[row[0] for row in values]], self.gather)
            rows = self.decoded(shape, found)
            places: dict[Row, list[int]] = {}
            for place, row in enumerate(values):
                places.setdefault(row, []).append(place)
            value_of = shape.getter(names)
            return [(place, row) for row in rows for place in places[value_of(row)]]
        query = f"SELECT _v.n, {listed} FROM {self._joined(shape, columns, len(values), len(columns))}"
        found = self.session.run(query + self.for_update * lock, self._parameters(columns, values), self.gather)
        return zip([row[0] for row in found], self.decoded(shape, [row[1:] for row in found]), strict=True)

    def _write(self, batch: Batch) -> None:
        shape, table = batch.shape, self._name(batch.shape)
        columns = list(map(shape.column, batch.names if batch.verb == "insert" else [*batch.names, *shape.key]))
        names = [self._quoted(column.name) for column in columns]
        if batch.verb == "insert":
            marks = ", ".join([f"({', '.join(['%s'] * len(names))})"] * len(batch.rows))
            statement = f"INSERT INTO {table} ({', '.join(names)}) VALUES {marks}"
            self.session.run(statement, self._parameters(columns, batch.rows))
            return
        if batch.is_ordered and [_kind(shape.column(name)) for name in shape.key] == ["integer"]:
            self._write_in_order(batch)
            return
        equal, count = [f"{name} = %s" for name in names], len(batch.names)
        where = " AND ".join(equal[count:])
        for rows in [[row] for row in batch.rows] if batch.is_ordered else [batch.rows]:
            if batch.verb == "delete":
                statement = f"DELETE FROM {table} WHERE {' OR '.join([where] * len(rows))}"
            elif len(rows) == 1:
                statement = f"UPDATE {table} SET {', '.join(equal[:count])} WHERE {where}"
            else:
                assigned = ", ".join(f"_t.{name} = _v.c{place}" for place, name in enumerate(names[:count]))
                statement = f"UPDATE {self._joined(shape, columns, len(rows), len(shape.key))} SET {assigned}"
            self.session.run(statement, self._parameters(columns, rows))

    def _write_in_order(self, batch: Batch) -> None:
        """One statement for a chain of rows whose key is a number. A join would have no order."""
        shape, keys, key = batch.shape, [row[-1] for row in batch.rows], self._quoted(batch.shape.key[0])
        assigned, values = [], []
        # An assignment sees those before it, so the key's comes last.
        for place, name in sorted(enumerate(batch.names), key=lambda one: one[1] in shape.key):
            columns = [shape.column(shape.key[0]), shape.column(name)]
            assigned.append(f"{self._quoted(name)} = CASE {key} {f'WHEN %s THEN {_mark(columns[1])} ' * len(keys)}END")
            values += self._parameters(columns, [(row[-1], row[place]) for row in batch.rows])
        table, marks = self._name(shape), ", ".join(["%s"] * len(keys))
        start = f"UPDATE {table} SET {', '.join(assigned)}" if assigned else f"DELETE FROM {table}"
        self.session.run(f"{start} WHERE {key} IN ({marks}) ORDER BY FIELD({key}, {marks})", [*values, *keys, *keys])

    def _joined(self, shape: Shape, columns: Sequence[Column], rows: int, compared: int) -> str:
        """Rows of parameters, joined to the table by the last `compared` of their columns."""
        marks = list(map(_mark, columns))
        first, others = ", ".join(f"{mark} AS c{place}" for place, mark in enumerate(marks)), ", ".join(marks)
        given = " UNION ALL ".join([f"SELECT 0 AS n, {first}", *(f"SELECT {n}, {others}" for n in range(1, rows))])
        equal = [f"_t.{self._quoted(column.name)} = _v.c{place}" for place, column in enumerate(columns)]
        return f"({given}) AS _v STRAIGHT_JOIN {self._name(shape)} AS _t ON {' AND '.join(equal[-compared:])}"

    def _parameters(self, columns: Sequence[Column], rows: Sequence[Row]) -> list[Any]:
        writers = list(map(self._writer, columns))
        return [None if one is None else write(one) for row in rows for write, one in zip(writers, row, strict=True)]

    def _writer(self, column: Column) -> Callable[[Any], Any]:
        if column.type.startswith("decimal"):  # a text would be compared as a float
            return Decimal
        return {"timestamp": self._local_time, "text": _text}.get(_kind(column), native)

    def _local_time(self, utc: str) -> str:
        return utc if utc == ZERO_TIME else str(datetime.fromisoformat(utc) + timedelta(minutes=self._own[2]))

    def _is_refusal(self, error: Exception) -> bool:
        if isinstance(error, pymysql.IntegrityError | pymysql.DataError):
            return True
        return isinstance(error, pymysql.Error) and error.args[0] in REFUSALS

    @cached_property
    def _own(self) -> tuple[str, str, int]:
        """The session's mode and zone, and that zone's present offset in minutes, as far as a server accepts it."""
        query = "SELECT @@sql_mode, @@time_zone, TIMESTAMPDIFF(MINUTE, UTC_TIMESTAMP(), NOW())"
        mode, zone, minutes = self.session.run(query)[0]
        return mode, zone, max(-12 * 60, min(minutes, 13 * 60))

    @contextmanager
    def _fixed_settings(self) -> Iterator[None]:
        """A fixed offset has no hour that comes twice, and a trigger's NOW() stays the local time."""
        mode, zone, minutes = self._own
        offset = "{}{:02d}:{:02d}".format("-" if minutes < 0 else "+", *divmod(abs(minutes), 60))
        self.session.run("SET sql_mode = %s, time_zone = %s", [WRITING_MODE, offset])
        try:
            yield
        finally:
            if self.session.link.open:
                self.session.run("SET sql_mode = %s, time_zone = %s", [mode, zone])

    def _name(self, shape: Shape) -> str:
        return _escaped(self.table(shape))

    def _quoted(self, name: str) -> str:
        return _escaped(self.quote(name))


def _escaped(code: str) -> str:
    return code.replace("%", "%%")


def _kind(column: Column) -> str:
    kind = type_of(column)[0]
    if kind in PRINTED:
        return "printed"
    if kind in INTEGER_BITS or kind == "year":
        return "integer"
    if kind in ("float", "double"):
        return "float"
    return kind if kind in ("bit", "timestamp") else "text" if column.collation else "bytes"


def _charset(column: Column) -> str:
    return (column.collation or "").partition("_")[0]


def _mark(column: Column) -> str:
    """A placeholder in a derived table, where a value must have the type of the column that it meets."""
    if _kind(column) == "text":
        return f"CONVERT(%s USING {_charset(column)}) COLLATE `{column.collation}`"
    return "CAST(%s AS TIME(6))" if type_of(column)[0] == "time" else "%s"


def _text(value: Value) -> Any:
    found = native(value)
    return found.removeprefix(UNCONVERTED) if isinstance(found, BrokenText) else found


def _utc_time(seconds: int | Decimal) -> str:
    return str(EPOCH + timedelta(microseconds=int(seconds * 1_000_000))) if seconds else ZERO_TIME


READERS: dict[str, Callable[[Any], Value]] = {
    "integer": int,
    "bit": int,
    "float": of_float,
    "timestamp": _utc_time,
    "printed": of_text,
    "text": of_text,
    "bytes": of_bytes,
}
