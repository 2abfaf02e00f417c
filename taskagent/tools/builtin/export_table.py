import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from typing import Any

from approvals.analysis import Kind
from approvals.analysis.sql import analyse_sql
from approvals.masking import redacted
from approvals.proposal import Destination
from taskagent.spreadsheets import SpreadsheetError, write_csv, write_xlsx
from taskagent.tools.builtin.databases import Databases
from taskagent.tools.builtin.file_tables import HINTS, file_names, files_field, notes, one_query, open_files
from taskagent.tools.builtin.reads import READS
from taskagent.tools.builtin.saving import SAVES, making, reading, save
from taskagent.tools.builtin.schema import arguments, field, path
from taskagent.tools.connections.database import Records
from taskagent.tools.errors import ToolError
from taskagent.tools.folder import Folder, clean_name
from taskagent.tools.models import Connection
from taskagent.tools.scrub import MASK, scrubber
from taskagent.tools.tool import Args, Grant, Inspection, Repertoire, Tool

SECONDS = 120.0
LOSES_DIGITS = re.compile(r"0[0-9]+|[0-9]{16,}")
DIGITS_NOTE = "The file keeps leading zeros and long ids, but Excel drops them on opening a CSV. XLSX is safer."
BATCH = 500  # rows that are scanned together
MASK_NOTE = "Cells changed: {:,}. Text in them was a credential, and reads {} in the file. Say so."


class ExportTable(Tool):
    name = "export_table"
    repertoire = Repertoire(SAVES, {*READS, Kind.UNKNOWN}, has_flags=True)
    description = (
        "Saves a table as .xlsx or .csv. Give rows, or a query with either files (as for query_table) or a "
        "connection. A query's whole result is saved, so prefer it to copying rows."
    )

    def __init__(self, connections: Sequence[Connection]) -> None:
        self.databases = Databases(connections)
        connection = field("string", "Database", "The connection to query.", enum=self.databases.names)
        self.schema = arguments(
            "path",
            path=path(),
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
        return making(folder, name, self._source(args, folder))

    def destination(self, args: Args) -> Destination | None:
        return self.databases.destination(args) if args["query"] and not args["files"] else None

    def run(self, args: Args, grant: Grant) -> Any:
        name, tally = clean_name(args["path"]), Tally(is_unseen=not args.get("rows"))
        is_csv = name.lower().endswith(".csv")
        try:
            with self._records(args, grant.folder) as ((columns, records), remarks):
                if not columns:
                    raise ToolError("The query returns no table.")
                rows = tally.watch(columns, records)
                content = write_csv(columns, rows, args["delimiter"]) if is_csv else write_xlsx(columns, rows)
        except SpreadsheetError as error:
            raise ToolError(f"{name} was not saved. {error}") from None
        remarks += [DIGITS_NOTE] if is_csv and tally.identifiers else []
        remarks += [MASK_NOTE.format(tally.masked, MASK)] if tally.masked else []
        return save(grant, name, content) | {"columns": columns, "row_count": tally.rows, "notes": remarks}

    def _source(self, args: Args, folder: Folder) -> Inspection:
        if not args["query"]:
            _given(args)
            return Inspection()
        if args.get("rows") or args.get("columns") or (args["files"] and args.get("connection")):
            raise ToolError("Give one source: rows, a query with files, or a query with a connection.")
        if args["files"]:
            return reading(folder, file_names(args))
        if not self.databases.names:
            raise ToolError("Name the files to query. No database is connected.")
        target = self.databases.chosen(args)
        facts = analyse_sql(one_query(target, args["query"]), target.dialect)
        if facts.kinds & {Kind.WRITE, Kind.DELETE}:
            raise ToolError("Only a query that reads can be exported.")
        return Inspection(facts)

    @contextmanager
    def _records(self, args: Args, folder: Folder) -> Iterator[tuple[Records, list[str]]]:
        if not args["query"]:
            yield _given(args), []
            return
        scratch = open_files(args, folder) if args["files"] else None
        target = scratch or self.databases.chosen(args)
        query = one_query(target, args["query"])
        with target.transaction(read_only=True, seconds=SECONDS) as session, session.stream(query) as records:
            yield records, notes(scratch) if scratch else []


@dataclass
class Tally:
    is_unseen: bool  # rows that are given in the call have passed the gate as they are
    rows: int = 0
    masked: int = 0
    identifiers: bool = False

    def watch(self, columns: Sequence[str], records: Iterable[Sequence[Any]]) -> Iterator[Sequence[Any]]:
        """Rows from a query never pass the loop, which takes the credentials out of other results."""
        scrub, rest = scrubber(), iter(records)
        while batch := list(islice(rest, BATCH)):
            named = [[{name: value} for name, value in zip(columns, scrub(record), strict=True)] for record in batch]
            for record, cells in zip(batch, redacted(named, MASK) if self.is_unseen else named, strict=True):
                self.rows += 1
                self.identifiers |= any(
                    isinstance(value, str | int) and LOSES_DIGITS.fullmatch(str(value)) for value in record
                )
                cleaned = [value for cell in cells for value in cell.values()]
                self.masked += sum(new != old and MASK in str(new) for old, new in zip(record, cleaned, strict=True))
                yield cleaned


def _given(args: Args) -> Records:
    rows = args.get("rows", [])
    keys = list(dict.fromkeys(key for row in rows for key in row))
    columns = args.get("columns") or keys
    if not columns or args["files"] or args.get("connection"):
        raise ToolError("Give rows, or a query with its files or connection. An empty table needs columns.")
    if rows and (unknown := [column for column in columns if column not in keys]):
        raise ToolError(f"No row has {unknown[0]!r}. The rows have {', '.join(keys)}.")
    return columns, ([row.get(column) for column in columns] for row in rows)
