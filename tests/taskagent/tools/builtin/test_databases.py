"""What every engine must do for `describe_database` and `export_table`, and what is particular to MySQL."""

import sqlite3
import sys
from contextlib import closing, suppress
from urllib.parse import urlsplit

import psycopg
import pymysql
import pytest

from approvals.analysis import Facts, Kind
from taskagent.tools.builtin import sql as sql_tool
from taskagent.tools.connections.mysql_session import MySQLSession
from taskagent.tools.connections.sql import probe
from taskagent.tools.errors import NoAnswer, ToolError, TooManyRows, TransientError
from taskagent.tools.models import unseal
from taskagent.tools.spreadsheets.reading import read_rows
from tests.interrupting import interrupt
from tests.server import until
from tests.taskagent.tools.builtin.conftest import PASSWORD

SHOP = [
    "CREATE TABLE orders (id integer PRIMARY KEY, item varchar(20) NOT NULL, price numeric(8, 2))",
    "CREATE TABLE parts (order_id integer, FOREIGN KEY (order_id) REFERENCES orders (id) ON DELETE CASCADE)",
    "INSERT INTO orders VALUES (1, '茶', 2.25), (2, '007', NULL), (3, '100% cup', 4)",
]
UNRECORDED = Facts.of(Kind.DELETE)  # a write that is recorded runs its deferred triggers before it commits
MANY = "SELECT a.id FROM orders a, " + ", ".join(f"orders t{n}" for n in range(7))


@pytest.fixture
def mysql(connect, mariadb):
    link, port = mariadb
    for statement in ["DROP DATABASE IF EXISTS shop", "CREATE DATABASE shop CHARSET utf8mb4", "USE shop", *SHOP]:
        link.query(statement)
    options = {"host": "127.0.0.1", "port": port, "database": "shop", "user": "agent", "writable": True}
    return connect("sql", "shop", {"password": PASSWORD}, engine="mysql", **options)


@pytest.fixture
def sqlite(connect, home):
    with closing(sqlite3.connect(home / "workspace/shop.db")) as link:
        link.executescript(";".join(SHOP))
    return connect("sql", "shop", engine="sqlite", path="shop.db")


@pytest.fixture
def postgres(connect, postgres_url):
    with psycopg.connect(postgres_url) as link:
        link.execute(";".join([*SHOP, "ANALYZE orders"]))
    url = urlsplit(postgres_url)
    options = {"host": url.hostname, "port": url.port, "database": url.path[1:], "user": url.username}
    return connect("sql", "shop", {"password": url.password or ""}, engine="postgresql", **options)


@pytest.fixture(params=["sqlite", "postgres", "mysql"])
def shop(request):
    return request.getfixturevalue(request.param)


def test_describing(shop, call):
    orders, parts = call("describe_database")["tables"]
    assert (orders["name"], orders["primary_key"], orders["estimated_rows"]) == ("orders", ["id"], 3)
    assert [(c["name"], c["nullable"]) for c in orders["columns"]] == [("id", False), ("item", False), ("price", True)]
    assert "(20)" in orders["columns"][1]["type"]
    assert parts["foreign_keys"] == {"order_id": "orders.id"}
    assert call("describe_database", tables=["PARTS"])["tables"] == [parts]
    with pytest.raises(ToolError, match="no table named gone"):
        call("describe_database", tables=["gone"])


BILLS = {
    "sqlite": [
        """CREATE TABLE bills ( -- Paid rows are locked.
            id integer PRIMARY KEY,
            -- Never
            -- negative.
            cents integer DEFAULT 5 CHECK (cents >= 0),
            state text CHECK (state IN ('open', 'paid')), /* Set by the bank. */
            twice integer AS (cents * 2), UNIQUE (state, cents))""",
        "CREATE TRIGGER stamp AFTER INSERT ON bills BEGIN SELECT 1; END",
        "CREATE VIEW owed AS -- For reports.\n SELECT id FROM bills",
    ],
    "postgresql": [
        "CREATE TYPE state AS ENUM ('open', 'paid')",
        "CREATE DOMAIN known AS state CHECK (VALUE IS NOT NULL)",
        """CREATE TABLE bills (id integer PRIMARY KEY, cents integer DEFAULT 5 CHECK (cents >= 0), state known,
            twice integer GENERATED ALWAYS AS (cents * 2) STORED, UNIQUE (state, cents))""",
        """CREATE TRIGGER stamp BEFORE UPDATE ON bills FOR EACH ROW
            EXECUTE FUNCTION suppress_redundant_updates_trigger()""",
        "CREATE VIEW owed AS SELECT id FROM bills",
        "COMMENT ON TABLE bills IS 'Paid rows are locked.'",
        "COMMENT ON COLUMN bills.cents IS 'Never negative.'",
        "COMMENT ON COLUMN bills.state IS 'Set by the bank.'",
        "COMMENT ON VIEW owed IS 'For reports.'",
    ],
    "mysql": [
        """CREATE TABLE bills (id integer PRIMARY KEY,
            cents integer DEFAULT 5 COMMENT 'Never negative.' CHECK (cents >= 0),
            state enum('open', 'paid') COMMENT 'Set by the bank.',
            twice integer AS (cents * 2), UNIQUE (state, cents)) COMMENT 'Paid rows are locked.'""",
        "CREATE TRIGGER stamp BEFORE INSERT ON bills FOR EACH ROW SET NEW.id = NEW.id",
        "CREATE VIEW owed AS SELECT id FROM bills",
    ],
}


