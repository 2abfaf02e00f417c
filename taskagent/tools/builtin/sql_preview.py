"""What a write would touch, found by reading. Running it and rolling back would fire triggers and use up sequences."""

from collections.abc import Iterator, Sequence
from typing import Any

import sqlglot
from sqlglot import exp
from sqlglot.errors import ErrorLevel, SqlglotError
from sqlglot.optimizer.normalize_identifiers import normalize_identifiers

from approvals.analysis.sql import analyse_sql
from taskagent.tools.builtin.reads import READS
from taskagent.tools.connections.database import Database, Session
from taskagent.tools.errors import ToolError

SECONDS = 3.0
SAMPLE_ROWS = 5
SAMPLE_CHARACTERS = 200


class Uncountable(Exception):
    """Says why there is no count."""


def preview_write(database: Database, statements: Sequence[str]) -> dict[str, Any]:
    uncounted: list[str] = []
    preview: dict[str, Any] = {"table": "", "count": None, "sample": {"columns": [], "rows": []}}
    try:
        write = _parse(statements, database.dialect)
        target = _target(write)
        named = normalize_identifiers(target.copy(), dialect=database.dialect)
        preview["table"] = ".".join(part.name for part in target.parts)
        with database.transaction(read_only=True, seconds=SECONDS) as session:
            uncounted.extend(_side_effects(session, write, named))
            preview.update(_measure(session, write, target, database.dialect))
    except Uncountable as reason:
        uncounted.append(str(reason))
    except ToolError as error:
        uncounted.append(f"The rows could not be counted. {error}")
    except (SqlglotError, RecursionError):
        uncounted.append("There is no count, as the statement could not be turned into a query.")
    return {"kind": "sql", "connection": database.name, **preview, "uncounted": uncounted}


def _parse(statements: Sequence[str], dialect: str) -> exp.Expr:
    if len(statements) > 1:
        raise Uncountable("There is no count for several statements, as each may change what the next finds.")
    return sqlglot.parse_one(statements[0], dialect=dialect)


def _target(write: exp.Expr) -> exp.Table:
    match write:
        case exp.Delete() | exp.Update() | exp.Insert():
            tables = [write.this.this if isinstance(write.this, exp.Schema) else write.this]
        case exp.TruncateTable() | exp.Drop() if write.args.get("kind") in (None, "TABLE"):
            tables = list(write.find_all(exp.Table))
        case _:
            raise Uncountable("There is no count for this kind of statement.")
    if len(tables) != 1 or not isinstance(tables[0], exp.Table):
        raise Uncountable("There is no count for a statement that changes several tables.")
    return tables[0]


def _measure(session: Session, write: exp.Expr, target: exp.Table, dialect: str) -> dict[str, Any]:
    if isinstance(write, exp.Insert) and not isinstance(write.expression, exp.Query):
        return {"count": len(write.expression.expressions) if write.expression else 1}
    rows = write.expression if isinstance(write, exp.Insert) else _matching(write, target)
    source = rows.subquery("affected")
    count, sample = exp.select("COUNT(*) AS n").from_(source), exp.select("*").from_(source).limit(SAMPLE_ROWS)
    counting, sampling = (_as_text(query, write, dialect) for query in (count, sample))
    facts = analyse_sql(counting, dialect)
    if not facts.kinds <= READS or facts.programs:
        raise Uncountable("There is no count, as finding the rows might itself change something.")
    counted = session.execute(counting)
    if not facts.read_only:  # the rows may hold credentials
        return {"count": counted["rows"][0]["n"]}
    found = session.execute(sampling)
    shown = [{column: _brief(value) for column, value in row.items()} for row in found["rows"]]
    return {"count": counted["rows"][0]["n"], "sample": {"columns": found["columns"], "rows": shown}}


def _matching(write: exp.Expr, target: exp.Table) -> exp.Select:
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


def _as_text(query: exp.Select, write: exp.Expr, dialect: str) -> str:
    if common := write.args.get("with_"):
        if _target(write).name.lower() in (cte.alias.lower() for cte in common.expressions):
            raise Uncountable("There is no count, as a WITH clause hides the table's name.")
        query.set("with_", common.copy())
    return query.sql(dialect, unsupported_level=ErrorLevel.RAISE, comments=False)


def _side_effects(session: Session, write: exp.Expr, table: exp.Table) -> Iterator[str]:
    if write.args.get("conflict") or write.args.get("alternative"):
        yield "Rows that clash with existing ones may be skipped, or may replace them."
    if write.args.get("cascade"):
        yield "CASCADE also reaches whatever depends on this table, which is not counted."
    for trigger in [] if isinstance(write, exp.Drop) else session.triggers(table.name, table.db):
        yield f"The trigger {trigger} may make other changes."
    for reference in [] if isinstance(write, exp.Insert) else session.references(table.name, table.db):
        action = reference.on_update if isinstance(write, exp.Update) else reference.on_delete
        if action == "CASCADE" and not isinstance(write, exp.Update):
            yield f"Rows of {reference.table} that refer to these are deleted too."
        elif action in ("CASCADE", "SET NULL", "SET DEFAULT"):
            yield f"Rows of {reference.table} that refer to these may change too."


def _brief(value: Any) -> Any:
    return text[:SAMPLE_CHARACTERS] + "…" if len(text := str(value)) > SAMPLE_CHARACTERS else value
