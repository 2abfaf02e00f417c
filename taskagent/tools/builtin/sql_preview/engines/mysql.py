"""The catalogue of MySQL and MariaDB, and their conversions."""

import re
from collections.abc import Sequence
from functools import cached_property
from typing import Any

from taskagent.tools.builtin.sql_preview.engines.engine import Column, Engine, Key, Mark, Table

INTEGER_BITS = {"tinyint": 8, "smallint": 16, "mediumint": 24, "int": 32, "bigint": 64}
TEXTS = {"char", "varchar", "text", "mediumtext", "longtext"}
TIMES = {"date": "DATE", "datetime": "DATETIME", "timestamp": "DATETIME", "time": "TIME"}
NUMBER = "'^ *[-+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][-+]?[0-9]+)? *$'"
COLUMNS = """
    SELECT column_name, column_type, is_nullable = 'NO', column_default, collation_name, lower(extra)
    FROM information_schema.columns WHERE {table} ORDER BY ordinal_position
"""
KEYS = """
    SELECT index_name, column_name, sub_part FROM information_schema.statistics WHERE {table} AND non_unique = 0
    ORDER BY index_name <> 'PRIMARY', index_name, seq_in_index
"""
MARIADB_CHECKS = """
    SELECT constraint_name, check_clause FROM information_schema.check_constraints
    WHERE constraint_schema = {schema} AND table_name = {name} AND @@check_constraint_checks
"""
MYSQL_CHECKS = """
    SELECT constraint_name, check_clause FROM information_schema.check_constraints
    JOIN information_schema.table_constraints USING (constraint_schema, constraint_name)
    WHERE table_schema = {schema} AND table_name = {name} AND constraint_type = 'CHECK' AND enforced = 'YES'
"""
VIEW_QUERIES = """
    SELECT view_definition FROM information_schema.views
    WHERE lower(table_name) IN ({names}) AND (table_schema = DATABASE() OR lower(table_schema) IN ({names}))
"""
TRIGGERS = """
    SELECT lower(event_manipulation) FROM information_schema.triggers
    WHERE event_object_schema = {schema} AND event_object_table = {name} AND action_timing = 'BEFORE'
"""


