"""The SQLite driver."""

import re
import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from secrets import token_hex
from typing import Any, NamedTuple

from django.conf import settings

from approvals.analysis.sql import split_statements
from taskagent.tools.connections.database import (
    OWN_TABLES,
    Database,
    Detail,
    Field,
    ForeignKey,
    Records,
    Session,
    table,
)
from taskagent.tools.connections.sqlite_definition import details_in
from taskagent.tools.errors import ToolError, TransientError
from taskagent.tools.folder import MAX_FILE_BYTES, SHARED
from taskagent.tools.interruption import is_interrupted, raise_if_interrupted

LOCK_SECONDS = 5
# Other pragmas can move temporary files, or change settings for the whole process, ours included.
PRAGMAS = {
    *("table_info", "table_xinfo", "table_list", "index_list", "index_info", "index_xinfo", "foreign_key_list"),
    *("foreign_key_check", "integrity_check", "quick_check", "user_version", "data_version", "page_count"),
}
MAX_COUNTED = 100_000
FIELDS = """
    SELECT c.name, c.type, NOT c."notnull" AND NOT c.pk, c.pk > 0, (
        SELECT link."table" || '.' || coalesce(
            link."to", (SELECT name FROM pragma_table_info(link."table") WHERE pk = link.seq + 1)
        )
        FROM pragma_foreign_key_list(:table) link WHERE link."from" = c.name
    )
    FROM pragma_table_xinfo(:table) c WHERE c.hidden != 1
"""
# A foreign key may spell its parent's names in another case, or leave its columns out.
FOREIGN_KEYS = """
    SELECT child.name, link.id, coalesce(parent.name, link."table"), link.on_delete, link.on_update, link."from", (
        SELECT name FROM pragma_table_xinfo(link."table")
        WHERE CASE WHEN link."to" IS NULL THEN pk = link.seq + 1 ELSE name = link."to" COLLATE NOCASE END
    )
    FROM sqlite_master child, pragma_foreign_key_list(child.name) link
        LEFT JOIN sqlite_master parent ON parent.type = 'table' AND parent.name = link."table" COLLATE NOCASE
    WHERE child.type = 'table' AND {side} = ? COLLATE NOCASE ORDER BY child.name, link.id, link.seq
"""
DETAILS = """
    SELECT name, 'default', dflt_value FROM pragma_table_xinfo(:table)
    UNION ALL
    SELECT NULL, 'unique', (
        SELECT group_concat(coalesce(name, '(an expression)'), ', ') FROM pragma_index_info(i.name)
    ) || CASE WHEN i.partial THEN ' (in some rows)' ELSE '' END
    FROM pragma_index_list(:table) i WHERE i."unique" AND i.origin != 'pk'
"""


class Action(NamedTuple):
    """Something that a statement does, as SQLite tells its authorizer."""

    code: int  # such as sqlite3.SQLITE_INSERT
    subject: str | None
    schema: str | None
    source: str | None  # the trigger or view that does it


