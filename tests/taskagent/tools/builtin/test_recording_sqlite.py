"""What a write on SQLite promises, and what it then records."""

import sqlite3
from collections import Counter
from contextlib import closing
from dataclasses import replace

import pytest

from approvals.undoability import WHOLLY, Extent, except_for
from taskagent.tools.builtin.sql import Sql
from taskagent.tools.errors import NotRecorded, ToolError
from taskagent.tools.tool import Grant
from taskagent.tools.undo.rows import recording
from tests.taskagent.tools.builtin.user_databases import undo

ITEMS = ["CREATE TABLE t (id INTEGER PRIMARY KEY, code UNIQUE, n)", "INSERT INTO t VALUES (1, 'a', 10), (2, 'b', 20)"]
A, B = (1, "a", 10), (2, "b", 20)
AUDIT = "CREATE TABLE audit (id INTEGER PRIMARY KEY, what)"
AUDITED = [AUDIT, "CREATE TRIGGER gone AFTER DELETE ON t BEGIN INSERT INTO audit (what) VALUES (OLD.code); END"]
FIRES_AGAIN = "The trigger {} may run during an undo, and what it changes then would stay."
PARTS = [
    "CREATE TABLE parts (name PRIMARY KEY, t REFERENCES t ON DELETE CASCADE ON UPDATE CASCADE) WITHOUT ROWID",
    "INSERT INTO parts VALUES ('x', 1)",
]
VIEW = [
    "CREATE VIEW v AS SELECT * FROM t",
    "CREATE TRIGGER through INSTEAD OF DELETE ON v BEGIN UPDATE t SET n = 0 WHERE id = OLD.id; END",
]
SELF_MADE = "CREATE TRIGGER own {} ON t BEGIN UPDATE t SET n = n + 1 WHERE id = OLD.id; END"
TREE = [
    "CREATE TABLE tree (id INTEGER PRIMARY KEY, up REFERENCES tree ON UPDATE CASCADE)",
    "INSERT INTO tree VALUES (1, 1)",
]
RECORDED = {
    "truncating": ([], "DELETE FROM t", {"t": [(A, None), (B, None)]}),
    "nothing": ([], "UPDATE t SET n = n", {}),
    "returning": ([], "INSERT INTO t (code) VALUES ('c') RETURNING id", {"t": [(None, (3, "c", None))]}),
    "upsert": (
        [],
        "INSERT INTO t VALUES (5, 'a', 1) ON CONFLICT (code) DO UPDATE SET n = 0",
        {"t": [(A, (1, "a", 0))]},
    ),
    "replace": ([], "REPLACE INTO t VALUES (1, 'b', 0)", {"t": [(B, None), (A, (1, "b", 0))]}),
    "update or replace": ([], "UPDATE OR REPLACE t SET code = 'b' WHERE id = 1", {"t": [(B, None), (A, (1, "b", 10))]}),
    "replace with a trigger that must not fire": (
        AUDITED,
        "INSERT OR REPLACE INTO t VALUES (1, 'b', 0)",
        {"t": [(B, None), (A, (1, "b", 0))]},
    ),
    "a table that replaces": (
        ["CREATE TABLE r (id INTEGER PRIMARY KEY, u UNIQUE ON CONFLICT REPLACE)", "INSERT INTO r VALUES (1, 1)"],
        "INSERT INTO r VALUES (2, 1)",
        {"r": [((1, 1), None), (None, (2, 1))]},
    ),
    "several": (
        [],
        "INSERT INTO t (code) VALUES ('c'); UPDATE t SET n = last_insert_rowid() + changes() WHERE id < 3; "
        "DELETE FROM t WHERE id = 2",
        {"t": [(B, None), (None, (3, "c", None)), (A, (1, "a", 4))]},
    ),
    "cascade and trigger": (
        [*PARTS, *AUDITED],
        "WITH one AS (SELECT 1) DELETE FROM t WHERE id IN one",
        {"t": [(A, None)], "parts": [(("x", 1), None)], "audit": [(None, (1, "a"))]},
    ),
    "a new key": (
        PARTS,
        "UPDATE t SET id = 7 WHERE id = 1",
        {"t": [(A, (7, "a", 10))], "parts": [(("x", 1), ("x", 7))]},
    ),
    "a row that refers to itself": (TREE, "UPDATE tree SET id = 5", {"tree": [((1, 1), (5, 5))]}),
    "instead of": (VIEW, "DELETE FROM v WHERE id = 2", {"t": [(B, (2, "b", 0))]}),
    "after its own row": (
        [SELF_MADE.format("AFTER UPDATE")],
        "UPDATE t SET code = 'z' WHERE id = 1",
        {"t": [(A, (1, "z", 11))]},
    ),
    "before its own row": (
        [SELF_MADE.format("BEFORE UPDATE")],
        "UPDATE t SET code = 'z' WHERE id = 1",
        {"t": [(A, (1, "z", 11))]},
    ),
    "before its own deletion": ([SELF_MADE.format("BEFORE DELETE")], "DELETE FROM t WHERE id = 1", {"t": [(A, None)]}),
}
KEYLESS = ["CREATE TABLE loose (t REFERENCES t ON DELETE CASCADE)", "INSERT INTO loose VALUES (1)"]
SEARCH = [
    "CREATE VIRTUAL TABLE search USING fts5 (code)",
    "CREATE TRIGGER indexed AFTER INSERT ON t BEGIN INSERT INTO search VALUES (NEW.code); END",
]
LIMITED = {
    "no key": (KEYLESS, "DELETE FROM loose", Extent.NOT, "loose has no key"),
    "no key, though its trigger's table has one": (
        [*KEYLESS, "CREATE TRIGGER emptied AFTER DELETE ON loose BEGIN UPDATE t SET n = 0; END"],
        "DELETE FROM loose",
        Extent.NOT,
        "loose has no key",
    ),
    "a child with no key": (KEYLESS, "DELETE FROM t", Extent.PARTLY, "loose has no key"),
    "virtual": (SEARCH, "INSERT INTO search VALUES ('x')", Extent.NOT, "search is not an ordinary table"),
    "virtual by a trigger": (SEARCH, "INSERT INTO t (code) VALUES ('c')", Extent.PARTLY, "search is not an ordinary"),
    "a key that is NULL": (
        ["CREATE TABLE named (name TEXT PRIMARY KEY)", "INSERT INTO named VALUES (NULL), ('a')"],
        "DELETE FROM named",
        Extent.PARTLY,
        "no value in their key",
    ),
}


