from typing import Any

from approvals.analysis import Kind
from taskagent.spreadsheets.sheet import Table, Value
from taskagent.tools.builtin.file_tables import HINTS, file_names, files_field, notes, one_query, open_files
from taskagent.tools.builtin.reads import READS
from taskagent.tools.builtin.saving import reading
from taskagent.tools.builtin.schema import arguments, field
from taskagent.tools.connections.database import MAX_ROWS
from taskagent.tools.folder import Folder
from taskagent.tools.tool import Args, Grant, Inspection, Repertoire, Tool

SECONDS = 30.0
EXAMPLES = 3
EXAMPLE_CHARACTERS = 100


class QueryTable(Tool):
    name = "query_table"
    repertoire = Repertoire({Kind.READ}, READS)
    description = (
        f"Runs a SQLite SELECT on spreadsheets, for up to {MAX_ROWS:,} rows. Call it first with no query to see the "
        "tables and columns. Read the notes: they say what was left out or is ambiguous. Ask a person, never guess. "
        "Dates compare as '2031-03-04'. Division is real: 1 / 4 is 0.25, so CAST where you want a whole number."
    )
    schema = arguments(
        "files",
        files=files_field(minItems=1),
        query=field("string", "Query", "sales.csv is the table sales.", format="textarea", default=""),
        **HINTS,
    )

    def inspect(self, args: Args, folder: Folder) -> Inspection:
        return reading(folder, file_names(args))

    def run(self, args: Args, grant: Grant) -> Any:
        scratch = open_files(args, grant.folder)
        if not args["query"].strip():
            return {"tables": [_describe(*each) for each in scratch.tables.items()], "notes": notes(scratch)}
        query = one_query(scratch, args["query"])
        with scratch.transaction(read_only=True, seconds=SECONDS) as session:
            return session.execute(query) | {"notes": notes(scratch)}


def _describe(name: str, table: Table) -> dict[str, Any]:
    columns = [
        {"name": column.name, "type": column.type, "examples": [_brief(value) for value in column.values[:EXAMPLES]]}
        for column in table.columns
    ]
    return {"name": name, "sheet": table.sheet, "row_count": len(table.lines), "columns": columns}


def _brief(value: Value) -> Value:
    return value[:EXAMPLE_CHARACTERS] if isinstance(value, str) else value
