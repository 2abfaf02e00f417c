"""SQLite's catalogue and its type affinity."""

from collections.abc import Iterator, Sequence

from taskagent.tools.builtin.sql_preview.code import Code, unquoted
from taskagent.tools.builtin.sql_preview.engines import engine
from taskagent.tools.builtin.sql_preview.engines.engine import Column, Engine, Key, Table

# The first that is part of a column's type decides its affinity.
AFFINITIES = {"INT": "NUMERIC", "CHAR": "TEXT", "CLOB": "TEXT", "TEXT": "TEXT", "BLOB": ""}
AFFINITIES |= dict.fromkeys(["REAL", "FLOA", "DOUB"], "REAL")
KEYS = """
    SELECT i.name, i.partial, c.name, c.coll FROM pragma_index_list({table}) i, pragma_index_xinfo(i.name) c
    WHERE i."unique" AND c.key ORDER BY i.origin != 'pk', i.seq, c.seqno
"""


class SQLiteEngine(Engine):
    greatest = "max"

    def stored(self, value: str, column: Column) -> str:
        number = f"CAST(({value}) AS NUMERIC)"
        # Comparing with a number converts a text just as storing it does: only if all of it is a number.
        is_text = f"typeof({value}) = 'blob' OR {number} != +({value})"
        match column.type:
            case "TEXT":
                held = f"CASE typeof({value}) WHEN 'blob' THEN ({value}) ELSE CAST(({value}) AS TEXT) END"
            case "REAL":
                held = f"CASE WHEN {is_text} THEN ({value}) ELSE CAST(({value}) AS REAL) END"
            case "NUMERIC":
                whole = f"CAST({number} AS INTEGER)"
                held = f"CASE WHEN {is_text} THEN ({value}) WHEN {whole} = {number} THEN {whole} ELSE {number} END"
            case _:
                held = f"+({value})"
        return f"{held} COLLATE {self.quote(column.collation or 'BINARY')}"

    def checked(self, value: str, column: Column) -> tuple[str, str]:
        """Only CAST gives a value the column's affinity, so a value that CAST would alter is not judged."""
        if not column.type:
            return value, "1 = 1"
        kinds = "'text'" if column.type == "TEXT" else "'integer', 'real'"
        return f"CAST({value} AS {column.type})", f"typeof({value}) IN ('null', {kinds})"

    def differs(self, old: str, new: str) -> str:
        return f"quote({old}) != quote({new}) COLLATE BINARY"

    def views(self) -> set[str]:
        query = "SELECT lower(name) FROM sqlite_master WHERE type = 'view' OR sql LIKE 'CREATE VIRTUAL%'"
        return {name for (name,) in self.rows(query)}

    def view_queries(self, names: Sequence[str]) -> list[str]:
        views = self.rows("SELECT name, sql FROM sqlite_master WHERE type = 'view'")
        return [self.code(sql).cut("as")[1].text for name, sql in views if name.lower() in names]

    def _describe(self, schema: str, name: str) -> Table:
        table = self.literal(name)
        entries = self.rows(f"SELECT type, sql FROM sqlite_master WHERE tbl_name = {table} COLLATE NOCASE")
        definition = next((self.code(sql) for kind, sql in entries if kind == "table"), Code())
        body, options = definition[min([*definition.places("("), len(definition)]) :].bracket()
        parts = body.split(",")
        collations = {unquoted(part.word()): unquoted(part.cut("collate")[1].word()) for part in reversed(parts)}
        listed = self.rows(f'SELECT name, type, "notnull", dflt_value, pk, hidden FROM pragma_table_xinfo({table})')
        indexes = self.rows(KEYS.format(table=table))
        primary = [row[0] for row in listed if row[4]]
        has_index = self.rows(f"SELECT 1 FROM pragma_index_list({table}) WHERE origin = 'pk'")
        row_id = [] if has_index else primary
        columns = [
            Column(
                column,
                _affinity(declared, is_strict="strict" in options.tokens),
                bool(required),
                default,
                collations.get(column.lower()),
                is_automatic=column in row_id,
                is_derived=bool(hidden),
                is_listed=not hidden,
                is_generated=bool(hidden),
            )
            for column, declared, required, default, _, hidden in listed
        ]
        keys = [Key("", row_id, True)] if row_id else []
        for index in dict.fromkeys(row[0] for row in indexes):
            own = [row[1:] for row in indexes if row[0] == index]
            is_plain = all(
                column and not partial and collation.lower() == (collations.get(column.lower()) or "binary")
                for partial, column, collation in own
            )
            keys.append(Key(index, [column or "" for _, column, _ in own], is_plain))
        triggers = [self.code(sql).cut("on")[0] for kind, sql in entries if kind == "trigger"]
        return Table(
            columns,
            keys,
            [check for part in parts for check in _checks(part)],
            frozenset(word for head in triggers if "after" not in head.tokens for word in head.tokens),
            is_plain=definition.starts("create", "table") and not any(map(_settles_conflicts, parts)),
        )

    def _estimate(self, schema: str, name: str) -> float | None:
        """Supposes that the row ids lie as densely throughout as among the first rows."""
        table = self._qualified(schema, name)
        if not self.rows(f"SELECT 1 FROM pragma_table_list({self.literal(name)}) WHERE type = 'table' AND NOT wr"):
            return None
        ends = ("LIMIT 1", f"LIMIT 1 OFFSET {engine.MAX_COUNTED}", "DESC LIMIT 1")
        first, middle, last = (self.rows(f"SELECT _rowid_ FROM {table} ORDER BY 1 {end}")[0][0] for end in ends)
        return float(engine.MAX_COUNTED * (last - first) / (middle - first) + 1)


def _affinity(declared: str, *, is_strict: bool) -> str:
    if not declared or (is_strict and declared.upper() == "ANY"):
        return ""
    return next((affinity for part, affinity in AFFINITIES.items() if part in declared.upper()), "NUMERIC")


def _checks(part: Code) -> Iterator[tuple[str, str]]:
    for place in part.places("check"):
        is_named = place > 1 and part.word(place - 2) == "constraint"
        yield unquoted(part.pieces[place - 1]) if is_named else "", part[place + 1 :].bracket()[0].text


def _settles_conflicts(part: Code) -> bool:
    return bool(part.places("on conflict ignore") or part.places("on conflict replace"))