def define(shop, call, *statements):
    shop.options["writable"] = True
    shop.save()
    for statement in statements:
        call("sql", query=statement)


def test_a_description_has_the_rules_that_the_schema_states(shop, call):
    engine = shop.options["engine"]
    define(shop, call, *BILLS[engine])
    bills, owed = call("describe_database", tables=["bills", "owed"])["tables"]
    plain, cents, state, twice = bills["columns"]
    assert (bills["comment"], bills["unique"], bills["triggers"]) == (
        "Paid rows are locked.",
        ["state, cents"],
        ["stamp"],
    )
    assert (cents["comment"], cents["default"], state["comment"]) == ("Never negative.", "5", "Set by the bank.")
    assert (bills["checks"][0].replace("`", ""), twice["generated"].replace("`", "")) == ("cents >= 0", "cents * 2")
    assert "'open','paid'" in str([bills["checks"], state]).replace(" ", "")
    assert ("NOT NULL" in state.get("domain", "")) == (engine == "postgresql")
    assert (set(plain), owed.get("comment")) == (
        {"name", "type", "nullable"},
        None if engine == "mysql" else "For reports.",
    )


def test_sqlites_comments_are_told_from_text_and_quoted_names(sqlite, call):
    columns = """ "a,""b" text DEFAULT '-- ) /*',
        /* Ahead. */ [check] int CHECK (CAST([check] AS text) /* Why. */ != ',')"""
    define(sqlite, call, f"CREATE TABLE odd ({columns}\n -- At the end.\n)")
    [odd] = call("describe_database", tables=["odd"])["tables"]
    assert [(one["name"], one.get("comment")) for one in odd["columns"]] == [('a,"b', None), ("check", "Ahead. Why.")]
    assert (odd["comment"], odd["checks"]) == ("At the end.", ["CAST([check] AS text) != ','"])


def test_a_wide_schema_is_described_within_bounds(sqlite, call):
    columns = "".join(f"c{number} int, -- {'Words. ' * 100}\n" for number in range(50))
    define(sqlite, call, *(f"CREATE TABLE t{number} ({columns} id int)" for number in range(5)))
    result = call("describe_database")
    assert (len(str(result)) < 70_000, result["other_tables"]) == (True, ["t2", "t3", "t4"])
    assert result["tables"][-1]["columns"][0]["comment"].endswith("(cut short)")
    assert call("describe_database", tables=["t4"])["tables"][0]["columns"][0]["comment"] == ("Words. " * 100).strip()


def test_exporting(shop, call, propose, folder):
    export = propose("export_table", path="a.xlsx", query="SELECT item, price FROM orders WHERE id < 3 ORDER BY id")
    export.run()
    assert (export.facts.kinds, export.facts.tables) == ({"read", "create"}, {"orders"})
    assert [row.cells for row in read_rows(folder.read("a.xlsx"))[0].rows[1:]] == [["茶", "2.25"], ["007"]]
    assert call("export_table", path="a.csv", query=MANY)["row_count"] == 3**8
    with pytest.raises(ToolError, match="Only a query that reads"):
        propose("export_table", path="b.csv", query="DELETE FROM orders")


def test_mysql_reads(mysql, call):
    assert probe(mysql) == "Connected to MySQL and found 2 tables. Agents may read and change it."
    assert call("sql", query='SELECT id, "a" AS b FROM orders WHERE item LIKE "%cup"')["rows"] == [{"id": 3, "b": "a"}]
    assert call("sql", query="SELECT seq FROM seq_1_to_9000000000")["truncated"]


