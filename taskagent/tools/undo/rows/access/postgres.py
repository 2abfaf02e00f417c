"""Exact rows on PostgreSQL. Each value is the text that its type prints under fixed settings, as in a dump."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import cached_property
from itertools import count
from typing import Any

import psycopg

from taskagent.tools.builtin.sql_preview.engines.engine import Column
from taskagent.tools.builtin.sql_preview.engines.postgres import PostgreSQLEngine
from taskagent.tools.connections.database import ForeignKey
from taskagent.tools.connections.postgres import PostgreSQLSession
from taskagent.tools.undo.rows.access.access import Access, Batch, Match
from taskagent.tools.undo.rows.shape import Shape
from taskagent.tools.undo.rows.values import Row, Value

# What these print is read alike under any settings. So rows are written under the session's own, which triggers see.
SETTINGS = {
    "TimeZone": "UTC",
    "DateStyle": "ISO",
    "IntervalStyle": "postgres",
    "extra_float_digits": "3",
    "bytea_output": "hex",
}
FIX_SETTINGS = ", ".join(f"set_config('{name}', '{value}', true)" for name, value in SETTINGS.items())
SET = "SELECT set_config(name, value, true) FROM unnest($1::text[], $2::text[]) AS given (name, value)"
STREAMED_ROWS = 100
ZONELESS = re.compile(
    r"(?:smallint|integer|bigint|numeric|real|double precision|boolean|text|character(?: varying)?|uuid|date|jsonb?"
    r"|bytea|timestamp(?:\(\d\))? without time zone)(?:\([\d,]+\))?(?:\[\])?"
)
REFUSALS = ("22", "23", "27", "44", "P0")  # SQLSTATEs of bad data, broken constraints and a trigger's RAISE
TABLE = """
    SELECT nspname, relname, pg_table_is_visible(c.oid), row_security_active(c.oid),
        relkind = 'r' AND EXISTS (SELECT FROM pg_inherits WHERE inhparent = c.oid),
        ARRAY(
            SELECT verb FROM unnest(ARRAY['select', 'insert', 'update', 'delete']) verb
            WHERE NOT CASE WHEN verb IN ('select', 'delete') THEN has_table_privilege(c.oid, verb)
                ELSE has_any_column_privilege(c.oid, verb) END OR NOT has_schema_privilege(n.oid, 'usage')
        ),
        ARRAY(
            SELECT DISTINCT tgname::text FROM pg_trigger WHERE NOT tgisinternal AND tgenabled IN ('O', 'A')
                AND (tgrelid = c.oid OR tgrelid IN (SELECT relid FROM pg_partition_tree(c.oid)))
        )
    FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
    WHERE relkind IN ('r', 'p') AND relpersistence <> 't' AND relname = $2::name
        AND CASE $1::text WHEN '' THEN pg_table_is_visible(c.oid) ELSE nspname = $1::text::name END
"""
ADVANCE = """
    SELECT setval(seqrelid, edge) FROM pg_sequence,
        LATERAL (SELECT CASE WHEN seqincrement > 0 THEN max({column}) ELSE min({column}) END FROM {table}) held (edge)
    WHERE seqrelid = pg_get_serial_sequence($1, $2)::regclass AND edge BETWEEN seqmin AND seqmax
        AND CASE WHEN has_sequence_privilege(seqrelid, 'update') AND has_sequence_privilege(seqrelid, 'select, usage')
            THEN sign(edge::numeric - coalesce(pg_sequence_last_value(seqrelid), seqstart::numeric - seqincrement))
                = sign(seqincrement) END
