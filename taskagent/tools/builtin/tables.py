"""The `query_table` and `export_table` tools, and the reading of a task's spreadsheets as named tables."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, fields, replace
from hashlib import sha256
from itertools import groupby, islice
from pathlib import PurePosixPath
from threading import Condition
from typing import Any

from cachetools import TTLCache, cached

from approvals.analysis import Kind
from approvals.analysis.facts import MAX_CHARACTERS
from approvals.analysis.sql import analyse_sql
from approvals.masking import redacted
from approvals.proposal import Destination
from taskagent.plain_text import ENCODINGS
from taskagent.tools.builtin.databases import Databases
from taskagent.tools.builtin.files import SAVES, file_names, inspect_reading, inspect_saving, save
from taskagent.tools.config import Config
from taskagent.tools.connections.database import MAX_ROWS, Database, Records
from taskagent.tools.connections.scratch import Scratch
from taskagent.tools.errors import ToolError
from taskagent.tools.folder import Folder, clean_name
from taskagent.tools.models import Connection
from taskagent.tools.schema import Schema, arguments, field, path_field
from taskagent.tools.scrub import MASK
from taskagent.tools.spreadsheets.limits import SpreadsheetError, check_cells
from taskagent.tools.spreadsheets.reading import read_tables
from taskagent.tools.spreadsheets.sheet import Hints, Table, Value
from taskagent.tools.spreadsheets.writing import write_csv, write_xlsx
from taskagent.tools.tool import CHANGES, READS, Args, Grant, Inspection, PossibleFacts, Tool

MAX_FILES = 10
ONE_RESULT = "A call returns one result, so send each query in a call of its own."
CACHE_BYTES = 200 * 2**20  # of parsed tables, in each process
CACHE_SECONDS = 3_600
HINTS = {
    "decimal_mark": field("string", "Decimal mark", "Settles numbers like 1.234.", enum=[".", ","]),
    "date_order": field(
        "string", "Date order", "Settles dates like 01/02/2024.", enum=["day_first", "month_first", "year_first"]
    ),
    "header_line": field("integer", "Header line", "If the wrong one was found. 0 for none.", minimum=0),
    "text_columns": field("array", "Text columns", "Columns to leave as written.", items={"type": "string"}),
    "keep_totals": field("boolean", "Keep totals", "Keeps rows labelled as totals."),
    "one_table": field("boolean", "One table", "If a sheet was wrongly split into several."),
    "encoding": field("string", "Encoding", "If the wrong one was found.", enum=ENCODINGS),
}

QUERY_SECONDS = 30.0
EXAMPLES = 3
EXAMPLE_CHARACTERS = 100

EXPORT_SECONDS = 120.0
LOSES_DIGITS = re.compile(r"0[0-9]+|[0-9]{16,}")
DIGITS_NOTE = "The file keeps leading zeros and long ids, but Excel drops them on opening a CSV. XLSX is safer."
BATCH = 500  # rows that are scanned together
MASK_NOTE = "Cells changed: {:,}. Text in them was a credential, and reads {} in the file. Say so."


def files_field(**keywords: Any) -> Schema:
    return field(
        "array", "Files", "CSV, TSV, XLSX, XLS or ODS files.", items={"type": "string"}, maxItems=MAX_FILES, **keywords
    )


class QueryTable(Tool):
    name = "query_table"
    keywords = "spreadsheet sheet workbook excel csv tsv xlsx xlsm xls ods 表格"
    found_with = ("export_table",)
    possible_facts = PossibleFacts({Kind.READ}, READS)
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
        return inspect_reading(folder, file_names(args))

    def run(self, args: Args, grant: Grant) -> Any:
        scratch = open_files(args, grant.folder)
        if not args["query"].strip():
            return {"tables": [_describe(*each) for each in scratch.tables.items()], "notes": notes(scratch)}
        query = one_query(scratch, args["query"])
        with scratch.transaction(read_only=True, seconds=QUERY_SECONDS) as session:
            return session.execute(query) | {"notes": notes(scratch)}


class ExportTable(Tool):
    name = "export_table"
    keywords = "export spreadsheet workbook excel csv xlsx 导出 表格"
    found_with = ("query_table",)
    possible_facts = PossibleFacts(SAVES, {*READS, Kind.UNKNOWN}, has_flags=True)
    description = (
        "Saves a table as .xlsx or .csv. Give rows, or a query with either files (as for query_table) or a "
        "connection. A query's whole result is saved, so prefer it to copying rows."
    )

    def __init__(self, connections: Sequence[Connection]) -> None:
        self.databases = Databases(connections)
        connection = field("string", "Database", "The connection to query.", enum=self.databases.names)
        self.schema = arguments(
            "path",
            path=path_field(),
            rows=field("array", "Rows", "Objects keyed by column.", items={"type": "object"}),
            columns=field("array", "Columns", "Which keys of the rows, in order.", items={"type": "string"}),
            query=field("string", "Query", "A SELECT.", format="textarea", default=""),
            files=files_field(default=[]),
            **({"connection": connection} if connections else {}),
            delimiter=field("string", "Delimiter", "For CSV. ; brings decimal commas.", enum=[",", ";"], default=","),
            **HINTS,
        )

    def inspect(self, args: Args, folder: Folder) -> Inspection:
        name = clean_name(args["path"])
        if not name.lower().endswith((".csv", ".xlsx")):
            raise ToolError(f"{name} must end in .xlsx or .csv.")
        return inspect_saving(folder, name, self._source(args, folder))

    def destination(self, args: Args) -> Destination | None:
        return self.databases.destination(args) if args["query"] and not args["files"] else None

    def run(self, args: Args, grant: Grant) -> Any:
        name, tally = clean_name(args["path"]), _ExportScrubber(is_from_query=not args.get("rows"))
        is_csv = name.lower().endswith(".csv")
        try:
            with self._records(args, grant.folder) as ((columns, records), remarks):
                if not columns:
                    raise ToolError("The query returns no table.")
                rows = tally.scrubbed(columns, records)
                content = write_csv(columns, rows, args["delimiter"]) if is_csv else write_xlsx(columns, rows)
        except SpreadsheetError as error:
            raise ToolError(f"{name} was not saved. {error}") from None
        remarks += [DIGITS_NOTE] if is_csv and tally.identifiers else []
        remarks += [MASK_NOTE.format(tally.masked, MASK)] if tally.masked else []
        return save(grant, name, content) | {"columns": columns, "row_count": tally.rows, "notes": remarks}

    def _source(self, args: Args, folder: Folder) -> Inspection:
        if not args["query"]:
            _given_rows(args)
            return Inspection()
        if args.get("rows") or args.get("columns") or (args["files"] and args.get("connection")):
            raise ToolError("Give one source: rows, a query with files, or a query with a connection.")
        if args["files"]:
            return inspect_reading(folder, file_names(args))
        if not self.databases.names:
            raise ToolError("Name the files to query. No database is connected.")
        target = self.databases.chosen(args)
        facts = analyse_sql(one_query(target, args["query"]), target.dialect)
        if facts.kinds & CHANGES:
            raise ToolError("Only a query that reads can be exported.")
        return Inspection(facts)

    @contextmanager
    def _records(self, args: Args, folder: Folder) -> Iterator[tuple[Records, list[str]]]:
        if not args["query"]:
            yield _given_rows(args), []
            return
        scratch = open_files(args, folder) if args["files"] else None
        target = scratch or self.databases.chosen(args)
        query = one_query(target, args["query"])
        with target.transaction(read_only=True, seconds=EXPORT_SECONDS) as session, session.stream(query) as records:
            yield records, notes(scratch) if scratch else []


def open_files(args: Args, folder: Folder) -> Scratch:
    """Reads the call's files into a database in memory."""
    given = {hint.name: args[hint.name] for hint in fields(Hints) if hint.name in args}
    hints = replace(Hints(**given), text_columns=tuple(args.get("text_columns", ())))
    tables: dict[str, Table] = {}
    for name in file_names(args):
        try:
            _add_tables(name, _read(folder.read(name), hints), tables)
            check_cells(sum(len(table.lines) * len(table.columns) for table in tables.values()), 0)
        except SpreadsheetError as error:
            raise ToolError(f"{name} cannot be read. {error}") from None
    return Scratch(tables)