def test_mysql_previews_changes_which_fail_together(mysql, call, propose):
    change = propose("sql", query="DELETE FROM orders WHERE id > 2")
    assert change.preview["count"] == 1
    assert change.preview["uncounted"] == ["Rows of parts that refer to these are deleted too."]
    with pytest.raises(ToolError, match="gone"):
        call("sql", query="DELETE FROM orders; DELETE FROM gone")
    assert change.run() == {"rows_affected": 1}
    assert call("sql", query="SELECT id FROM orders")["row_count"] == 2


@pytest.mark.parametrize("query", ["DELETE FROM orders", "DROP TABLE parts", "TRUNCATE parts"])
def test_mysql_cannot_write_when_granted_a_read(mysql, propose, query):
    with pytest.raises(ToolError, match="READ ONLY"):
        propose("sql", query=query).run(Facts.of(Kind.READ))


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ("SELECT 1 INTO OUTFILE 'out'", "OUTFILE is not allowed"),
        ("SET autocommit = 1", "SET is not allowed"),
        ("/*! COMMIT */", "which the server would run"),
        ("DELETE FROM parts; DROP TABLE parts", "cannot undo DROP"),
    ],
)
def test_mysql_refuses(mysql, propose, query, cause):
    with pytest.raises(ToolError, match=cause):
        propose("sql", query=query)


@pytest.mark.parametrize(
    ("query", "fault", "kept"),
    [
        ("INSERT INTO log VALUES (1), (1)", NoAnswer, 1),
        ("INSERT INTO log VALUES (1); DELETE FROM gone", NoAnswer, 1),
        ("CALL half()", NoAnswer, 1),
        ("INSERT INTO log (gone) VALUES (1)", ToolError, 0),
        ("INSERT INTO orders VALUES (8, 'a', 1), (8, 'b', 1)", ToolError, 0),
        ("DROP TABLE gone", ToolError, 0),
    ],
)
def test_mysql_fails_only_if_all_was_undone(mysql, mariadb, call, query, fault, kept):
    mariadb[0].query("CREATE TABLE log (id integer PRIMARY KEY) ENGINE = MyISAM")
    mariadb[0].query("CREATE PROCEDURE half() BEGIN INSERT INTO log VALUES (1); COMMIT; DELETE FROM gone; END")
    with pytest.raises(ToolError) as raised:
        call("sql", query=query)
    assert (raised.type, call("sql", query="SELECT * FROM log")["row_count"]) == (fault, kept)


@pytest.mark.parametrize(
    ("at_commit", "fault"),
    [
        ("PERFORM pg_terminate_backend(pg_backend_pid())", NoAnswer),
        ("RAISE SQLSTATE '08006'", NoAnswer),
        ("RAISE SQLSTATE '40003'", NoAnswer),
        ("RAISE check_violation", ToolError),
    ],
)
def test_a_postgresql_commit_fails_only_if_it_was_rolled_back(
    postgres, postgres_url, connect, propose, at_commit, fault
):
    with psycopg.connect(postgres_url) as link:
        link.execute(
            f"CREATE FUNCTION last() RETURNS trigger AS $$BEGIN {at_commit}; RETURN NULL; END$$ LANGUAGE plpgsql"
        )
        link.execute(
            "CREATE CONSTRAINT TRIGGER last AFTER DELETE ON orders INITIALLY DEFERRED "
            "FOR EACH ROW EXECUTE FUNCTION last()"
        )
    connect("sql", "shop", unseal(postgres), **postgres.options, writable=True)
    with pytest.raises(ToolError) as raised:
        propose("sql", query="DELETE FROM orders WHERE id = 1").run(UNRECORDED)
    assert raised.type is fault


def test_mysql_stops_a_slow_query(mysql, call, monkeypatch):
    monkeypatch.setattr(sql_tool, "SECONDS", 0.3)
    with pytest.raises(ToolError, match="was stopped"):
        call("sql", query="SELECT sum(seq % 7) FROM seq_1_to_9000000000")


def test_mysql_says_why_it_cannot_connect(mysql, connect, closed_port, monkeypatch):
    with pytest.raises(ToolError, match="refused the connection: Access denied"):
        probe(connect("sql", "shop", {"password": "wrong"}, **mysql.options))
    with pytest.raises(TransientError, match="cannot be reached"):
        probe(connect("sql", "shop", **mysql.options | {"port": closed_port}))
    monkeypatch.setitem(sys.modules, "pymysql", None)
    with pytest.raises(ToolError, match=r"pip install '\.\[mysql\]'"):
        probe(mysql)


