"""The rows that an INSERT offers, and which of an upsert's are new."""

from collections.abc import Sequence
from dataclasses import replace

from approvals.analysis.names import names_a_secret
from approvals.phrases import say
from taskagent.tools.builtin.sql_preview import values
from taskagent.tools.builtin.sql_preview.code import Code, Unknowable, unquoted
from taskagent.tools.builtin.sql_preview.engines.engine import Column, Engine, Key, Mark, Table
from taskagent.tools.builtin.sql_preview.parts import Part, assigned, existing
from taskagent.tools.builtin.sql_preview.values import Value
from taskagent.tools.builtin.sql_preview.writes import Write

AFTER_SELECT_LIST = ("from", "where", "group by", "order by", "limit", "union", "intersect", "except")
COMBINING = ("distinct", "group", "order", "union", "intersect", "except")


def listed_rows(write: Write) -> list[list[Code]] | None:
    """The expressions of each row, unless a query gives the rows."""
    rows = write.rows.cut("as")[0]
    if rows.starts("default", "values"):
        return [[]]
    if rows.word() == "set":
        return [[assignment.cut("=")[1] for assignment in rows[1:].split(",")]]
    if rows.word() not in ("values", "value"):
        return None
    brackets = [row.without("row").bracket() for row in rows[1:].split(",")]
    return None if any(rest for _, rest in brackets) else [row.split(",") for row, _ in brackets]


def query_of(write: Write) -> Code:
    """The query that gives the rows, with NULL for a sequence's next value if that leaves the rows as they are."""
    items, rest = _select_list(write.rows)
    if any(map(write.rows.places, COMBINING)) or not any(map(values.takes_from_sequence, items)):
        return write.rows
    kept = [(" NULL",) if values.takes_from_sequence(item.cut("as")[0]) else item.pieces for item in items]
    pieces = [piece for item in kept for piece in (",", *item)][1:]
    return Code(("SELECT", *pieces, *(f" {piece.lstrip()}" for piece in rest.pieces[:1]), *rest.pieces[1:]))


def given_rows(engine: Engine, write: Write) -> tuple[str, list[str]]:
    """Its query as a table with the columns _item0 and so on, and the names of those that a * stands for."""
    query, items = query_of(write).text, _select_list(write.rows)[0]
    probe = f"{write.common} SELECT * FROM ({query}) AS _given LIMIT 0"
    headings = [""] * len(items) if _is_itemised(items) else engine.read(probe)[0]
    return engine.renamed(query, [f"_item{place}" for place in range(len(headings))]), headings


def has_volatile_values(write: Write) -> bool:
    return values.is_volatile(_without_filter(write.rows))


def offered(engine: Engine, write: Write, count: int) -> Part:
    """Every row that it offers. The queries call a column's value and mark _in0 and _why0, by its place."""
    table, (rows, source) = engine.table(write.target), offered_rows(engine, write)
    names = [f"{prefix}{place}" for place in range(len(table.columns)) for prefix in ("_in", "_why")]
    if source:
        items = zip(_flat(rows[0]), names, strict=True)
        query = f"SELECT {', '.join(f'{item} AS {name}' for item, name in items)} FROM {source}"
    else:
        query = engine.listing(names, list(map(_flat, rows)))
    new = {column.name: Value(f"_in{place}", f"_why{place}") for place, column in enumerate(table.columns)}
    return Part("insert", f"FROM ({query}) AS _offered", count, new=new)


def offered_rows(engine: Engine, write: Write) -> tuple[list[dict[str, Value]], str]:
    """The values of each listed row, and "". Or those of any row of its query, and that query as a table."""
    columns, rows = named_columns(engine, write, write.columns), listed_rows(write)
    if rows is None:
        given, source = _from_query(engine, write, columns)
        return [whole_row(engine, write, given)], source
    defaults = whole_row(engine, write, {})
    return [defaults | given_row(engine, write, columns, row) for row in rows], ""


def named_columns(engine: Engine, write: Write, listed: Code) -> list[Column]:
    table, names = engine.table(write.target), listed.split(",")
    if write.rows.word() == "set":
        names = [assignment.cut("=")[0] for assignment in write.rows.cut("as")[0][1:].split(",")]
    return [values.column_named(engine, table, name) for name in names] or [c for c in table.columns if c.is_listed]