def notes(scratch: Scratch) -> list[str]:
    return [f"{name}: {note}" for name, table in scratch.tables.items() for note in table.notes]


def one_query(database: Database, query: str) -> str:
    """The single statement in `query`. Raises ToolError if there are more, or if it is too long."""
    if len(query) > MAX_CHARACTERS:
        raise ToolError("The query is too long.")
    first, *others = database.statements(query)
    if others:
        raise ToolError(ONE_RESULT)
    return first


def _size(tables: list[Table]) -> int:
    """Roughly how many bytes the tables take in memory."""
    values = (column.values for table in tables for column in table.columns)
    return 1_000 + sum(40 * len(each) + sum(len(v) for v in each if isinstance(v, str)) for each in values)


@cached(
    TTLCache(CACHE_BYTES, CACHE_SECONDS, getsizeof=_size),
    key=lambda content, hints: (sha256(content).digest(), hints),
    condition=Condition(),
)
def _read(content: bytes, hints: Hints) -> list[Table]:
    """Parses a file and caches the result, since a task queries one file many times and parsing is slow."""
    return read_tables(content, hints)


def _add_tables(file: str, found: list[Table], tables: dict[str, Table]) -> None:
    has_sheets = len({table.sheet for table in found}) > 1
    for _, (first, *others) in groupby(found, key=lambda table: table.sheet):
        name = _table_name(file, first.sheet if has_sheets else "", tables)
        tables[name] = first
        for other in others:
            further = _table_name(name, f"table {other.number}", tables)
            tables[further] = other
            columns = ", ".join(column.name for column in other.columns)[:200]
            note = f"The sheet has another table, which is {further} ({columns}). If they are one, set one_table."
            tables[name] = replace(tables[name], notes=[*tables[name].notes, note])