ENDLESS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT count(*) FROM n"


def test_an_interrupted_sqlite_change_is_undone(sqlite, connect, propose, call, home):
    connect("sql", "shop", **sqlite.options, writable=True)
    change = propose("sql", query=f"DELETE FROM orders WHERE id = 1; DELETE FROM orders WHERE id < ({ENDLESS})")
    assert not interrupt(change.run, when=(home / "workspace/shop.db-journal").exists)
    assert call("sql", query="SELECT id FROM orders")["row_count"] == 3


def test_postgres_stops_an_interrupted_query(postgres, postgres_url, connect, propose, call):
    connect("sql", "shop", unseal(postgres), **postgres.options, writable=True)
    with psycopg.connect(postgres_url, autocommit=True) as link:

        def is_sleeping():
            query = "SELECT FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'PgSleep'"
            return link.execute(query).rowcount

        for query in ("SELECT pg_sleep(99)", "DELETE FROM orders; SELECT pg_sleep(99)"):
            assert not interrupt(propose("sql", query=query).run, when=is_sleeping)
            until(lambda: not is_sleeping(), 20)
        assert call("sql", query="SELECT id FROM orders")["row_count"] == 3

        link.execute("""
            CREATE FUNCTION linger() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(99); RETURN NULL; END';
            CREATE CONSTRAINT TRIGGER at_commit AFTER DELETE ON orders INITIALLY DEFERRED
            FOR EACH ROW EXECUTE FUNCTION linger()
        """)
        change = propose("sql", query="DELETE FROM orders")
        assert not interrupt(change.run, when=is_sleeping)
        until(lambda: not is_sleeping(), 20)
        assert interrupt(lambda: change.run(UNRECORDED), when=is_sleeping)


def test_mysql_stops_an_interrupted_query_and_says_what_it_could_not_undo(mysql, mariadb, propose, call):
    link, _port = mariadb
    link.query("CREATE TABLE jottings (id integer) ENGINE = MyISAM")

    def is_sleeping():
        return link.cursor().execute("SELECT 1 FROM information_schema.processlist WHERE state = 'User sleep'")

    for query, may_have_acted in {
        "SELECT SLEEP(99)": False,
        "DELETE FROM orders; SELECT SLEEP(99)": False,
        "INSERT INTO jottings VALUES (1); SELECT SLEEP(99)": True,
    }.items():
        assert interrupt(propose("sql", query=query).run, when=is_sleeping) == may_have_acted
        until(lambda: not is_sleeping(), 20)
    assert call("sql", query="SELECT id FROM orders")["row_count"] == 3


def test_mysql_kills_nothing_on_what_may_be_another_server(mysql, mariadb, propose):
    cursor = mariadb[0].cursor()

    def kills():
        cursor.execute("SHOW GLOBAL STATUS LIKE 'Com_kill'")
        return cursor.fetchone()

    def sleeps_and_seems_another():
        if cursor.execute("SELECT id FROM information_schema.processlist WHERE state = 'User sleep'"):
            sleepers.extend(cursor.fetchone())
            cursor.execute("SET GLOBAL server_id = @@global.server_id + 1")
        return sleepers

    before, sleepers = kills(), []
    assert interrupt(propose("sql", query="DELETE FROM orders; SELECT SLEEP(99)").run, when=sleeps_and_seems_another)
    assert kills() == before
    with suppress(pymysql.OperationalError):  # the server may have noticed the hang-up
        cursor.execute("KILL %s", sleepers)


@pytest.mark.parametrize("engine", ["postgresql", "mysql"])
def test_connecting_is_interrupted(engine, connect, propose, silent):
    connect("sql", "shop", engine=engine, host="127.0.0.1", port=silent.port, database="shop", user="agent")
    assert not interrupt(propose("describe_database").run, when=lambda: silent.callers)


@pytest.fixture
def writable(request, connect):
    shop = request.getfixturevalue(request.param)
    return connect("sql", "shop", unseal(shop), **shop.options | {"writable": True})