def given_row(engine: Engine, write: Write, columns: Sequence[Column], row: Sequence[Code]) -> dict[str, Value]:
    _require_as_many(engine, write, columns, len(row) or len(columns))
    pairs = zip(columns, row, strict=False)
    return {one.name: _inserted(engine, write, one, values.value_of(engine, code, one)) for one, code in pairs}


def whole_row(engine: Engine, write: Write, given: dict[str, Value]) -> dict[str, Value]:
    return {
        one.name: given.get(one.name) or values.default_of(engine, one) for one in engine.table(write.target).columns
    }


def upsert_parts(engine: Engine, write: Write, rows: Part) -> list[Part] | None:
    """The rows that are new and those that change, or None if that cannot be told."""
    table, action = engine.table(write.target), write.conflict.cut("do")[1]
    changes, condition = (_with_offered(engine, write, one) for one in (write.assignments or action[2:]).cut("where"))
    keys = _arbiters(engine, write, table)
    if keys is None or action.places("on conflict") or (write.conflict and write.on_error):
        return None
    if condition and values.obstacle(engine, condition):
        return None
    places = {column.name: place for place, column in enumerate(table.columns)}
    alias, source = write.target.alias, write.target.source
    clashes = [" AND ".join(f"{alias}.{engine.quote(one)} = _in{places[one]}" for one in key.columns) for key in keys]
    is_new = " AND ".join(f"NOT EXISTS (SELECT 1 FROM {source} WHERE {clash})" for clash in clashes) or "1 = 1"
    if _is_doubtful(engine, write, rows, [[places[one] for one in key.columns] for key in keys], condition):
        return None
    added = replace(rows, rows=f"{rows.rows} WHERE {is_new}")
    added = replace(added, count=engine.count(added.rows, write.common))
    if added.count == rows.count or not (changes or write.on_error == "replace"):
        return [added]
    pairs = f"{rows.rows} JOIN {source} ON ({') OR ('.join(clashes)})"
    if len(keys) > 1 and not _is_one_to_one(engine, write, pairs, rows.count - added.count):
        return None
    pairs += f" WHERE {condition}" if condition else ""
    altered = existing(engine, write, "update", pairs, engine.count(pairs, write.common))
    if not changes:
        return [added, replace(altered, new=rows.new)]
    settings = list(values.assignments(engine, table, changes))
    keyed = {name for key in keys for name in key.columns}
    if rows.count > 1 and any(one.name in keyed and not _keeps(code, one, places) for one, code in settings):
        return None
    marks = {value.sql: value.mark for value in rows.new.values()}
    return [added, assigned(engine, write, altered, settings, marks)]


def _from_query(engine: Engine, write: Write, columns: Sequence[Column]) -> tuple[dict[str, Value], str]:
    source, headings = given_rows(engine, write)
    _require_as_many(engine, write, columns, len(headings))
    items, rest = _select_list(write.rows)
    is_itemised = _is_itemised(items)
    unsure = values.is_volatile(_without_filter(rest if is_itemised else write.rows))
    unsure = unsure or values.is_volatile(engine.code(write.common))
    given = {}
    for place, (column, heading) in enumerate(zip(columns, headings, strict=False)):
        item, value = items[place] if is_itemised else Code(), values.stored(engine, f"_item{place}", column)
        if names_a_secret(heading):
            value = values.unknown(engine, column, Mark.HIDDEN)
        elif values.takes_from_sequence(item.cut("as")[0]):
            value = values.unknown(engine, column, Mark.AUTOMATIC)
        elif values.is_volatile(item):
            value = values.unknown(engine, column, Mark.VOLATILE)
        elif unsure:
            value = values.with_marks(engine, value, [str(Mark.APPROXIMATE)])
        given[column.name] = _inserted(engine, write, column, value)
    return given, source


def _inserted(engine: Engine, write: Write, column: Column, value: Value) -> Value:
    """Marks a NULL in whose place the database puts something else."""
    takes_default = engine.dialect == "sqlite" and write.on_error == "replace" and column.is_required and column.default
    if not (column.is_automatic or takes_default):
        return value
    made_up = f"CASE WHEN {engine.generates(value.sql)} THEN {Mark.AUTOMATIC} ELSE 0 END"
    return values.with_marks(engine, value, [made_up])


