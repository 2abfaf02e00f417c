"""A dropped table comes back with its definition and rows, or its card says why it will not."""

from dataclasses import replace
from uuid import uuid4

import pytest

from approvals.analysis import Flag, Kind
from approvals.undoability import WHOLLY, Extent
from taskagent.tools.builtin.sql import Sql
from taskagent.tools.errors import NoAnswer, ToolError
from taskagent.tools.tool import Grant
from taskagent.tools.undo.record import Fate, NotKept, PlanChanged
from taskagent.tools.undo.restorers import restorer_of
from taskagent.tools.undo.rows import recording
from tests.taskagent.tools.builtin.dumps import definitions_of, rows_of
from tests.taskagent.tools.builtin.user_databases import stored

MAKERS = ["CREATE TABLE makers (id integer PRIMARY KEY)", "INSERT INTO makers VALUES (1), (2)"]
ITEMS = [
    *MAKERS,
    "CREATE TABLE items (name varchar(9), maker integer, FOREIGN KEY (maker) REFERENCES makers (id))",
    "INSERT INTO items VALUES ('cup', 1), ('cup', 1), (NULL, NULL)",
]
KEYED = "CREATE TABLE items (name varchar(9) PRIMARY KEY, maker integer REFERENCES makers)"
RICH = {
    "sqlite": [
        """CREATE TABLE `Odd 100%` ( -- a comment
            id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT DEFAULT 'a;b' COLLATE NOCASE UNIQUE CHECK (name != ''),
            maker REFERENCES makers, up REFERENCES `Odd 100%`, twice AS (id * 2)
        )""",
        "CREATE INDEX by_name ON `Odd 100%` (lower(name) DESC) WHERE maker > 0",
        "INSERT INTO `Odd 100%` (id, name, maker, up) VALUES (1, 'x', 1, 2), (2, x'ff', 2, 1), (9, 'z', 1, NULL)",
        "DELETE FROM `Odd 100%` WHERE id = 9",
        "CREATE TRIGGER noted AFTER INSERT ON `Odd 100%` BEGIN INSERT INTO makers VALUES (NULL); END",
        "CREATE VIEW names AS SELECT name FROM `Odd 100%`",
    ],
    "postgres": [
        "CREATE TYPE mood AS ENUM ('glad')",
        """CREATE UNLOGGED TABLE "Odd 100%" (
            id bigint GENERATED ALWAYS AS IDENTITY (START 5 INCREMENT 2) PRIMARY KEY WITH (fillfactor = 70),
            gone int, number serial, name text COLLATE "C" NOT NULL DEFAULT 'a;b\\' CHECK (name <> ''), feels mood[],
            since timestamptz DEFAULT '2031-02-03 04:05+01', during int4range, EXCLUDE USING gist (during WITH &&),
            maker int REFERENCES makers ON DELETE SET NULL DEFERRABLE, up bigint REFERENCES "Odd 100%",
            twice int GENERATED ALWAYS AS (number * 2) STORED, UNIQUE (name, number)
        ) WITH (fillfactor = 80, toast.autovacuum_enabled = false)""",
        """ALTER TABLE "Odd 100%" DROP gone, ALTER name SET STORAGE EXTERNAL, ALTER name SET STATISTICS 50,
            ALTER name SET (n_distinct = 5), REPLICA IDENTITY FULL, CLUSTER ON "Odd 100%_pkey" """,
        'CREATE UNIQUE INDEX by_name ON "Odd 100%" (lower(name) DESC) INCLUDE (up) WHERE maker > 0',
        """INSERT INTO "Odd 100%" (name, maker, up) VALUES ('x', 1, 7), ('y', 2, 5), ('z', 1, NULL)""",
        """DELETE FROM "Odd 100%" WHERE name = 'z'""",
        "CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql "
        "AS 'BEGIN INSERT INTO makers VALUES (9); RETURN NEW; END'",
        'CREATE TRIGGER noted AFTER INSERT ON "Odd 100%" FOR EACH ROW EXECUTE FUNCTION note()',
        'CREATE TRIGGER idle BEFORE UPDATE ON "Odd 100%" FOR EACH ROW EXECUTE FUNCTION note()',
        'ALTER TABLE "Odd 100%" DISABLE TRIGGER idle',
        """COMMENT ON TABLE "Odd 100%" IS 'It''s odd'; COMMENT ON COLUMN "Odd 100%".name IS '茶'""",
        """COMMENT ON INDEX by_name IS 'i'; COMMENT ON TRIGGER idle ON "Odd 100%" IS 't'""",
        """COMMENT ON CONSTRAINT "Odd 100%_pkey" ON "Odd 100%" IS 'c'""",
        'GRANT ALL ON SCHEMA public TO pg_monitor; ALTER TABLE "Odd 100%" OWNER TO pg_monitor',
        'GRANT SELECT, UPDATE (name) ON "Odd 100%" TO pg_signal_backend WITH GRANT OPTION',
        'GRANT USAGE ON "Odd 100%_number_seq" TO PUBLIC; REVOKE TRUNCATE ON "Odd 100%" FROM pg_monitor',
        "ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO PUBLIC",
    ],
    "mysql": [
        """CREATE TABLE `Odd 100%` (
            id int AUTO_INCREMENT PRIMARY KEY, name varchar(9) CHARSET latin1 DEFAULT 'a;b\\\\' COMMENT '茶', maker int,
            up int, since timestamp NOT NULL DEFAULT '2031-02-03 04:05:06', hidden int INVISIBLE DEFAULT 4,
            twice int AS (maker * 2), UNIQUE (name(3)), CONSTRAINT named CHECK (name <> ''),
            FOREIGN KEY (maker) REFERENCES makers (id), FOREIGN KEY (up) REFERENCES `Odd 100%` (id)
        ) COMMENT 'It''s odd' ROW_FORMAT = COMPACT""",
        "INSERT INTO `Odd 100%` (id, name, maker, hidden) VALUES (0, 'x', 1, 5), (2, 'y', 2, 6), (9, 'z', 1, 7)",
        "UPDATE `Odd 100%` SET up = 2 - id WHERE id < 9",
        "DELETE FROM `Odd 100%` WHERE id = 9",
        "CREATE DEFINER = agent@localhost TRIGGER b AFTER INSERT ON `Odd 100%` FOR EACH ROW "
        "BEGIN INSERT INTO makers VALUES (8); SET @a = '100%'; END",
        "CREATE DEFINER = agent@localhost TRIGGER a AFTER INSERT ON `Odd 100%` FOR EACH ROW PRECEDES b SET @a = 1",
    ],
}
OBSTACLES = {
    "sqlite": [
        ([], "makers", "Rows of items refer to it"),
        (["CREATE VIRTUAL TABLE search USING fts5 (name)"], "search", "not an ordinary table"),
        (["CREATE TABLE loose (name REFERENCES items (name))"], "loose", "foreign key mismatch"),
        (["CREATE TABLE sorted (name COLLATE own)"], "sorted", "no such collation"),
        (
            ["PRAGMA foreign_keys = OFF", "INSERT INTO items VALUES ('lost', 7)"],
            "items",
            "rows of makers that are missing",
        ),
    ],
    "postgres": [
        ([], "makers CASCADE", "depends on it: constraint items_maker_fkey on table items"),
        (["CREATE TABLE a (n int)", "CREATE VIEW seen AS TABLE a"], "a CASCADE", "depends on it: view seen"),
        (["CREATE TABLE b (n int)", "CREATE FUNCTION f(b) RETURNS int RETURN 1"], "b CASCADE", "function f(b)"),
        (["CREATE TABLE c (n int) PARTITION BY LIST (n)", "CREATE TABLE c1 PARTITION OF c DEFAULT"], "c", "partitions"),
        ([], "c1", "partitions"),
        (["CREATE TABLE d (n int)", "CREATE POLICY own ON d USING (n = 1)"], "d", "policies"),
        (["CREATE TABLE e (n int)", "ALTER TABLE e ADD CHECK (n > 0) NOT VALID"], "e", "not validated"),
        (["CREATE TABLE g (n int, m int)", "CREATE STATISTICS s ON n, m FROM g"], "g", "statistics object s"),
    ],
    "mysql": [
        (["CREATE TABLE a (n int) WITH SYSTEM VERSIONING"], "a", "not an ordinary table"),
        (["CREATE TABLE b (n int NOT NULL) ENGINE = CSV"], "b", "Its engine is CSV"),
        (
            ["CREATE TABLE c (n int)", "CREATE TRIGGER t BEFORE INSERT ON c FOR EACH ROW SET @a = 1"],
            "c",
            "another user",
        ),
        (["SET STATEMENT foreign_key_checks = 0 FOR INSERT INTO items VALUES ('lost', 7)"], "items", "are missing"),
    ],
}