"""


class PostgreSQLAccess(Access):
    engine_class = PostgreSQLEngine
    batch_rows = 10_000
    session: PostgreSQLSession

    def selected(self, column: Column, value: str) -> str:
        return value

    def exact(self, column: Column, value: str) -> str:
        """It is exact only under `fixed_settings`. A cast to text would differ from the type's own output."""
        return f"CASE WHEN num_nulls({value}) = 0 THEN concat({value}) END"

    def prints_exactly(self, columns: Iterable[Column]) -> bool:
        """Whether the session's own settings print these columns as the fixed ones do."""
        zone, dates, intervals, digits, binary = self._settings()
        is_alike = dates.startswith("ISO") and (intervals, binary) == ("postgres", "hex") and int(digits) > 0
        return is_alike and (zone in ("UTC", "Etc/UTC") or all(ZONELESS.fullmatch(one.type) for one in columns))

    def decoded(self, shape: Shape, records: Iterable[Sequence[Any]]) -> list[Row]:
        return list(map(tuple, records))

    def read(self, shape: Shape, query: str) -> list[Row]:
        """Counting the rows makes the query finish under the session's settings, before those for printing are set."""
        names = [f"c{place}" for place in range(len(shape.columns))]
        printed = ", ".join(map(self.exact, shape.columns, names))
        own = self._settings()
        rows = self._fetch(
            f"WITH _read ({', '.join(names)}) AS MATERIALIZED (\n{query}\n) SELECT {printed} FROM _read "
            f"WHERE (SELECT concat({FIX_SETTINGS}) FROM (SELECT count(*) FROM _read) AS _all (n) WHERE n >= 0) <> ''"
        )
        self._run(SET, list(SETTINGS), own)
        return rows

    @contextmanager
    def fixed_settings(self) -> Iterator[None]:
        own = self._settings()
        self._run(SET, list(SETTINGS), list(SETTINGS.values()))
        yield
        self._run(SET, list(SETTINGS), own)  # after an error, the rollback does this

    def matching(self, shape: Shape, names: Sequence[str], values: Sequence[Row], *, lock: bool = False) -> list[Match]:
        if not values:
            return []
        if lock and "update" in shape.denied:  # locking a row takes that right
            lock = False
            self._lock([shape], "EXCLUSIVE")
        with self.fixed_settings():
            return super().matching(shape, names, values, lock=lock)

    def referring(self, parent: Shape, link: ForeignKey, child: Shape, values: Sequence[Row]) -> list[Match]:
        with self.fixed_settings():
            return super().referring(parent, link, child, values)

    def shown(self, column: Column, value: Value) -> str | None:
        if value is None:
            return None
        return {"t": "true", "f": "false"}[str(value)] if column.type == "boolean" else str(value)

    def whole_number(self, number: int) -> Value:
        return str(number)

    def command(self, statement: str) -> None:
        self.session.link.execute(statement)

    def keep_others_out(self, shapes: Sequence[Shape]) -> bool:
        return self._lock(shapes, "SHARE ROW EXCLUSIVE")

    def write(self, batch: Batch) -> None:
        if any(key.is_deferrable for key in batch.shape.uniques):
            self.command("SET CONSTRAINTS ALL DEFERRED")
        super().write(batch)

    def write_together(self, batches: Sequence[Batch]) -> None:
        """Foreign keys are checked at the end of a statement, so one statement writes them all."""
        numbers = count(1)
        parts = (f"_part{place} AS ({self._statement(batch, numbers)})" for place, batch in enumerate(batches))
        self._run(f"WITH {', '.join(parts)} SELECT", *(array for batch in batches for array in _arrays(batch.rows)))

    def finish(self) -> None:
        self._run("SET CONSTRAINTS ALL IMMEDIATE")

    def advance_counters(self, shape: Shape) -> None:
        """TRUNCATE … RESTART IDENTITY sets a sequence back. It is only ever moved forward here."""
        for column in shape.columns:
            is_counted = column.is_automatic or (column.default or "").startswith("nextval(")
            if is_counted and column.type in ("smallint", "integer", "bigint"):
                query = ADVANCE.format(column=f"_t.{self.quote(column.name)}", table=f"{self.table(shape)} AS _t")
                self._run(query, self.table(shape), column.name)

    def _describe(self, schema: str, name: str) -> Shape | None:
        if not (found := self._run(TABLE, schema, name)):
            return None
        schema, name, is_visible, hides_rows, has_heirs, denied, triggers = found[0]
        label = name if is_visible else f"{schema}.{name}"
        if {"select", "insert", "update", "delete"} <= set(denied):  # even looking its name up may be refused
            return Shape((schema, name), label, [], (), denied=frozenset(denied))
        shape = self._shape((schema, name), label, self.engine.table_at(schema, name))
        # A key does not reach the tables that inherit from this one.
        key = () if has_heirs else shape.key
        return replace(shape, key=key, triggers=triggers, denied=frozenset(denied), hides_rows=hides_rows)

    def _matching(self, shape: Shape, names: Sequence[str], values: Sequence[Row], lock: bool) -> Iterable[Match]:
        return self._joined(shape, names, list(map(shape.column, names)), values, " FOR UPDATE OF _t" * lock)

    def _referring(self, parent: Shape, link: ForeignKey, child: Shape, values: Sequence[Row]) -> Iterable[Match]:
        return self._joined(child, link.columns, list(map(parent.column, link.parent_columns)), values, "")

    def _joined(
        self, shape: Shape, names: Sequence[str], sources: Sequence[Column], values: Sequence[Row], lock: str
    ) -> Iterable[Match]:
        """The values come from the columns `sources`, whose collation may ignore case where the table's does not."""
        given, typed = _given(sources, count(1))
        for place, (source, name) in enumerate(zip(sources, names, strict=True)):
            if source.collation and source.collation != shape.column(name).collation:
                typed[place] += f" COLLATE {source.collation}"
        printed = ", ".join(self.exact(column, f"_t.{self.quote(column.name)}") for column in shape.columns)
        query = f"SELECT _v.n, {printed} FROM {given} JOIN {self.table(shape)} AS _t ON {self._equal(names, typed)}"
        return [(row[0] - 1, row[1:]) for row in self._fetch(query + lock, *_arrays(values))]

    def _write(self, batch: Batch) -> None:
        if batch.is_ordered and batch.verb == "update":  # a unique key is checked row by row
            columns = map(batch.shape.column, [*batch.names, *batch.shape.key])
            typed = [f"CAST(${place}::text AS {column.type})" for place, column in enumerate(columns, 1)]
            self.session.set_limits()
            self._cursor.executemany(self._update(batch, typed, ""), batch.rows)
        else:
            self._run(self._statement(batch, count(1)), *_arrays(batch.rows))

    def _statement(self, batch: Batch, numbers: Iterator[int]) -> str:
        shape, table = batch.shape, self.table(batch.shape)
        names = batch.names if batch.verb == "insert" else [*batch.names, *shape.key]
        given, typed = _given(list(map(shape.column, names)), numbers)
        if batch.verb == "insert":
            listed = ", ".join(map(self.quote, names))
            return f"INSERT INTO {table} ({listed}) OVERRIDING SYSTEM VALUE SELECT {', '.join(typed)} FROM {given}"
        if batch.verb == "delete":
            return f"DELETE FROM {table} AS _t USING {given} WHERE {self._equal(shape.key, typed)}"
        return self._update(batch, typed, f"FROM {given}")

    def _update(self, batch: Batch, typed: Sequence[str], source: str) -> str:
        assigned = ", ".join(f"{self.quote(name)} = {value}" for name, value in zip(batch.names, typed, strict=False))
        where = self._equal(batch.shape.key, typed[len(batch.names) :])
        return f"UPDATE {self.table(batch.shape)} AS _t SET {assigned} {source} WHERE {where}"

    def _equal(self, names: Sequence[str], values: Sequence[str]) -> str:
        return " AND ".join(f"_t.{self.quote(name)} = {value}" for name, value in zip(names, values, strict=True))

    def _is_refusal(self, error: Exception) -> bool:
        return isinstance(error, psycopg.Error) and (error.sqlstate or "").startswith(REFUSALS)

    def _lock(self, shapes: Sequence[Shape], mode: str) -> bool:
        """Returns whether the user has the right to lock them all."""
        may_lock = "SELECT has_table_privilege($1::text, 'update, delete, truncate')"
        allowed = [self.table(shape) for shape in shapes if self._run(may_lock, self.table(shape))[0][0]]
        if allowed:
            self._run(f"LOCK TABLE {', '.join(allowed)} IN {mode} MODE")
        return len(allowed) == len(shapes)

    def _settings(self) -> list[str]:
        return list(self._run("SELECT " + ", ".join(f"current_setting('{name}')" for name in SETTINGS))[0])

    @cached_property
    def _cursor(self) -> "psycopg.RawCursor[Any]":
        """Its placeholders are the server's own, so a name may hold a percent sign."""
        return psycopg.RawCursor(self.session.link)

    def _fetch(self, query: str, *values: Any) -> list[Any]:
        """As `_run`, for a table's rows, which `gather` sees before all of them are in memory."""
        self.session.set_limits()
        size = STREAMED_ROWS if psycopg.capabilities.has_stream_chunked() else 1
        with closing(self._cursor.stream(query, values, binary=True, size=size)) as records:  # type: ignore[type-var]
            return self.gather(records)

    def _run(self, query: str, *values: Any) -> list[Any]:
        """Binary results need the extended protocol, where the server refuses a hidden second statement."""
        self.session.set_limits()
        cursor = self._cursor.execute(query, values, prepare=False, binary=True)
        return cursor.fetchall() if cursor.description else []


def _given(columns: Sequence[Column], numbers: Iterator[int]) -> tuple[str, list[str]]:
    """A table made of one array parameter for each column, and SQL for each of its values."""
    arrays = ", ".join(f"${next(numbers)}::text[]" for _ in columns)
    names = [f"c{place}" for place in range(len(columns))]
    typed = [f"CAST(_v.{name} AS {column.type})" for name, column in zip(names, columns, strict=True)]
    return f"unnest({arrays}) WITH ORDINALITY AS _v ({', '.join(names)}, n)", typed


def _arrays(rows: Sequence[Row]) -> list[list[Value]]:
    return list(map(list, zip(*rows, strict=True)))
