"""What a SQLite statement can write, through cascades and triggers too. SQLite tells that when it compiles one."""

import sqlite3
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

from taskagent.tools.connections.sqlite import SQLiteSession
from taskagent.tools.connections.sqlite_definition import TOKEN

WRITES = (sqlite3.SQLITE_INSERT, sqlite3.SQLITE_UPDATE, sqlite3.SQLITE_DELETE)
DROPS = (sqlite3.SQLITE_DROP_TABLE, sqlite3.SQLITE_DROP_VTABLE)
SCHEMA_WORDS = ("create", "alter", "drop", "analyze", "reindex")
ENTRIES = "SELECT type, name, sql FROM sqlite_master UNION ALL SELECT type, name, sql FROM sqlite_temp_master"


@dataclass(frozen=True)
class Reach:
    target: str | None  # what it names itself
    tables: tuple[str, ...]  # with neither views nor the tables that it drops
    changes_schema: bool
    has_triggers: bool
    replacing: frozenset[str]  # the tables of which REPLACE may delete rows


def reach_of(session: SQLiteSession, statement: str) -> Reach:
    """Raises sqlite3.Error if the statement cannot be compiled."""
    # Under this setting, the triggers of the rows that REPLACE deletes are compiled too.
    with session.recursive_triggers():
        actions = session.actions(statement)
    written = [one.subject for one in actions if one.code in WRITES and one.schema == "main"]
    changed = set(written) - {one.subject for one in actions if one.code in DROPS}
    sources = {one.source for one in actions}
    entries = session.link.execute(f"SELECT * FROM ({ENTRIES}) WHERE type != 'index'").fetchall()
    triggers = [sql for kind, name, sql in entries if kind == "trigger" and name in sources]
    tables = {name: sql for kind, name, sql in entries if kind == "table" and name in changed}
    changes_schema = next(_words(statement), "") in SCHEMA_WORDS
    if changes_schema:  # SQLite's own tables then follow the schema
        tables = {name: sql for name, sql in tables.items() if not name.startswith("sqlite_")}
    # A statement's conflict clause is passed on to those of its triggers.
    all_replace = any(map(_replaces, [statement, *triggers]))
    filled = {one.subject for one in actions if one.code in (sqlite3.SQLITE_INSERT, sqlite3.SQLITE_UPDATE)}
    replacing = {name for name, sql in tables.items() if name in filled and (all_replace or _replaces(sql))}
    return Reach(next(iter(written), None), tuple(sorted(tables)), changes_schema, bool(triggers), frozenset(replacing))


def _replaces(sql: str) -> bool:
    """Before a bracket, the word is the function of that name."""
    return "replace" in sql.lower() and any(one == "replace" and then != "(" for one, then in pairwise(_words(sql)))


def _words(sql: str) -> Iterator[str]:
    return (token[0].lower() for token in TOKEN.finditer(sql) if not token["comment"])