def _table_name(file: str, sheet: str, taken: dict[str, Table]) -> str:
    """A free name for a table, which SQL takes without quotes unless it is a keyword."""
    name = "_".join(re.findall(r"[^\W_]+", f"{PurePosixPath(file).stem} {sheet}".lower())) or "data"
    name = f"t_{name}" if name[0].isdigit() or name.startswith("sqlite") else name
    return next(each for each in (name, *(f"{name}_{n}" for n in range(2, len(taken) + 2))) if each not in taken)


def _describe(name: str, table: Table) -> dict[str, Any]:
    columns = [
        {"name": column.name, "type": column.type, "examples": [_brief(value) for value in column.values[:EXAMPLES]]}
        for column in table.columns
    ]
    return {"name": name, "sheet": table.sheet, "row_count": len(table.lines), "columns": columns}


def _brief(value: Value) -> Value:
    return value[:EXAMPLE_CHARACTERS] if isinstance(value, str) else value


@dataclass
class _ExportScrubber:
    """Masks credentials in exported rows, and counts what it saw. The loop scrubs only results, not files."""

    is_from_query: bool  # rows that are given in the call have passed the gate as they are
    rows: int = 0
    masked: int = 0
    identifiers: bool = False

    def scrubbed(self, columns: Sequence[str], records: Iterable[Sequence[Any]]) -> Iterator[Sequence[Any]]:
        scrub, rest = Config.current().scrub, iter(records)
        while batch := list(islice(rest, BATCH)):
            named = [[{name: value} for name, value in zip(columns, scrub(record), strict=True)] for record in batch]
            for record, cells in zip(batch, redacted(named, MASK) if self.is_from_query else named, strict=True):
                self.rows += 1
                self.identifiers |= any(
                    isinstance(value, str | int) and LOSES_DIGITS.fullmatch(str(value)) for value in record
                )
                cleaned = [value for cell in cells for value in cell.values()]
                self.masked += sum(new != old and MASK in str(new) for old, new in zip(record, cleaned, strict=True))
                yield cleaned


def _given_rows(args: Args) -> Records:
    rows = args.get("rows", [])
    keys = list(dict.fromkeys(key for row in rows for key in row))
    columns = args.get("columns") or keys
    if not columns or args["files"] or args.get("connection"):
        raise ToolError("Give rows, or a query with its files or connection. An empty table needs columns.")
    if rows and (unknown := [column for column in columns if column not in keys]):
        raise ToolError(f"No row has {unknown[0]!r}. The rows have {', '.join(keys)}.")
    return columns, ([row.get(column) for column in columns] for row in rows)