def on(*usual):
    """On the other databases the test only repeats itself."""
    each = [pytest.param(name, marks=() if name in usual else pytest.mark.thorough) for name in RICH]
    return pytest.mark.parametrize("user_db", each, indirect=True)


@pytest.fixture
def promise(folder):
    return lambda db, query: Sql([db.connection], joins_files=False).inspect({"query": query}, folder).undoability


@pytest.fixture
def drop(folder):
    def run(db, query, keep=None, extent=Extent.WHOLLY):
        tool, kept, args = Sql([db.connection], joins_files=False), [], {"query": query}
        seen = tool.inspect(args, folder)
        assert seen.undoability.extent == extent, seen.undoability
        facts = replace(seen.facts, recorded=extent).as_json()
        tool.run(args, Grant(folder, facts, seen.preview, keep=keep or kept.append))
        assert kept[-1].undoability == seen.undoability
        return stored(kept[-1])

    return run


def plan(record, *picked):
    return restorer_of(record).plan(record, picked)


def undo(record, *picked):
    kept = []
    restorer_of(record).restore(record, picked, plan(record, *picked).digest, kept.append)
    return stored(kept[-1])


def dump(db):
    return definitions_of(db), rows_of(db)


def test_a_table_comes_back_with_all_of_its_definition(user_db, drop):
    user_db.sql(*MAKERS, *RICH[user_db.dialect])
    first = dump(user_db)
    record = drop(user_db, 'DROP TABLE "Odd 100%"' if user_db.dialect == "postgres" else "DROP TABLE `Odd 100%`")
    assert list(rows_of(user_db)) == ["makers"]
    shown = plan(record)
    [item] = shown.items
    assert (shown.counts, item.verb) == ({"Odd 100%": {Fate.RESTORED: 1}}, "insert")
    assert (item.why, "+CREATE " in item.diff) == ("Rows in the table that is brought back: 2.", True)
    assert (shown.facts.kind, shown.facts.width.rows) == (Kind.WRITE, 2)
    redo = undo(record)
    assert dump(user_db) == first
    assert plan(record).counts == {"Odd 100%": {Fate.UNCHANGED: 1}}
    assert (plan(redo).facts.kind, Flag.SCHEMA in plan(redo).facts.flags) == (Kind.DELETE, True)
    again = undo(redo)
    assert list(rows_of(user_db)) == ["makers"]
    undo(again)
    assert dump(user_db) == first


