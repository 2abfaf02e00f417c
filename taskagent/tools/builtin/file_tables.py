"""A task's spreadsheets as named tables, and the arguments that say how to read them."""

import re
from dataclasses import fields, replace
from hashlib import sha256
from itertools import groupby
from pathlib import PurePosixPath
from threading import Condition
from typing import Any

from cachetools import TTLCache, cached

from approvals.analysis.limits import MAX_CHARACTERS, TooLargeError
from taskagent.plain_text import ENCODINGS
from taskagent.spreadsheets import Hints, SpreadsheetError, Table, read_tables
from taskagent.spreadsheets.limits import check_cells
from taskagent.tools.builtin.schema import Schema, field
from taskagent.tools.connections.database import Database
from taskagent.tools.connections.scratch import Scratch
from taskagent.tools.errors import ToolError
from taskagent.tools.folder import Folder, clean_name
from taskagent.tools.tool import Args

MAX_FILES = 10
KEPT_BYTES = 200 * 2**20  # of parsed tables, in each process
KEPT_SECONDS = 3_600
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


def files_field(**keywords: Any) -> Schema:
    return field(
        "array", "Files", "CSV, TSV, XLSX, XLS or ODS files.", items={"type": "string"}, maxItems=MAX_FILES, **keywords
    )


def file_names(args: Args) -> list[str]:
    return list(dict.fromkeys(map(clean_name, args["files"])))


def open_files(args: Args, folder: Folder) -> Scratch:
    given = {hint.name: args[hint.name] for hint in fields(Hints) if hint.name in args}
    hints = replace(Hints(**given), text_columns=tuple(args.get("text_columns", ())))
    tables: dict[str, Table] = {}
    for name in file_names(args):
        try:
            _add(name, _read(folder.read(name), hints), tables)
            check_cells(sum(len(table.lines) * len(table.columns) for table in tables.values()), 0)
        except SpreadsheetError as error:
            raise ToolError(f"{name} cannot be read. {error}") from None
    return Scratch(tables)


def notes(scratch: Scratch) -> list[str]:
    return [f"{name}: {note}" for name, table in scratch.tables.items() for note in table.notes]


def one_query(database: Database, query: str) -> str:
    try:
        if len(query) > MAX_CHARACTERS:
            raise TooLargeError
        first, *others = database.statements(query)
    except TooLargeError:
        raise ToolError("The query is too long.") from None
    if others:
        raise ToolError("A call returns one result, so send each query in a call of its own.")
    return first


def _weight(tables: list[Table]) -> int:
    """Roughly the bytes that they take."""
    values = (column.values for table in tables for column in table.columns)
    return 1_000 + sum(40 * len(each) + sum(len(v) for v in each if isinstance(v, str)) for each in values)


@cached(
    TTLCache(KEPT_BYTES, KEPT_SECONDS, getsizeof=_weight),
    key=lambda content, hints: (sha256(content).digest(), hints),
    condition=Condition(),
)
def _read(content: bytes, hints: Hints) -> list[Table]:
    """A task asks one file many questions, and parsing it takes far longer than answering them."""
    return read_tables(content, hints)


def _add(file: str, found: list[Table], tables: dict[str, Table]) -> None:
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
    """One that SQL takes without quotes, unless it is a keyword."""
    name = "_".join(re.findall(r"[^\W_]+", f"{PurePosixPath(file).stem} {sheet}".lower())) or "data"
    name = f"t_{name}" if name[0].isdigit() or name.startswith("sqlite") else name
    return next(each for each in (name, *(f"{name}_{n}" for n in range(2, len(taken) + 2))) if each not in taken)