UPSERT = "INSERT INTO copies SELECT id, item FROM orders WHERE true ON"
ON_ALL = ["UPDATE orders SET price = price WHERE id > 0", "DELETE FROM orders WHERE id > 0 RETURNING id"]
GROWING = [
    *((engine, query) for engine in ("sqlite", "postgres", "mysql") for query in ON_ALL),
    ("sqlite", "DROP TABLE orders"),
    ("sqlite", f"{UPSERT} CONFLICT (id) DO UPDATE SET item = 'new'"),
    ("postgres", "TRUNCATE orders CASCADE"),
    ("postgres", "WITH gone AS (DELETE FROM orders WHERE id > 0 RETURNING id) SELECT count(*) FROM gone"),
    ("mysql", "TRUNCATE orders"),
    ("mysql", f"{UPSERT} DUPLICATE KEY UPDATE item = 'new'"),
    ("mysql", "REPLACE INTO copies SELECT id, item FROM orders"),
]


@pytest.mark.parametrize(("writable", "query"), GROWING, indirect=["writable"])
def test_a_write_is_held_to_its_count(writable, query, propose, call):
    def contents():
        return [call("sql", query=f"SELECT * FROM {name} ORDER BY id")["rows"] for name in ("orders", "copies")]

    call("sql", query="DROP TABLE parts")
    call("sql", query="CREATE TABLE copies (id integer PRIMARY KEY, item varchar(20))")
    call("sql", query="INSERT INTO copies VALUES (1, 'old'), (2, 'old')")
    write = propose("sql", query=query)
    call("sql", query="INSERT INTO orders VALUES (4, 'saucer', 1), (5, 'spoon', 1)")
    before = contents()
    with pytest.raises(TooManyRows, match="5 rows where 3 were counted"):
        write.run()
    assert contents() == before
    assert "warning" not in propose("sql", query=query).run()


@pytest.mark.parametrize("writable", ["sqlite"], indirect=True)
def test_sqlite_counts_no_rows_of_triggers_but_those_of_a_view(writable, propose, call):
    setup = """
        CREATE TABLE log (n); CREATE VIEW priced AS SELECT * FROM orders WHERE price;
        CREATE TRIGGER noted AFTER UPDATE ON orders BEGIN INSERT INTO log SELECT id FROM orders; END;
        CREATE TRIGGER through INSTEAD OF DELETE ON priced BEGIN DELETE FROM orders WHERE id = old.id; END
    """
    call("sql", query=setup)
    write = propose("sql", query="DELETE FROM priced WHERE id > 0")
    assert call("sql", query="UPDATE orders SET price = 1 WHERE id = 2") == {"rows_affected": 1}
    with pytest.raises(TooManyRows, match="stopped, as it would affect 3 rows"):
        write.run()


def test_mysql_never_calls_a_write_rolled_back_that_was_not(mysql, mariadb, propose, call, monkeypatch):
    other, execute = mariadb[0], MySQLSession.execute
    other.query("CREATE TABLE log ENGINE = MyISAM SELECT id FROM orders")
    other.query("CREATE TRIGGER noted AFTER DELETE ON orders FOR EACH ROW INSERT INTO log VALUES (old.id)")
    deletion = propose("sql", query="DELETE FROM orders WHERE id > 2")
    emptying = propose("sql", query="DELETE FROM log WHERE id > 0")
    other.query("INSERT INTO orders VALUES (4, 'saucer', 1)")
    with pytest.raises(NoAnswer, match="only a part"):
        deletion.run()
    with pytest.raises(TooManyRows, match="stopped, as it would affect 5 rows"):
        emptying.run()

    def after_another_writer(session, statement):
        if statement.startswith("DELETE"):
            other.query("INSERT INTO log VALUES (8), (9)")
        return execute(session, statement)

    monkeypatch.setattr(MySQLSession, "execute", after_another_writer)
    result = call("sql", query="DELETE FROM log WHERE id > 0")
    assert (result["rows_affected"], "7 rows where 5 were counted" in result["warning"]) == (7, True)


def test_mysql_commits_no_overrun_for_the_sake_of_another_table(mysql, mariadb, propose, call, monkeypatch):
    other, execute = mariadb[0], MySQLSession.execute
    other.query("CREATE TABLE log (n int) ENGINE = MyISAM")
    write = propose("sql", query="INSERT INTO log VALUES (1); UPDATE orders SET item = 'gone' WHERE id > 2")

    def after_another_writer(session, statement):
        if "INSERT INTO log" in statement:
            other.query("INSERT INTO orders VALUES (4, 'saucer', 1)")
        return execute(session, statement)

    monkeypatch.setattr(MySQLSession, "execute", after_another_writer)
    with pytest.raises(NoAnswer, match="only a part"):
        write.run()
    assert call("sql", query="SELECT id FROM orders WHERE item = 'gone'")["rows"] == []
