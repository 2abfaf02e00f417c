"""The `sql` tool, with its joins to spreadsheets.

In a join the database sees only `query`, so rules, scopes and the destination hold as for any other call. `join_query`
runs on a copy in memory.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from approvals.analysis import Facts, Kind
from approvals.analysis.facts import MAX_CHARACTERS
from approvals.analysis.sql import analyse_sql
from approvals.proposal import Destination
from approvals.width import width_of
from taskagent.tools.builtin.databases import Databases
from taskagent.tools.builtin.files import file_names, inspect_reading
from taskagent.tools.builtin.sql_bound import BoundWrite
from taskagent.tools.builtin.sql_preview import preview_write
from taskagent.tools.builtin.sql_record import undoability_of
from taskagent.tools.builtin.tables import HINTS, ONE_RESULT, files_field, notes, one_query, open_files
from taskagent.tools.connections.database import MAX_ROWS, Database, plain
from taskagent.tools.connections.scratch import Scratch
from taskagent.tools.errors import ToolError
from taskagent.tools.folder import Folder
from taskagent.tools.models import Connection
from taskagent.tools.schema import arguments, field
from taskagent.tools.spreadsheets.columns import SETTLE, Cells, free_name, typed_columns
from taskagent.tools.spreadsheets.limits import SpreadsheetError, check_cells, check_characters
from taskagent.tools.spreadsheets.sheet import Cell, Column, Hints, Table
from taskagent.tools.tool import CHANGES, READS, Args, Grant, Inspection, PossibleFacts, Tool, only_reads

SECONDS = 60.0
KINDS = {*READS, *CHANGES, Kind.UNKNOWN}

RESULT = "result"
MIDNIGHT = " 00:00:00"
JOIN_SECONDS = 30.0
JOIN_DESCRIPTION = (
    "To compare a database with spreadsheets, add files and join_query: a SQLite SELECT on the files' tables, as for "
    f"query_table, and on the table `{RESULT}`, which holds every row of query. "
    "Round a product or a difference before comparing it."
)
JOIN_FIELDS = {
    "files": files_field(),
    "join_query": field("string", "Join", f"A SELECT on `{RESULT}` and the files' tables.", format="textarea"),
    **HINTS,
}


class Sql(Tool):
    name = "sql"
    is_core = True
    possible_facts = PossibleFacts(KINDS, KINDS, has_flags=True, counts_rows=True)

    def __init__(self, connections: Sequence[Connection], *, joins_files: bool) -> None:
        self.databases = Databases(connections)
        self.description = (
            f"Runs SQL on a database: {self.databases}. "
            f"A query returns up to {MAX_ROWS:,} rows. Several changes in one call succeed or fail together."
            + (f" {JOIN_DESCRIPTION}" if joins_files else "")
        )
        self.schema = arguments(
            "query",
            *self.databases.required,
            query=field("string", "Query", "SQL in the database's own dialect.", format="textarea", minLength=1),
            connection=self.databases.field,
            **(JOIN_FIELDS if joins_files else {}),
        )

    def inspect(self, args: Args, folder: Folder) -> Inspection:
        target = self.databases.chosen(args)
        if len(args["query"]) > MAX_CHARACTERS:
            raise ToolError(f"A query may have {MAX_CHARACTERS:,} characters at most. Send it in parts.")
        statements = target.statements(args["query"])
        facts = analyse_sql(args["query"], target.dialect)
        if facts.kinds <= READS and len(statements) > 1:
            raise ToolError(ONE_RESULT)
        if _is_join(args):
            return _inspect_join(args, facts, folder)
        if facts.kinds & CHANGES and not target.writable:
            raise ToolError(f"{target.name} is read-only. An admin can allow changes on its connection.")
        if facts.kinds <= READS or not target.writable:
            return Inspection(facts)
        preview, breach = preview_write(target, statements)
        promise = undoability_of(target, statements, preview)
        return Inspection(replace(facts, width=width_of(preview)), preview, breach=breach, undoability=promise)

    def destination(self, args: Args) -> Destination:
        return self.databases.destination(args)

    def run(self, args: Args, grant: Grant) -> Any:
        target = self.databases.chosen(args)
        if _is_join(args):
            return _run_join(args, target, grant.folder, SECONDS)
        statements = target.statements(args["query"])
        read_only = not target.writable or only_reads(grant)
        with target.transaction(read_only=read_only, seconds=SECONDS) as session:
            if read_only:
                results = [session.execute(statement) for statement in statements]
            else:
                results = BoundWrite(target, session, grant).run(statements)
        counts = [result["rows_affected"] for result in results if "rows_affected" in result]
        return results[-1] | ({"rows_affected": sum(counts)} if counts else {})


def _is_join(args: Args) -> bool:
    return bool(args.get("files") or args.get("join_query"))


def _inspect_join(args: Args, facts: Facts, folder: Folder) -> Inspection:
    """Adds the files and the join's query to `facts`, which are those of the database's query."""
    if not (args.get("files") and args.get("join_query")):
        raise ToolError("A join needs both files and join_query.")
    if facts.kinds & CHANGES:
        raise ToolError("Only a query that reads can be joined with files.")
    # After SELECT *, it is the join that names a secret column.
    joining = analyse_sql(one_query(Scratch({}), args["join_query"]), Scratch.dialect)
    exposure = Facts.of(Kind.SECRET) if Kind.SECRET in joining.kinds else Facts()
    files = inspect_reading(folder, file_names(args))
    return replace(files, facts=facts | exposure | (files.facts or Facts()))


def _run_join(args: Args, target: Database, folder: Folder, seconds: float) -> dict[str, Any]:
    tables = open_files(args, folder).tables
    if RESULT in tables:
        raise ToolError(f"A file's table is named {RESULT}, as the query's is. Give the file another name.")
    query, as_text = one_query(target, args["query"]), Hints(text_columns=tuple(args.get("text_columns", ())))
    with target.transaction(read_only=True, seconds=seconds) as session, session.stream(query) as (names, records):
        rows = _fetch_all(records)
    if not names:
        raise ToolError("The query returns no table.")
    tables = {RESULT: _result_table(names, rows, as_text), **tables}
    scratch = Scratch({name: replace(one, columns=list(map(_as_days, one.columns))) for name, one in tables.items()})
    with scratch.transaction(read_only=True, seconds=JOIN_SECONDS) as session:
        return session.execute(one_query(scratch, args["join_query"])) | {"notes": notes(scratch)}


def _fetch_all(records: Iterable[Sequence[Any]]) -> list[list[Cell]]:
    """Fetches every row, or raises. Joined with only some, rows of the files would seem to have no match."""
    rows: list[list[Cell]] = []
    characters = 0
    try:
        for record in records:
            rows.append(row := list(map(_cell, record)))
            check_cells(len(rows) * len(row), len(row))
            check_characters(characters := characters + sum(len(cell) for cell in row if isinstance(cell, str)))
    except SpreadsheetError:
        raise ToolError("The query's result is too large to join. Select fewer rows or columns, or sum them.") from None
    return rows


def _cell(value: Any) -> Cell:
    match value := plain(value):
        case None:
            return ""
        case int() if abs(value) < 10**15:  # longer ones are ids, which a sheet's table has as text
            return int(value)
        case float():
            return value
    return str(value).strip()  # as a sheet's cells are


def _result_table(names: Sequence[str], rows: list[list[Cell]], hints: Hints) -> Table:
    """Types the query's rows as a sheet's are, so that an id or a date is the same on both sides of the join."""
    lines = list(range(1, len(rows) + 1))
    taken: set[str] = set()
    cells = [Cells(free_name(name, taken), [row[place] for row in rows], lines, []) for place, name in enumerate(names)]
    columns = list(map(_with_advice, typed_columns(cells, hints)))
    return Table("", columns, lines, [note for column in columns for note in column.notes])


def _with_advice(column: Column) -> Column:
    """Corrects the advice on an ambiguous column, since the reading options apply to files and not to databases."""
    if not any(option in column.doubt for option in SETTLE.values()):
        return column
    doubt = f"{column.doubt.rpartition(' Set ')[0]} Convert it in query, with the database's own functions."
    return replace(column, doubt=doubt, notes=[doubt])


def _as_days(column: Column) -> Column:
    """Drops the time from dates that are all at midnight, so that they match plain days on the other side."""
    if column.type != "date" or not all(text.endswith(MIDNIGHT) for text in column.texts):
        return column
    return replace(column, values=[value and str(value).removesuffix(MIDNIGHT) for value in column.values])