class MySQLEngine(Engine):
    @property
    def sets_in_order(self) -> bool:
        return "SIMULTANEOUS_ASSIGNMENT" not in self._server[0]

    def literal(self, text: str) -> str:
        return super().literal(text.replace("\\", "\\\\"))

    def listing(self, names: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
        first = [f"{value} AS {name}" for value, name in zip(rows[0], names, strict=True)]
        return " UNION ALL ".join(f"SELECT {', '.join(row)}" for row in [first, *rows[1:]])

    def stored(self, value: str, column: Column) -> str:
        kind, sizes = type_of(column)
        if kind in INTEGER_BITS:  # a half is rounded to the even number if it is a float, and up if it is a text
            rounded = f"CAST(ROUND({value}) AS DECIMAL(65))"
            return f"IF(CHARSET({value}) = 'binary', {rounded}, CAST(({value}) AS DECIMAL(65)))"
        if kind == "decimal":
            return f"CAST(({value}) AS DECIMAL(65, {sizes[1]}))"
        if kind in TIMES:
            return f"CAST(({value}) AS {TIMES[kind]}{f'({sizes[0]})' if sizes else ''})"
        if kind in ("double", "float"):
            return f"(({value}) + 0e0)"
        if column.collation:
            text = f"CONVERT(({value}) USING {column.collation.partition('_')[0]})"
            return f"{f'RTRIM({text})' if kind == 'char' else text} COLLATE {column.collation}"
        return f"({value})"

    def mark(self, value: str, column: Column) -> str:
        kind, sizes = type_of(column)
        stored, is_number = self.stored(value, column), f"CONCAT({value}) REGEXP {NUMBER}"
        if kind in INTEGER_BITS:
            span = 2 ** INTEGER_BITS[kind]
            least = 0 if "unsigned" in column.type else -span // 2
            fits = f"{is_number} AND {stored} BETWEEN {least} AND {least + span - 1}"
        elif kind == "decimal":
            fits = f"{is_number} AND ABS({stored}) < {10 ** (sizes[0] - sizes[1])}"
        elif kind == "double" and not sizes:
            fits = is_number
        elif kind in TIMES:
            fits = f"{stored} IS NOT NULL"
        elif kind in TEXTS and column.collation:
            fits = f"CHAR_LENGTH({stored}) <= {sizes[0]}" if sizes else "TRUE"
        else:
            members = {f"({member})" for member in re.findall("'(?:[^']|'')*'", column.type)}
            return "0" if f"({value})" in members else f"IF(({value}) IS NULL, 0, {Mark.APPROXIMATE})"
        return f"IF(({value}) IS NULL OR {fits}, 0, {Mark.MISFIT})"

    def generates(self, value: str) -> str:
        is_zero = "FALSE" if "NO_AUTO_VALUE_ON_ZERO" in self._server[0] else f"CONCAT({value}) = '0'"
        return f"({value}) IS NULL OR {is_zero}"

    def length(self, value: str) -> str:
        return f"LENGTH({value}) * IF(CHARSET({value}) = 'binary' AND LENGTH({value}) > 30, 2, 1)"

    def differs(self, old: str, new: str) -> str:
        return f"NOT (CAST({old} AS BINARY) <=> CAST({new} AS BINARY))"

    def views(self) -> set[str]:
        query = "SELECT lower(table_name) FROM information_schema.tables WHERE table_type = 'VIEW'"
        return {name for (name,) in self.rows(f"{query} AND table_schema NOT IN ('sys', 'mysql')")}

    def view_queries(self, names: Sequence[str]) -> list[str]:
        listed = ", ".join(map(self.literal, names))
        return [query or "" for (query,) in self.rows(VIEW_QUERIES.format(names=listed))]

    def has_right(self, right: str, schema: str, name: str) -> bool:
        """Whether the user is known to have a right that the pattern matches. A grant on `shop%` is not seen."""
        places = ("*.*", f"`{schema}`.*", f"`{schema}`.`{name}`")
        held = {one for rights, place in self._grants if place in places for one in rights.split(", ")}
        return any(re.fullmatch(f"ALL PRIVILEGES|{right}", one) for one in held)

    @cached_property
    def _grants(self) -> list[tuple[str, str]]:
        found = (re.match("GRANT (.+?) ON (.+?) TO ", row[0].replace("\\", "")) for row in self.rows("SHOW GRANTS"))
        return [(one[1], one[2].replace('"', "`")) for one in found if one]

    @cached_property
    def _server(self) -> Sequence[Any]:
        return self.rows("SELECT @@sql_mode, VERSION(), DATABASE()")[0]

    @property
    def _is_mariadb(self) -> bool:
        return "MariaDB" in self._server[1]

    def _describe(self, schema: str, name: str) -> Table:
        table, place = self._where(schema, name), self._place(schema, name)
        about = self.rows(f"SELECT table_type, engine FROM information_schema.tables WHERE {table}")
        kind, storage = about[0] if about else ("", "")
        indexes, keys = self.rows(KEYS.format(table=table)), []
        for index in dict.fromkeys(row[0] for row in indexes):
            own = [row[1:] for row in indexes if row[0] == index]
            keys.append(Key(index, [column or "" for column, _ in own], all(one and not cut for one, cut in own)))
        has_checks = self.rows("SHOW TABLES FROM information_schema LIKE 'CHECK_CONSTRAINTS'")
        checks = self.rows((MARIADB_CHECKS if self._is_mariadb else MYSQL_CHECKS).format(**place)) if has_checks else []
        modes = self._server[0]
        is_strict = "STRICT_ALL_TABLES" in modes or ("STRICT_TRANS_TABLES" in modes and storage == "InnoDB")
        return Table(
            [self._column(*row) for row in self.rows(COLUMNS.format(table=table))],
            keys,
            [(check, condition) for check, condition in checks],
            frozenset(verb for (verb,) in self.rows(TRIGGERS.format(**place))),
            is_plain=kind == "BASE TABLE",
            # The catalogue may list a table's triggers only to a user who may make them.
            is_strict=is_strict and self.has_right("TRIGGER", schema or self._server[2], name),
        )

    def _column(
        self, name: str, kind: str, is_required: int, default: str | None, collation: str | None, extra: str
    ) -> Column:
        if default is not None and not self._is_mariadb and "default_generated" not in extra:
            default = default if kind.startswith("bit") else self.literal(default)
        if default is None and is_required and kind.startswith("enum"):
            default = self.code(kind)[2:3].text
        is_stamp = bool(is_required) and kind.startswith("timestamp")  # may take NULL for the present time
        is_generated = " generated" in extra
        return Column(
            name,
            kind,
            bool(is_required) and not is_stamp,
            None if default == "NULL" else default,
            collation,
            is_automatic="auto_increment" in extra or is_stamp,
            is_derived=is_generated or "on update" in extra,
            is_listed="invisible" not in extra,
            is_generated=is_generated,
        )

    def _estimate(self, schema: str, name: str) -> float | None:
        rows = self.rows(f"SELECT table_rows FROM information_schema.tables WHERE {self._where(schema, name)}")
        return rows[0][0] if rows else None

    def _place(self, schema: str, name: str) -> dict[str, str]:
        return {"schema": self.literal(schema or self._server[2]), "name": self.literal(name)}

    def _where(self, schema: str, name: str) -> str:
        return "table_schema = {schema} AND table_name = {name}".format(**self._place(schema, name))


def type_of(column: Column) -> tuple[str, list[int]]:
    kind, sizes = re.findall(r"(\w*)(?:\(([\d,]+)\))?", column.type)[0]
    return kind, [int(size) for size in sizes.split(",") if size]
