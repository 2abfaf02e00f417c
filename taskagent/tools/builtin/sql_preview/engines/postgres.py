"""PostgreSQL's catalogue and its casts."""

import re
from collections.abc import Sequence

from taskagent.tools.builtin.sql_preview.code import unquoted
from taskagent.tools.builtin.sql_preview.engines.engine import Column, Engine, Key, Mark, Table

EVENTS = {"insert": 4, "delete": 8, "update": 16}  # bits of pg_trigger.tgtype
# A value is cast to the type behind a domain, since a cast to the domain would run its checks.
COLUMNS = """
    SELECT attname,
        CASE typtype WHEN 'd' THEN format_type(typbasetype, typtypmod) ELSE format_type(atttypid, atttypmod) END,
        attnotnull OR typnotnull, coalesce(pg_get_expr(adbin, adrelid), pg_get_expr(typdefaultbin, 0)),
        nullif(nullif(attcollation, 0), 100)::regcollation::text, attidentity <> '', attgenerated <> '', true,
        attgenerated <> '', attidentity = 'a'
    FROM pg_attribute JOIN pg_type ON pg_type.oid = atttypid
        LEFT JOIN pg_attrdef ON adrelid = attrelid AND adnum = attnum
    WHERE attrelid = {table} AND attnum > 0 AND NOT attisdropped ORDER BY attnum
"""
KEYS = """
    SELECT relname, array_agg(coalesce(attname::text, '') ORDER BY n), bool_and(
        indisunique AND indisvalid AND indpred IS NULL AND attname IS NOT NULL AND indcollation[n] = attcollation
        AND to_jsonb(i) ->> 'indnullsnotdistinct' IS DISTINCT FROM 'true'
    ), bool_and(NOT indimmediate)
    FROM pg_index i JOIN pg_class ON pg_class.oid = indexrelid CROSS JOIN generate_series(0, indnkeyatts - 1) n
        LEFT JOIN pg_attribute ON attrelid = indrelid AND attnum = indkey[n]
    WHERE indrelid = {table} AND (indisunique OR indisexclusion)
    GROUP BY relname, indisprimary ORDER BY NOT indisprimary, relname
"""
CHECKS = """
    SELECT conname, pg_get_expr(conbin, conrelid, true), attname
    FROM pg_constraint c LEFT JOIN pg_attribute ON attrelid = {table} AND atttypid = contypid AND NOT attisdropped
    WHERE contype = 'c' AND (conrelid = {table} OR attname IS NOT NULL)
        AND to_jsonb(c) ->> 'conenforced' IS DISTINCT FROM 'false'
    ORDER BY conname
"""
TRAITS = """
    SELECT (relkind = 'p' OR relkind = 'r' AND NOT relhassubclass) AND NOT relhasrules
        AND NOT row_security_active(oid), (
        SELECT coalesce(bit_or(tgtype), 0) FROM pg_trigger WHERE tgtype & 2 > 0 AND tgenabled <> 'D'
            AND (tgrelid = c.oid OR tgrelid IN (SELECT relid FROM pg_partition_tree(c.oid)))
    )
    FROM pg_class c WHERE oid = {table}
"""
VIEWS = """
    SELECT lower(relname) FROM pg_class WHERE (relkind IN ('v', 'f') OR relhassubclass OR relrowsecurity
        OR oid IN (SELECT inhrelid FROM pg_inherits))
        AND relnamespace NOT IN ('pg_catalog'::regnamespace, 'information_schema'::regnamespace)
"""
VIEW_QUERIES = """
    SELECT pg_get_viewdef(oid) FROM pg_class WHERE relkind IN ('v', 'm') AND lower(relname) IN ({names})
        AND relnamespace <> 'information_schema'::regnamespace
"""
ESTIMATE = """
    SELECT sum(reltuples) FROM pg_class WHERE reltuples > 0 AND relkind <> 'p'
        AND (oid = {table} OR oid IN (SELECT relid FROM pg_partition_tree({table})))
"""


class PostgreSQLEngine(Engine):
    sees_own_changes = False
    fence = "OFFSET 0"

    def name(self, piece: str) -> str:
        return unquoted(piece) if piece.endswith('"') else re.sub("[A-Z]+", lambda run: run[0].lower(), piece.strip())

    def column(self, table: Table, piece: str) -> Column | None:
        return next((one for one in table.columns if one.name == self.name(piece)), None)

    def quote(self, name: str) -> str:
        return '"' + name.replace('"', '""') + '"'

    def stored(self, value: str, column: Column) -> str:
        return f"CAST(({value}) AS {column.type})" + (f" COLLATE {column.collation}" if column.collation else "")

    def mark(self, value: str, column: Column) -> str:
        """A cast cuts a text that is too long, where storing it fails."""
        if not (size := re.fullmatch(r"character(?: varying)?\((\d+)\)", column.type)):
            return "0"
        return f"CASE WHEN length(rtrim(CAST(({value}) AS text))) > {size[1]} THEN {Mark.MISFIT} ELSE 0 END"

    def generates(self, value: str) -> str:
        return "1 = 0"

    def shown(self, value: str) -> str:
        return f"CAST({value} AS text)"

    def length(self, value: str) -> str:
        return f"octet_length({self.shown(value)})::bigint"

    def differs(self, old: str, new: str) -> str:
        return f'{self.shown(old)} COLLATE "C" IS DISTINCT FROM {self.shown(new)} COLLATE "C"'

    def renamed(self, query: str, names: Sequence[str]) -> str:
        return f"({query}) AS _given ({', '.join(names)})"

    def views(self) -> set[str]:
        return {name for (name,) in self.rows(VIEWS)}

    def view_queries(self, names: Sequence[str]) -> list[str]:
        return [query for (query,) in self.rows(VIEW_QUERIES.format(names=", ".join(map(self.literal, names))))]

    def _describe(self, schema: str, name: str) -> Table:
        table = self._oid(schema, name)
        is_plain, events = next(iter(self.rows(TRAITS.format(table=table))), (False, 0))
        checks = self.rows(CHECKS.format(table=table))
        return Table(
            [Column(*row) for row in self.rows(COLUMNS.format(table=table))],
            [Key(*row) for row in self.rows(KEYS.format(table=table))],
            [(check, self._about(column, condition) if column else condition) for check, condition, column in checks],
            frozenset(verb for verb, bit in EVENTS.items() if events & bit),
            is_plain,
        )

    def _about(self, column: str, condition: str) -> str:
        """A domain's check as one of a column."""
        pieces = self.code(condition).pieces
        return "".join(f" {self.quote(column)}" if piece.strip() == "VALUE" else piece for piece in pieces)

    def _estimate(self, schema: str, name: str) -> float | None:
        estimate: float | None = self.rows(ESTIMATE.format(table=self._oid(schema, name)))[0][0]
        return estimate

    def _oid(self, schema: str, name: str) -> str:
        return f"to_regclass({self.literal(self._qualified(schema, name))})"