class SQLite(Database):
    label = "SQLite"
    dialect = "sqlite"
    outside_statements = frozenset({"attach", "detach", "vacuum"})
    outside_functions = frozenset({"load_extension", "fts3_tokenizer"})

    def split(self, query: str) -> list[str]:
        """Splits a query where SQLite itself would, which keeps the body of a trigger together."""
        texts, start = [], 0
        for semicolon in re.finditer(";", query):
            if sqlite3.complete_statement(text := query[start : semicolon.end()]):
                texts.append(text)
                start = semicolon.end()
        return [text for text in [*texts, query[start:]] if split_statements(text, self.dialect)]

    @contextmanager
    def transaction(self, *, read_only: bool, seconds: float) -> Iterator[Session]:
        uri = f"{self._path().as_uri()}?mode={'ro' if read_only else 'rw'}"
        try:
            with closing(sqlite3.connect(uri, min(seconds, LOCK_SECONDS), isolation_level=None, uri=True)) as link:
                confine(link, read_only, time.monotonic() + seconds)
                link.execute("BEGIN" if read_only else "BEGIN IMMEDIATE")
                session = SQLiteSession(link)
                if set(OWN_TABLES) <= set(session.tables()):
                    raise self.refuse_own()
                yield session
                raise_if_interrupted()
                link.commit()
        except sqlite3.Error as error:
            raise self._explain(error, seconds) from None

    def _path(self) -> Path:
        if not (given := self.connection.options.get("path")):
            raise ToolError(f"{self.name} needs the path of a SQLite file.")
        named = Path(settings.WORKSPACE, Path(given.removeprefix(SHARED)).expanduser())
        path = named.resolve()
        if not path.is_relative_to(settings.WORKSPACE.resolve()):
            if path.is_relative_to(settings.HOME.resolve()):
                raise self.refuse_own()
            if named.is_relative_to(settings.WORKSPACE):
                raise ToolError(f"The file of {self.name} leads out of the workspace. Give its full path.")
        if not path.is_file():
            raise ToolError(f"{self.name} cannot be opened: there is no file at {given}.")
        return path

    def _explain(self, error: sqlite3.Error, seconds: float) -> ToolError:
        match getattr(error, "sqlite_errorcode", 0) & 0xFF:
            case sqlite3.SQLITE_INTERRUPT:
                raise_if_interrupted()
                return self.timed_out(seconds)
            case sqlite3.SQLITE_BUSY | sqlite3.SQLITE_LOCKED:
                raise_if_interrupted()
                return TransientError(f"{self.name} is locked by another program.")
            case sqlite3.SQLITE_AUTH:
                return ToolError("That is not allowed, as it can reach outside the database.")
        return ToolError(f"{self.name}: {error}")


