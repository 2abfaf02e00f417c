"""What a SQL write would touch."""

from collections.abc import Iterator, Sequence
from typing import Any

import sqlglot
from sqlglot import exp
from sqlglot.errors import ErrorLevel, SqlglotError
from sqlglot.optimizer.normalize_identifiers import normalize_identifiers

from approvals.analysis.sql import analyse_sql
from approvals.phrases import say
from taskagent.tools.connections.database import Database, Session
from taskagent.tools.errors import ToolError
from taskagent.tools.tool import READS

PREVIEW_SECONDS = 3.0
SAMPLE_ROWS = 5
SAMPLE_CHARACTERS = 200


def preview_write(database: Database, statements: Sequence[str]) -> dict[str, Any]:
    """Finds by reading what a write would touch. Running it and rolling back would fire triggers."""
    uncounted: list[str] = []
    preview: dict[str, Any] = {"table": "", "count": None, "total": None, "sample": {"columns": [], "rows": []}}
    try:
        write = _parse(statements, database.dialect)
        target = _target(write)
        named = normalize_identifiers(target.copy(), dialect=database.dialect)
        preview["table"] = ".".join(part.name for part in target.parts)
        with database.transaction(read_only=True, seconds=PREVIEW_SECONDS) as session:
            uncounted.extend(_side_effects(session, write, named))
            preview.update(_measure(session, write, target, database.dialect))
            whole = exp.select("COUNT(*) AS n").from_(exp.table_(target.this, target.args.get("db")))
            preview["total"] = session.execute(whole.sql(database.dialect))["rows"][0]["n"]
    except _Uncountable as reason:
        uncounted.append(reason.args[0])
    except ToolError as error:
        uncounted.append(say("The rows could not be counted. {reason}", reason=error))
    except (SqlglotError, RecursionError):
        uncounted.append(say("There is no count, as the statement could not be turned into a query."))
    return {"kind": "sql", "connection": database.name, **preview, "uncounted": uncounted}


class _Uncountable(Exception):
    """The affected rows cannot be counted. The message says why."""


def _parse(statements: Sequence[str], dialect: str) -> exp.Expr:
    if len(statements) > 1:
        raise _Uncountable(say("There is no count for several statements, as each may change what the next finds."))
    return sqlglot.parse_one(statements[0], dialect=dialect)


def _target(write: exp.Expr) -> exp.Table:
    match write:
        case exp.Delete() | exp.Update() | exp.Insert():
            tables = [write.this.this if isinstance(write.this, exp.Schema) else write.this]
        case exp.TruncateTable() | exp.Drop() if write.args.get("kind") in (None, "TABLE"):
            tables = list(write.find_all(exp.Table))
        case _:
            raise _Uncountable(say("There is no count for this kind of statement."))
    if len(tables) != 1 or not isinstance(tables[0], exp.Table):
        raise _Uncountable(say("There is no count for a statement that changes several tables."))
    return tables[0]


def _measure(session: Session, write: exp.Expr, target: exp.Table, dialect: str) -> dict[str, Any]:
    if isinstance(write, exp.Insert) and not isinstance(write.expression, exp.Query):
        return {"count": len(write.expression.expressions) if write.expression else 1}
    rows = write.expression if isinstance(write, exp.Insert) else _matching_rows(write, target)
    source = rows.subquery("affected")
    count, sample = exp.select("COUNT(*) AS n").from_(source), exp.select("*").from_(source).limit(SAMPLE_ROWS)
    counting, sampling = (_to_sql(query, write, dialect) for query in (count, sample))
    facts = analyse_sql(counting, dialect)
    if not facts.kinds <= READS or facts.programs:
        raise _Uncountable(say("There is no count, as finding the rows might itself change something."))
    counted = session.execute(counting)
    if not facts.read_only:  # the rows may hold credentials
        return {"count": counted["rows"][0]["n"]}
    found = session.execute(sampling)
    shown = [{column: _brief(value) for column, value in row.items()} for row in found["rows"]]
    return {"count": counted["rows"][0]["n"], "sample": {"columns": found["columns"], "rows": shown}}


def _matching_rows(write: exp.Expr, target: exp.Table) -> exp.Select:
    where = write.args["where"].this if write.args.get("where") else None
    if others := [write.args["from_"].this] if write.args.get("from_") else write.args.get("using"):
        # A join would count a row once for each of its partners.
        partners = exp.select("1").from_(others[0].copy()).where(where)
        partners.set("joins", [exp.Join(this=other.copy()) for other in others[1:]])
        where = exp.Exists(this=partners)
    rows = exp.select("*").from_(target.copy()).where(where)
    for clause in ("order", "limit"):
        rows.set(clause, write.args[clause].copy() if write.args.get(clause) else None)
    return rows


def _to_sql(query: exp.Select, write: exp.Expr, dialect: str) -> str:
    if common := write.args.get("with_"):
        if _target(write).name.lower() in (cte.alias.lower() for cte in common.expressions):
            raise _Uncountable(say("There is no count, as a WITH clause hides the table's name."))
        query.set("with_", common.copy())
    return query.sql(dialect, unsupported_level=ErrorLevel.RAISE, comments=False)


def _side_effects(session: Session, write: exp.Expr, table: exp.Table) -> Iterator[str]:
    if write.args.get("conflict") or write.args.get("alternative"):
        yield say("Rows that clash with existing ones may be skipped, or may replace them.")
    if write.args.get("cascade"):
        yield say("CASCADE also reaches whatever depends on this table, which is not counted.")
    for trigger in [] if isinstance(write, exp.Drop) else session.triggers(table.name, table.db):
        yield say("The trigger {name} may make other changes.", name=trigger)
    for reference in [] if isinstance(write, exp.Insert) else session.references(table.name, table.db):
        action = reference.on_update if isinstance(write, exp.Update) else reference.on_delete
        if action == "CASCADE" and not isinstance(write, exp.Update):
            yield say("Rows of {table} that refer to these are deleted too.", table=reference.table)
        elif action in ("CASCADE", "SET NULL", "SET DEFAULT"):
            yield say("Rows of {table} that refer to these may change too.", table=reference.table)


def _brief(value: Any) -> Any:
    return text[:SAMPLE_CHARACTERS] + "…" if len(text := str(value)) > SAMPLE_CHARACTERS else value
