"""How `sql` joins a query's result with spreadsheets.

The database sees only `query`, so rules, scopes and the destination hold as for any other call of `sql`. The second
query runs on a copy in memory.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from approvals.analysis import Facts, Kind
from approvals.analysis.sql import analyse_sql
from taskagent.spreadsheets import Hints, SpreadsheetError, Table
from taskagent.spreadsheets.columns import SETTLE, Cells, free_name, typed_columns
from taskagent.spreadsheets.limits import check_cells, check_characters
from taskagent.spreadsheets.sheet import Cell, Column
from taskagent.tools.builtin.file_tables import HINTS, file_names, files_field, notes, one_query, open_files
from taskagent.tools.builtin.saving import reading
from taskagent.tools.builtin.schema import field
from taskagent.tools.connections.database import Database, plain
from taskagent.tools.connections.scratch import Scratch
from taskagent.tools.errors import ToolError
from taskagent.tools.folder import Folder
from taskagent.tools.tool import Args, Inspection

RESULT = "result"
MIDNIGHT = " 00:00:00"
JOIN_SECONDS = 30.0
DESCRIPTION = (
    "To compare a database with spreadsheets, add files and join_query: a SQLite SELECT on the files' tables, as for "
    f"query_table, and on the table `{RESULT}`, which holds every row of query. "
    "Round a product or a difference before comparing it."
)
FIELDS = {
    "files": files_field(),
    "join_query": field("string", "Join", f"A SELECT on `{RESULT}` and the files' tables.", format="textarea"),
    **HINTS,
}


def is_join(args: Args) -> bool:
    return bool(args.get("files") or args.get("join_query"))


def inspect_join(args: Args, facts: Facts, folder: Folder) -> Inspection:
    """`facts` are those of the database's query."""
    if not (args.get("files") and args.get("join_query")):
        raise ToolError("A join needs both files and join_query.")
    if facts.kinds & {Kind.WRITE, Kind.DELETE}:
        raise ToolError("Only a query that reads can be joined with files.")
    # After SELECT *, it is the join that names a secret column.
    joining = analyse_sql(one_query(Scratch({}), args["join_query"]), Scratch.dialect)
    exposure = Facts.of(Kind.SECRET) if Kind.SECRET in joining.kinds else Facts()
    files = reading(folder, file_names(args))
    return replace(files, facts=facts | exposure | (files.facts or Facts()))


def run_join(args: Args, target: Database, folder: Folder, seconds: float) -> dict[str, Any]:
    tables = open_files(args, folder).tables
    if RESULT in tables:
        raise ToolError(f"A file's table is named {RESULT}, as the query's is. Give the file another name.")
    query, as_text = one_query(target, args["query"]), Hints(text_columns=tuple(args.get("text_columns", ())))
    with target.transaction(read_only=True, seconds=seconds) as session, session.stream(query) as (names, records):
        rows = _fetched(records)
    if not names:
        raise ToolError("The query returns no table.")
    tables = {RESULT: _table(names, rows, as_text), **tables}
    scratch = Scratch({name: replace(one, columns=list(map(_as_days, one.columns))) for name, one in tables.items()})
    with scratch.transaction(read_only=True, seconds=JOIN_SECONDS) as session:
        return session.execute(one_query(scratch, args["join_query"])) | {"notes": notes(scratch)}


def _fetched(records: Iterable[Sequence[Any]]) -> list[list[Cell]]:
    """All of them, or an error: against a part, rows of the files would seem to have no match."""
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


def _table(names: Sequence[str], rows: list[list[Cell]], hints: Hints) -> Table:
    """Typed as a sheet is, so that an id or a date is the same on both sides."""
    lines = list(range(1, len(rows) + 1))
    taken: set[str] = set()
    cells = [Cells(free_name(name, taken), [row[place] for row in rows], lines, []) for place, name in enumerate(names)]
    columns = list(map(_with_way_out, typed_columns(cells, hints)))
    return Table("", columns, lines, [note for column in columns for note in column.notes])


def _with_way_out(column: Column) -> Column:
    """The reading options say how the files are written, which need not be how the database is."""
    if not any(option in column.doubt for option in SETTLE.values()):
        return column
    doubt = f"{column.doubt.rpartition(' Set ')[0]} Convert it in query, with the database's own functions."
    return replace(column, doubt=doubt, notes=[doubt])


def _as_days(column: Column) -> Column:
    """Databases often keep a day as its midnight, which would match no day on the other side."""
    if column.type != "date" or not all(text.endswith(MIDNIGHT) for text in column.texts):
        return column
    return replace(column, values=[value and str(value).removesuffix(MIDNIGHT) for value in column.values])