@pytest.fixture
def write(on_sqlite, folder):
    """Returns the promise, the result and the records. With `recorded` false, it is the plain write."""
    on_sqlite.sql(*ITEMS)

    def run(query, recorded=True):
        tool, kept, args = Sql([on_sqlite.connection], joins_files=False), [], {"query": query}
        seen = tool.inspect(args, folder)
        facts = replace(seen.facts, recorded=seen.undoability.extent if recorded else Extent.NOT)
        return seen.undoability, tool.run(args, Grant(folder, facts.as_json(), seen.preview, keep=kept.append)), kept

    return run


@pytest.mark.parametrize(("setup", "query", "expected"), RECORDED.values(), ids=RECORDED)
def test_a_write_is_recorded_and_does_just_what_a_plain_one_does(on_sqlite, write, setup, query, expected):
    on_sqlite.link.executescript(";".join(setup))
    with closing(sqlite3.connect(":memory:")) as copy:
        on_sqlite.link.backup(copy)
        _, plain_result, nothing = write(query, recorded=False)
        plain_dump = list(on_sqlite.link.iterdump())
        copy.backup(on_sqlite.link)
    promise, result, [record] = write(query)
    assert (result, list(on_sqlite.link.iterdump()), nothing) == (plain_result, plain_dump, [])
    triggers = on_sqlite.sql("SELECT name FROM sqlite_master WHERE type = 'trigger' AND tbl_name = 't'")
    assert promise == record.undoability == except_for([FIRES_AGAIN.format(*name) for name in triggers])
    found = {table["label"]: Counter(table["rows"]) for table in record.content["tables"]}
    assert found == {label: Counter(pairs) for label, pairs in expected.items()}


