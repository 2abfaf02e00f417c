"""A SQLite database in memory, which holds spreadsheets for the length of one query."""

import sqlite3
import time
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager

from approvals.analysis.sql.tokens import split_statements
from taskagent.spreadsheets import Table
from taskagent.tools.connections.database import Session
from taskagent.tools.connections.sqlite import SQLite, SQLiteSession, confine, quoted
from taskagent.tools.errors import ToolError
from taskagent.tools.models import Connection

TYPES = {"text": "TEXT", "date": "TEXT", "integer": "INTEGER", "number": "REAL"}
READING = {sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_FUNCTION, sqlite3.SQLITE_RECURSIVE}


class Scratch(SQLite):
    def __init__(self, tables: Mapping[str, Table]) -> None:
        super().__init__(Connection(name="files"))
        self.tables = tables
        self.refusal = ""
        self.unsettled = {
            (name, column.name): column.notes[0]
            for name, table in tables.items()
            for column in table.columns
            if column.unsettled
        }

    def statements(self, query: str) -> list[str]:
        parsed = (split_statements(text, self.dialect)[0] for text in super().statements(query))
        return ["".join(map(_as_meant, statement.pieces)) for statement in parsed]

    @contextmanager
    def transaction(self, *, read_only: bool, seconds: float) -> Iterator[Session]:
        try:
            with closing(sqlite3.connect(":memory:")) as link:
                for name, table in self.tables.items():
                    _load(link, name, table)
                link.commit()
                link.execute("SELECT * FROM json_each('[]')")  # Its first use counts as a change of schema.
                confine(link, True, time.monotonic() + seconds)
                link.set_authorizer(self._authorise)
                yield SQLiteSession(link)
        except sqlite3.Error as error:
            if str(error).startswith("no such"):
                raise ToolError(
                    f"{str(error).replace('no', 'There is no', 1)}. The tables are {self._outline()}."
                ) from None
            raise ToolError(self.refusal) if self.refusal else self._explain(error, seconds) from None

    def _authorise(self, action: int, table: str | None, column: str | None, *_: str | None) -> int:
        """SQLite would sum the text 1,234 as 1, so a column that was left open cannot be read."""
        if action not in READING:
            self.refusal = "Files can only be queried with SELECT. Save a changed table with export_table."
        elif action == sqlite3.SQLITE_READ and (note := self.unsettled.get((table or "", column or ""))):
            self.refusal = f"{note} If these are not numbers, list the column in text_columns."
        return sqlite3.SQLITE_DENY if self.refusal else sqlite3.SQLITE_OK

    def _outline(self) -> str:
        return "; ".join(f"{name} ({', '.join(c.name for c in t.columns)})" for name, t in self.tables.items())[:2000]


def _load(link: sqlite3.Connection, name: str, table: Table) -> None:
    columns = ", ".join(f"{quoted(column.name)} {TYPES[column.type]}" for column in table.columns)
    link.execute(f"CREATE TABLE {quoted(name)} ({columns})")
    rows = zip(*(column.values for column in table.columns), strict=True)
    link.executemany(f"INSERT INTO {quoted(name)} VALUES ({', '.join('?' * len(table.columns))})", rows)


def _as_meant(piece: str) -> str:
    """SQLite would make 0 of 1 / 4, and of the sum of a misspelt column in double quotes, which it reads as text."""
    token = piece.lstrip(" ")
    if piece in ("/", " /"):
        return f" * 1.0{piece}"
    if len(token) > 1 and token[0] == token[-1] == '"':
        return " " + quoted(token[1:-1].replace('""', '"'))
    return piece