def test_the_card_says_why_a_table_cannot_come_back(user_db, promise, monkeypatch):
    user_db.sql(*ITEMS)
    if user_db.dialect == "sqlite":
        user_db.link.create_collation("own", lambda one, other: 0)
    with monkeypatch.context() as patched:
        patched.setattr(recording, "MAX_ROWS", 2)
        assert "more than the 2 rows" in promise(user_db, "DROP TABLE items").gaps[0]
    for setup, name, why in OBSTACLES[user_db.dialect]:
        user_db.sql("SELECT 1", *setup)
        said = promise(user_db, f"DROP TABLE {name}")
        assert (said.extent, why in said.gaps[0]) == (Extent.NOT, True), said


@on("sqlite", "mysql")
def test_a_new_table_of_that_name_is_a_conflict_that_may_be_picked(user_db, drop):
    user_db.sql(*ITEMS)
    first, record = rows_of(user_db), drop(user_db, "DROP TABLE items")
    approved = plan(record).digest
    user_db.sql("CREATE TABLE items (n integer)", "INSERT INTO items VALUES (7)")
    with pytest.raises(PlanChanged):
        restorer_of(record).restore(record, [], approved, [].append)
    [stale] = plan(record).items
    assert (stale.fate, stale.why.startswith("Another table has been made")) == (Fate.CONFLICT, True)
    user_db.sql("INSERT INTO items VALUES (8)")
    later, [item] = rows_of(user_db), plan(record, stale.id).items
    assert item.fate == Fate.CONFLICT
    redo = undo(record, item.id)
    assert rows_of(user_db) == first
    undo(redo)
    assert rows_of(user_db) == later


@on("sqlite")
def test_a_table_that_has_changed_since_it_came_back_is_not_dropped_again(user_db, drop):
    user_db.sql(*ITEMS)
    redo = undo(drop(user_db, "DROP TABLE items"))
    user_db.sql("INSERT INTO items VALUES ('new', 2)")
    assert plan(redo).counts == {"items": {Fate.CONFLICT: 1}}
    user_db.sql("DELETE FROM items WHERE name = 'new'")
    assert plan(redo).counts == {"items": {Fate.RESTORED: 1}}
    user_db.sql("CREATE INDEX later ON items (name)")
    assert plan(redo).counts == {"items": {Fate.CONFLICT: 1}}


@on("sqlite")
def test_a_table_is_blocked_by_a_missing_parent_or_by_a_view_of_its_name(user_db, drop):
    user_db.sql(*ITEMS)
    record = drop(user_db, "DROP TABLE items")
    user_db.sql("DELETE FROM makers WHERE id = 1")
    assert [(item.fate, item.why) for item in plan(record).items] == [
        (Fate.BLOCKED, "Some of its rows refer to rows of makers that are missing.")
    ]
    user_db.sql("CREATE VIEW items AS SELECT 1 AS n")
    assert [item.why for item in plan(record).items] == ["Something that is not a table has its name."]


@on("sqlite", "mysql")
def test_a_table_is_not_dropped_if_its_record_cannot_be_kept(user_db, drop):
    def refuse(record):
        raise NotKept("The disk is full.")

    user_db.sql(*ITEMS)
    first = rows_of(user_db)
    with pytest.raises(NotKept):
        drop(user_db, "DROP TABLE items", refuse)
    assert rows_of(user_db) == first