@dataclass
class SQLiteSession(Session):
    link: sqlite3.Connection

    def execute(self, statement: str) -> dict[str, Any]:
        before = self.link.total_changes
        with closing(self.link.execute(statement)) as cursor:
            result = table([column[0] for column in cursor.description], cursor) if cursor.description else {}
        if self.link.total_changes == before:
            return result or {"rows_affected": 0}
        # The cursor's own count misses a statement that starts with WITH.
        return result | {"rows_affected": self.link.execute("SELECT changes()").fetchone()[0]}

    @contextmanager
    def stream(self, query: str) -> Iterator[Records]:
        with closing(self.link.execute(query)) as cursor:
            yield [column[0] for column in cursor.description or []], cursor

    def fields(self) -> list[Field]:
        fields: list[Field] = []
        for name in sorted(self.tables()):
            try:
                columns = self.link.execute(FIELDS, {"table": name}).fetchall()
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode != sqlite3.SQLITE_ERROR:
                    raise
                continue  # A view of a dropped table, or a table that needs an extension.
            rows = self._estimate(name)
            fields += [Field(name, rows, *column) for column in columns]
        return fields

    def details(self, tables: Sequence[str]) -> list[Detail]:
        details: list[Detail] = []
        for name in tables:
            query = "SELECT sql, type = 'view' FROM sqlite_master WHERE name = ? AND type IN ('table', 'view')"
            definition, is_view = self.link.execute(query, [name]).fetchone()
            listed = [Detail(name, *row) for row in self.link.execute(DETAILS, {"table": name})]
            columns = {one.column for one in listed if one.column}
            details += [*details_in(name, definition, columns, is_view=is_view), *listed]
            details += [Detail(name, None, "triggers", trigger) for trigger in self.triggers(name, "")]
        return details

    def _estimate(self, name: str) -> int | None:
        """Estimates a table's rows. Small tables are counted, and large ones go by their range of row ids."""
        if not self.link.execute("SELECT 1 FROM sqlite_master WHERE type = 'table' AND name = ?", [name]).fetchone():
            return None
        count: int = self.link.execute(
            f"SELECT count(*) FROM (SELECT 1 FROM {quoted(name)} LIMIT {MAX_COUNTED})"
        ).fetchone()[0]
        if count < MAX_COUNTED:
            return count
        with suppress(sqlite3.OperationalError):  # WITHOUT ROWID
            ends = f"SELECT (SELECT max(rowid) FROM {quoted(name)}) - (SELECT min(rowid) FROM {quoted(name)}) + 1"
            return int(self.link.execute(ends).fetchone()[0])
        return None

    def tables(self) -> list[str]:
        query = "SELECT name FROM sqlite_master WHERE type IN ('table', 'view') AND name NOT GLOB 'sqlite_*'"
        return [name for (name,) in self.link.execute(query)]

    def reports_rows(self, table: str) -> bool:
        """A view is changed by its triggers, whose rows SQLite leaves out of its count."""
        query = "SELECT 1 FROM sqlite_master WHERE type = 'view' AND name = ? COLLATE NOCASE"
        return not self.link.execute(query, [table]).fetchone()

    def triggers(self, table: str, schema: str) -> list[str]:
        query = "SELECT name FROM sqlite_master WHERE type = 'trigger' AND tbl_name = ? COLLATE NOCASE"
        return [name for (name,) in self.link.execute(query, [table])]

    def parents(self, table: str, schema: str) -> list[ForeignKey]:
        return self._foreign_keys("child.name", table)

    def children(self, table: str, schema: str) -> list[ForeignKey]:
        return self._foreign_keys('link."table"', table)

    def defer_foreign_keys(self) -> None:
        """Checks them only when the transaction commits."""
        self._set_pragma("defer_foreign_keys = ON")

    @contextmanager
    def recursive_triggers(self) -> Iterator[None]:
        self._set_pragma("recursive_triggers = ON")
        try:
            yield
        finally:
            self._set_pragma("recursive_triggers = OFF")

    def actions(self, statement: str) -> list[Action]:
        """All that the statement may do, with its cascades and triggers. It is compiled, and does not run."""
        found: list[Action] = []

        def note(code: int, subject: str | None, _detail: str | None, schema: str | None, source: str | None) -> int:
            found.append(Action(code, subject, schema, source))
            return _authorise(code, subject)

        self.link.set_authorizer(note)
        try:
            # A text that is in the driver's cache would not be compiled again.
            self.link.execute(f"EXPLAIN /* {token_hex(8)} */ {statement}").close()
        finally:
            self.link.set_authorizer(_authorise)
        return found

    def _set_pragma(self, setting: str) -> None:
        self.link.set_authorizer(None)
        try:
            self.link.execute(f"PRAGMA {setting}")
        finally:
            self.link.set_authorizer(_authorise)

    def _foreign_keys(self, side: str, table: str) -> list[ForeignKey]:
        keys, rows = [], self.link.execute(FOREIGN_KEYS.format(side=side), [table]).fetchall()
        for (child, _, parent, on_delete, on_update), pairs in groupby(rows, lambda row: row[:5]):
            own, other = zip(*((row[5], row[6] or "") for row in pairs), strict=True)
            keys.append(ForeignKey(("", child), own, ("", parent), other, on_delete, on_update, child))
        return keys


def is_refusal(error: sqlite3.Error) -> bool:
    """Whether SQLite finds fault with a statement or its values, and not with the file, a lock or the time."""
    code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_ERROR) & 0xFF
    return code in (sqlite3.SQLITE_ERROR, sqlite3.SQLITE_CONSTRAINT, sqlite3.SQLITE_TOOBIG)


def quoted(name: str) -> str:
    """Quotes a name in backticks, since SQLite takes an unknown name in double quotes for a string."""
    return f"`{name.replace('`', '``')}`"


def confine(link: sqlite3.Connection, read_only: bool, deadline: float) -> None:
    """Bounds a connection's time and value sizes, and keeps it from reaching other files."""
    link.text_factory = lambda raw: raw.decode(errors="replace")
    link.execute("PRAGMA foreign_keys = ON")
    link.execute(f"PRAGMA query_only = {read_only}")
    link.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0)
    link.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, MAX_FILE_BYTES)
    link.set_authorizer(_authorise)
    link.set_progress_handler(lambda: time.monotonic() > deadline or is_interrupted(), 10_000)


def _authorise(action: int, subject: str | None, *_: str | None) -> int:
    outside = action == sqlite3.SQLITE_ATTACH or (
        action == sqlite3.SQLITE_PRAGMA and str(subject).lower() not in PRAGMAS
    )
    return sqlite3.SQLITE_DENY if outside else sqlite3.SQLITE_OK