def _require_as_many(engine: Engine, write: Write, columns: Sequence[Column], given: int) -> None:
    may_be_fewer = engine.dialect == "postgres" and not write.columns
    if given > len(columns) or (given < len(columns) and not may_be_fewer):
        raise Unknowable(say("The values are not as many as the columns."))


def _flat(row: dict[str, Value]) -> list[str]:
    return [sql for value in row.values() for sql in (value.sql, value.mark)]


def _select_list(query: Code) -> tuple[list[Code], Code]:
    if query.word() != "select":
        return [], query
    ends = (place for phrase in AFTER_SELECT_LIST for place in query.places(phrase))
    end = min([*ends, len(query)])
    return query[1:end].split(","), query[end:]


def _is_itemised(items: Sequence[Code]) -> bool:
    return bool(items) and not any(item.word(-1) == "*" for item in items)


def _without_filter(query: Code) -> Code:
    return query if query.places("union") else query.cut("where")[0]


def _arbiters(engine: Engine, write: Write, table: Table) -> list[Key] | None:
    """The keys on which it settles a clash, or None if equal values do not tell what clashes."""
    named, keys = write.conflict.cut("do")[0], list(table.keys)
    if named.starts("on", "constraint"):
        keys = [key for key in keys if key.name == engine.name(named.pieces[-1])]
    elif named:
        wanted = {unquoted(one.text).lower() for one in named.bracket()[0].split(",")}
        keys = [key for key in keys if {name.lower() for name in key.columns} == wanted]
    derived = {column.name for column in table.columns if column.is_derived}
    is_plain = table.is_plain and all(key.is_plain and derived.isdisjoint(key.columns) for key in keys)
    return keys if is_plain and (keys or not named) else None


def _with_offered(engine: Engine, write: Write, code: Code) -> Code:
    """Puts _in0 and the like for `excluded.x`, `VALUES(x)` and the columns of MySQL's alias for the row."""
    table, pieces, place = engine.table(write.target), [], 0
    alias = unquoted(write.rows.cut("as")[1].word()) if listed_rows(write) else ""
    aliases = {alias if engine.dialect == "mysql" else "excluded"}
    while place < len(code):
        word, after = code.word(place), code.word(place + 1)
        is_call = (
            engine.dialect == "mysql" and word in ("values", "value") and (after, code.word(place + 3)) == ("(", ")")
        )
        if is_call or (unquoted(word) in aliases and after == "."):
            column = values.column_named(engine, table, code[place + 2 : place + 3])
            pieces.append(f" _in{table.columns.index(column)}")
            place += 4 if is_call else 3
        else:
            pieces.append(code.pieces[place])
            place += 1
    return Code(tuple(pieces))


def _is_doubtful(engine: Engine, write: Write, rows: Part, keys: list[list[int]], condition: Code) -> bool:
    """Whether a value that decides a row's fate is unknown, or the offered rows clash among themselves."""
    doubts = [f"_why{place} NOT IN (0, {Mark.AUTOMATIC})" for key in keys for place in key]
    doubts += [f"{value.mark} > 0" for value in rows.new.values() if value.sql in condition.names]
    queries = [f"{rows.rows} WHERE {' OR '.join(doubts)}"] if doubts else []
    for key in keys if rows.count > 1 else []:
        known = " AND ".join(f"_in{place} IS NOT NULL AND _why{place} = 0" for place in key)
        queries.append(
            f"{rows.rows} WHERE {known} GROUP BY {', '.join(f'_in{one}' for one in key)} HAVING COUNT(*) > 1"
        )
    return any(engine.count(f"{query} LIMIT 1", write.common) for query in queries)


def _is_one_to_one(engine: Engine, write: Write, pairs: str, clashing: int) -> bool:
    columns = ", ".join(f"{write.target.alias}.{engine.quote(one.name)}" for one in engine.table(write.target).columns)
    distinct = f"FROM (SELECT DISTINCT {columns} {pairs}) AS _distinct"
    return engine.count(pairs, write.common) == clashing == engine.count(distinct, write.common)


def _keeps(code: Code | None, column: Column, places: dict[str, int]) -> bool:
    """Whether a key's column is set to its old value or its offered one, which leaves the other rows' clashes alone."""
    return code is not None and unquoted(code.text).lower() in (column.name.lower(), f"_in{places[column.name]}")