@pytest.mark.parametrize(("setup", "query", "extent", "why"), LIMITED.values(), ids=LIMITED)
def test_the_card_names_what_will_not_be_recorded(on_sqlite, write, setup, query, extent, why):
    on_sqlite.sql(*setup)
    promise, result, kept = write(query)
    [gap] = set(promise.gaps) - {FIRES_AGAIN.format("indexed")}
    assert (promise.extent, why in gap, result["rows_affected"] > 0) == (extent, True, True)
    assert [record.undoability for record in kept] == ([] if extent == Extent.NOT else [promise])


def test_replace_beside_a_trigger_needs_a_table_that_can_be_read_whole(on_sqlite, write, monkeypatch):
    monkeypatch.setattr(recording, "MAX_ROWS", 1)
    assert write("REPLACE INTO t VALUES (1, 'a', 1)")[0] == WHOLLY
    on_sqlite.sql(*AUDITED)
    assert write("INSERT INTO t VALUES (3, replace('c', 'c', 'd'), 1)")[0].gaps == (FIRES_AGAIN.format("gone"),)
    assert write("REPLACE INTO t VALUES (1, 'a', 2)")[0].gaps == (
        "t is too large to find the rows that REPLACE deletes.",
    )


def test_a_trigger_that_outgrows_the_record_rolls_the_write_back(on_sqlite, write, monkeypatch):
    monkeypatch.setattr(recording, "MAX_ROWS", 1)
    on_sqlite.sql(*AUDITED)
    with pytest.raises(NotRecorded, match="more than the 1 rows"):
        write("DELETE FROM t WHERE id = 1")
    assert on_sqlite.sql("SELECT * FROM t") == [A, B]


def test_a_trigger_that_only_the_undo_would_fire_is_named(on_sqlite, write):
    on_sqlite.sql(*AUDITED)
    promise, _, [record] = write("INSERT INTO t (code) VALUES ('c')")
    undo(record)
    assert (on_sqlite.sql("SELECT what FROM audit"), promise.gaps) == ([("c",)], (FIRES_AGAIN.format("gone"),))


@pytest.mark.parametrize(
    ("setup", "query"),
    [
        ("ALTER TABLE t ADD part AS (json_extract(code, '$.part'))", "DELETE FROM t WHERE id = 1"),
        ("ALTER TABLE t ADD part AS (json_extract(code, '$.part'))", "DROP TABLE t"),
        (
            "CREATE TABLE r (id INTEGER PRIMARY KEY, list, place UNIQUE); CREATE INDEX listed ON r (list, id DESC);"
            "INSERT INTO r VALUES (1, 1, 2), (2, 1, 1)",
            "UPDATE r SET place = place - 1 WHERE list = 1 AND id + 0",
        ),
    ],
)
def test_a_write_that_only_recording_breaks_can_run_without_it(on_sqlite, write, setup, query):
    on_sqlite.link.executescript(setup)
    before = on_sqlite.sql("PRAGMA data_version")
    with pytest.raises(NotRecorded):
        write(query)
    assert on_sqlite.sql("PRAGMA data_version") == before
    write(query, recorded=False)
    assert on_sqlite.sql("PRAGMA data_version") != before


@pytest.mark.parametrize("clause", ["ABORT", "FAIL", "ROLLBACK"])
def test_a_broken_constraint_is_reported_as_such_and_changes_nothing(on_sqlite, write, clause):
    with pytest.raises(ToolError, match="UNIQUE constraint failed"):
        write(f"UPDATE t SET code = 'c' WHERE id = 1; INSERT OR {clause} INTO t (code) VALUES ('d'), ('c')")
    assert on_sqlite.sql("SELECT * FROM t") == [A, B]


def test_a_statement_that_fails_gives_the_databases_own_error(on_sqlite, write):
    with pytest.raises(ToolError, match="no such column: missing"):
        write("DELETE FROM t WHERE id = 1; UPDATE t SET n = missing")
    assert on_sqlite.sql("SELECT * FROM t") == [A, B]