@on("sqlite", "mysql")
def test_an_undo_that_fails_halfway_leaves_no_table(user_db, drop):
    user_db.sql(*ITEMS)
    record = drop(user_db, "DROP TABLE items")
    record.content["tables"][0]["before"]["finish"].append("SELECT missing FROM items")
    with pytest.raises(ToolError, match="missing"):
        undo(record)
    assert list(rows_of(user_db)) == ["makers"]


@pytest.mark.parametrize("name", ["on_sqlite", pytest.param("on_postgres", marks=pytest.mark.thorough)])
def test_the_other_changes_of_the_call_are_undone_with_it(request, name, drop):
    db = request.getfixturevalue(name)
    db.sql(*MAKERS, KEYED, "INSERT INTO items VALUES ('cup', 1), ('pot', NULL)")
    db.sql("CREATE TABLE archive (name varchar(9) PRIMARY KEY)")
    first = rows_of(db)
    archiving = "INSERT INTO archive SELECT DISTINCT name FROM items WHERE maker = 1"
    emptying = "UPDATE items SET maker = 2 WHERE maker = 1; DELETE FROM makers WHERE id = 1"
    record = drop(db, f"{archiving}; {emptying}; DROP TABLE items; DROP TABLE IF EXISTS absent")
    second, redo = rows_of(db), undo(record)
    assert rows_of(db) == first
    undo(redo)
    assert rows_of(db) == second


def test_a_drop_on_mysql_may_also_name_tables_that_are_absent_or_not_recorded(on_mysql, drop):
    on_mysql.sql(*MAKERS, "CREATE TABLE history (n int) WITH SYSTEM VERSIONING")
    with pytest.raises(ToolError, match="has no table absent"):
        drop(on_mysql, "DROP TABLE makers, absent")
    record = drop(on_mysql, "DROP TABLE IF EXISTS makers, absent, history", extent=Extent.PARTLY)
    assert on_mysql.sql("SHOW TABLES") == []
    undo(record)
    assert on_mysql.sql("SELECT * FROM makers") == [(1,), (2,)]


def test_a_drop_that_mariadb_gives_up_halfway_can_be_undone(on_mysql, drop):
    on_mysql.sql(*ITEMS)
    first, kept = rows_of(on_mysql), []
    with pytest.raises(NoAnswer, match="after it had dropped items: Cannot delete"):
        drop(on_mysql, "DROP TABLE makers, items", kept.append)
    undo(stored(*kept))
    assert rows_of(on_mysql) == first


def test_a_table_whose_parent_cannot_come_back_is_not_promised(on_postgres, promise):
    on_postgres.sql(*ITEMS, "CREATE TABLE other (n int)")
    assert promise(on_postgres, "DROP TABLE makers, items") == WHOLLY
    on_postgres.sql("ALTER TABLE makers ENABLE ROW LEVEL SECURITY")
    said = promise(on_postgres, "DROP TABLE makers, items, other")
    assert (said.extent, said.gaps[1]) == (
        Extent.PARTLY,
        "The table items cannot be brought back. It refers to makers, which cannot be brought back.",
    )


def test_a_user_who_could_not_make_the_table_again_is_told(on_postgres, on_mysql, connect, promise):
    role, lacking = f"user_{uuid4().hex}", "lacks the rights"
    on_mysql.sql(*ITEMS, f"GRANT SELECT, DROP ON shop.* TO {role}@localhost IDENTIFIED BY 'p'")
    on_postgres.sql(*ITEMS, f"CREATE ROLE {role} LOGIN PASSWORD 'p'", f"ALTER TABLE items OWNER TO {role}")
    try:
        for db in (on_mysql, on_postgres):
            db.connection = connect("sql", "shop", {"password": "p"}, **db.connection.options | {"user": role})
            assert lacking in promise(db, "DROP TABLE items").gaps[0]
        on_postgres.sql(f"GRANT CREATE ON SCHEMA public TO {role}", f"GRANT REFERENCES ON makers TO {role}")
        assert promise(on_postgres, "DROP TABLE items") == WHOLLY
    finally:
        on_postgres.sql(f"DROP OWNED BY {role}", f"DROP ROLE {role}")


def test_an_error_in_filling_a_table_quotes_no_kept_value(on_postgres, drop):
    on_postgres.sql("CREATE TYPE mood AS ENUM ('glad')", "CREATE TABLE moods AS SELECT 'glad'::mood AS feels")
    record = drop(on_postgres, "DROP TABLE moods")
    on_postgres.sql("ALTER TYPE mood RENAME VALUE 'glad' TO 'happy'")
    with pytest.raises(ToolError, match="refused the undo"):
        undo(record)
