"""Runs a PostgreSQL statement once, in a form that also gives some columns of each row that it changes.

Each change becomes a part of a WITH clause, with those added to what it returns. What the statement itself reads of
such a part, and what its caller gets, stay as they were.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import psycopg
from psycopg.pq import ExecStatus

from taskagent.tools.builtin.sql_preview.code import Code
from taskagent.tools.builtin.sql_preview.writes import QUERIES, with_clause
from taskagent.tools.builtin.sql_record import recorder
from taskagent.tools.builtin.sql_record.recorder import Executed, too_large
from taskagent.tools.connections.database import table
from taskagent.tools.undo.rows import recording
from taskagent.tools.undo.rows.access.postgres import PostgreSQLAccess
from taskagent.tools.undo.rows.values import Row

PART, ROW, MAIN, PLACE = "_taskagent_part", "_taskagent_row", "_taskagent_main", "_taskagent_place"


class Returned(NamedTuple):
    executed: Executed
    rows: list[list[Row]]  # for each change, as the session prints them


def run_returning(access: PostgreSQLAccess, statement: str, wanted: Sequence[Sequence[str]]) -> Returned:
    """`wanted` has, for each change, the expressions that print its columns."""
    opening, definitions, main = with_clause(code := access.engine.code(statement))
    common, changes, parts = code[: len(code) - len(main)].text, iter(enumerate(wanted)), []
    for head, body in definitions:
        is_query = body.word() in QUERIES
        parts += [f"{head} ({body})"] if is_query else _nested(access, common, head, body, *next(changes))
    is_change = main.word() not in QUERIES
    source = f"{PART}{len(wanted) - 1}" if is_change else MAIN
    parts.append(f"{source} AS ({_with_row(main, wanted[-1]) if is_change else main})")
    has_result = not is_change or bool(main.places("returning"))
    access.session.set_limits()
    query = f"{opening or 'WITH'} {', '.join(parts)} {_final_query(source, len(wanted), has_result=has_result)}"
    cursor = access.session.link.execute(query, prepare=True)
    records = cursor.fetchall()
    count, *lists = records[0][: len(wanted) + 1]
    if None in lists:
        raise too_large()
    own = slice(len(wanted) + 2, -1 if is_change else None)
    names = [column.name for column in cursor.description or ()][own]
    result: dict[str, Any] = table(names, (row[own] for row in records[:count])) if has_result else {}
    result |= {"rows_affected": count} if is_change else {}
    rows = [access.gather(map(tuple, one)) for one in reversed(lists)]
    return Returned(Executed(result, result.get("rows_affected")), rows)


def _final_query(source: str, changes: int, *, has_result: bool) -> str:
    """Its first row has the count of the main part's rows, and each change's rows unless they are too many.

    Counting runs the main part first. The others follow from last to first, as they would if nothing read them.
    """
    fits = f"count(*) <= {recording.MAX_ROWS} AND coalesce(sum(pg_column_size({ROW})), 0) <= {2 * recorder.MAX_BYTES}"
    lists = [
        f"CASE WHEN (SELECT {fits} FROM {part}) THEN (SELECT coalesce(json_agg({ROW}), '[]') FROM {part}) END"
        for part in (f"{PART}{number}" for number in reversed(range(changes)))
    ]
    counted = f"(SELECT count(*) FROM {source}) AS _counted (n)"
    if not has_result:
        return f"SELECT _counted.n, {', '.join(lists)} FROM {counted}"
    once = ", ".join(f"CASE WHEN coalesce({PLACE}, 1) = 1 THEN {one} END" for one in lists)
    numbered = f"(SELECT row_number() OVER () AS {PLACE}, * FROM {source}) AS _own"
    return f"SELECT _counted.n, {once}, _own.* FROM {counted} LEFT JOIN {numbered} ON true ORDER BY {PLACE}"


def _nested(
    access: PostgreSQLAccess, common: str, head: Code, body: Code, number: int, wanted: Sequence[str]
) -> list[str]:
    """The change under a name of ours, and under its own name the columns that it returned before."""
    part, change = f"{PART}{number}", _with_row(body, wanted)
    if not body.places("returning"):
        return [f"{part} AS ({change})"]
    names = _column_names(access, f"{common} SELECT * FROM {head[:1]}")
    own = ", ".join(f"c{place} AS {access.quote(name)}" for place, name in enumerate(names))
    numbered = ", ".join(f"c{place}" for place in range(len(names)))
    return [f"{part} ({numbered}) AS ({change})", f"{head} (SELECT {own} FROM {part})"]


def _with_row(change: Code, wanted: Sequence[str]) -> str:
    listed = ", ".join(wanted)
    return f"{change}{',' if change.places('returning') else ' RETURNING'} ARRAY[{listed}]::text[] AS {ROW}"


def _column_names(access: PostgreSQLAccess, query: str) -> list[str]:
    """The query is parsed and not run."""
    access.session.set_limits()
    link = access.session.link.pgconn
    if (answer := link.prepare(b"", query.encode())).status == ExecStatus.COMMAND_OK:
        answer = link.describe_prepared(b"")
    if answer.status != ExecStatus.COMMAND_OK:
        raise psycopg.errors.error_from_result(answer)
    return [(answer.fname(place) or b"").decode() for place in range(answer.nfields)]
