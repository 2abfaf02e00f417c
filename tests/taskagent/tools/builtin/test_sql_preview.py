"""A preview is compared with what its statement really does, on each database."""

import random
import sqlite3
from collections import Counter
from contextlib import closing

import psycopg
import pymysql
import pytest

from approvals.proposal import preview_drift
from taskagent.tools.builtin import sql_preview
from taskagent.tools.builtin.sql_preview import cells, preview_write
from taskagent.tools.connections.sql import database
from taskagent.tools.errors import ToolError
from tests.taskagent.tools.builtin.test_databases import mysql, postgres, sqlite  # noqa: F401

SCHEMA = [
    """CREATE TABLE items (
        id integer PRIMARY KEY, name varchar(30) NOT NULL, stock integer DEFAULT 7, price decimal(8, 2),
        note varchar(30), code varchar(9) UNIQUE, CONSTRAINT in_stock CHECK (stock >= 0))""",
    "CREATE TABLE offers (item integer, amount decimal(8, 3))",
    """INSERT INTO items VALUES (1, 'cup', 3, 2.25, NULL, 'a'), (2, '007', 0, 10, 'NULL', 'b'),
        (3, 'Pot', NULL, 0.05, 'x', NULL), (4, 'jug', 12, NULL, '', 'd'), (5, '茶', 5, 7.5, 'x', 'e')""",
    "INSERT INTO offers VALUES (1, 1.005), (2, 2.5), (2, 3.5), (4, NULL), (9, 0.125)",
]
COLUMNS = ["id", "name", "stock", "price", "note", "code"]
EXPRESSIONS = {
    "name": ["upper(name)", "note", "'cup'", "stock", "coalesce(note, 'none')", "12.50"],
    "stock": ["stock - 4", "stock * 1.5", "price", "'8'", "NULL", "stock / 2", "2.5e0", "id"],
    "price": ["price * 1.19", "stock / 3.0", "'1.005'", "price", "(SELECT max(amount) FROM offers WHERE item = id)"],
    "note": ["name", "NULL", "price", "CASE WHEN stock > 3 THEN 'many' ELSE note END", "'it''s, from'"],
}
FILTERS = ["id > 0", "id = 2", "stock > 2", "note IS NULL", "name = 'pot'", "id IN (SELECT item FROM offers)", "id < 0"]


class BreaksConstraint(Exception):
    pass


class Shop:
    def __init__(self, connection, link):
        self.database, self.link = database(connection), link
        self.dialect = self.database.dialect

    def run(self, *statements):
        with closing(self.link.cursor()) as cursor:
            for statement in statements:
                cursor.execute(statement)
            return list(cursor.fetchall()) if cursor.description else cursor.rowcount

    def items(self):
        rows = (dict(zip(COLUMNS, map(cells.as_text, row), strict=True)) for row in self.run("SELECT * FROM items"))
        return {row["id"]: row for row in rows}

    def preview(self, query):
        preview, breach = preview_write(self.database, self.database.statements(query))
        if breach:
            raise BreaksConstraint(breach.why)
        return preview

    def change(self, query):
        return self.preview(query)["changes"][-1]

    def cell(self, query):
        """The state and the new value of the first cell that is set."""
        part = self.change(query)["parts"][0]
        return part["rows"][0]["states"][0], part["rows"][0]["new"].get(part["columns"][0])


@pytest.fixture(params=["sqlite", "postgres", "mysql"])
def shop(request, db, home, monkeypatch):
    monkeypatch.setattr(sql_preview, "PREVIEW_SECONDS", 60)
    connection = request.getfixturevalue(request.param)
    if request.param == "sqlite":
        link = sqlite3.connect(home / "workspace/shop.db", isolation_level=None)
    elif request.param == "postgres":
        link = psycopg.connect(request.getfixturevalue("postgres_url"), autocommit=True)
    else:
        root = request.getfixturevalue("mariadb")[0]
        root.query("SET GLOBAL sql_mode = 'STRICT_TRANS_TABLES,PIPES_AS_CONCAT'")
        link = pymysql.connect(unix_socket=root.unix_socket, user="root", database="shop", autocommit=True)
    with closing(link):
        shop = Shop(connection, link)
        shop.run(*SCHEMA)
        yield shop
        if request.param == "mysql":
            shop.run("SET GLOBAL sql_mode = 'ANSI'")


def only(*engines):
    return pytest.mark.parametrize("shop", engines, indirect=True)


def draw_statement(draw, dialect):
    is_mysql, where = dialect == "mysql", draw.choice(FILTERS)
    settings = {name: draw.choice(EXPRESSIONS[name]) for name in draw.sample(sorted(EXPRESSIONS), draw.randint(1, 3))}
    sets = ", ".join(f"{name} = {value}" for name, value in settings.items())
    choices = [["'new'"] * 6 + ["5", "NULL"], ["1", "2.5", "'3'", "NULL", "4", "6", "-1"], ["1.005", "'2'", "NULL"]]
    codes = draw.sample(["NULL", "NULL", "'a'", "'y'", "'z'", "'w'"], 2)

    def rows(ids):
        listed = zip(draw.sample(ids, 2), codes, strict=True)
        return ", ".join(f"({id}, {', '.join(map(draw.choice, choices))}, {code})" for id, code in listed)

    into, some = "INTO items (id, name, stock, price, code) VALUES", [1, 2, 3, 6, 7]
    forms = [
        *[f"UPDATE items SET {sets} WHERE {where}"] * 5,
        f"DELETE FROM items WHERE {where}",
        f"INSERT {into} {rows([6, 7, 8])}",
        f"INSERT INTO items (id, name, price) SELECT id + 10, coalesce(note, code), price / 3 FROM items WHERE {where}",
        f"UPDATE items SET stock = stock + 1 WHERE id = {draw.randint(1, 5)}; UPDATE items SET {sets} WHERE id = 2",
        f"DELETE FROM offers WHERE item = 1; UPDATE items SET {sets} WHERE {where}",
    ]
    if dialect != "postgres":
        forms += [f"REPLACE {into} {rows(some)}", f"INSERT {'' if is_mysql else 'OR'} IGNORE {into} {rows(some)}"]
    if is_mysql:
        forms += [
            f"INSERT {into} {rows(some)} ON DUPLICATE KEY UPDATE stock = stock - VALUES(stock), note = stock",
            f"UPDATE items i JOIN offers o ON o.item = i.id SET i.price = o.amount WHERE {where}",
            f"UPDATE offers, items SET price = amount WHERE item = id AND {where}",
            "INSERT INTO items (id, name, stock, price) SELECT id + 10, name, 1, 1 FROM items",
            f"DELETE items FROM offers LEFT JOIN items ON item = id WHERE {where}",
            f"UPDATE items SET {sets} ORDER BY id DESC LIMIT 2",
        ]
    else:
        forms += [
            f"""INSERT {into} {rows(some)} ON CONFLICT (id)
                DO UPDATE SET stock = items.stock - excluded.stock, price = excluded.price WHERE items.id != 2""",
            f"INSERT {into} {rows(some)} ON CONFLICT DO NOTHING",
            f"UPDATE items SET price = amount FROM offers WHERE item = id AND {where}",
            f"UPDATE items SET ({', '.join(settings)}, code) = ({', '.join(settings.values())}, NULL) WHERE {where}",
            "UPDATE items SET (stock, price) = (SELECT count(*), sum(amount) FROM offers WHERE item = id)",
        ]
    if dialect == "postgres":
        forms += [
            f"WITH done AS (UPDATE items SET {sets} WHERE {where} RETURNING id) SELECT count(*) FROM done",
            f"""WITH gone AS (DELETE FROM offers WHERE item < 3 RETURNING item)
                UPDATE items SET {sets} WHERE id IN (SELECT item FROM gone)""",
            f"""MERGE INTO items USING (SELECT item, max(amount) AS most FROM offers GROUP BY 1) o ON item = id
                WHEN MATCHED AND most > {draw.randint(1, 3)} THEN DELETE WHEN MATCHED THEN UPDATE SET {sets}
                WHEN NOT MATCHED THEN INSERT (id, name, price) VALUES (item, 'merged', most)""",
        ]
    return draw.choice(forms)


def outcome(shop, query):
    """The rows before and after its last statement, or the database's error. Nothing is kept."""
    *earlier, last = shop.database.statements(query)
    try:
        shop.run("BEGIN", *earlier)
        before = shop.items()
        shop.run(last)
        return before, shop.items()
    except (sqlite3.Error, psycopg.Error, pymysql.Error) as error:
        return str(error)
    finally:
        shop.run("ROLLBACK")


def compare(change, before, after):
    """Checks every claim of a change, and returns how many new values were given as exact."""
    reached, moved, exact = set(), set(), 0
    for part in change["parts"]:
        for row in part["rows"]:
            reached.add(key := (row["old"] or row["new"])["id"])
            if "approximate" in row["states"]:
                continue
            moved.add(new_key := row["new"].get("id", key))
            assert (key in before, new_key in after) == (part["verb"] != "insert", part["verb"] != "delete")
            if not change["notes"]:
                assert row["old"].items() <= before.get(key, {}).items()
            assert row["new"].items() <= after.get(new_key, {}).items()
            exact += len(row["new"])
        if part["changed"] is not None:
            assert part["changed"] == sum(
                before[row["old"]["id"]] != after.get(row["old"]["id"]) for row in part["rows"]
            )
    assert len(reached) == change["count"]
    assert {key for key in before | after if before.get(key) != after.get(key)} <= reached | moved
    return exact


def test_a_preview_says_what_really_happens(shop):
    draw, seen = random.Random(21), Counter()
    for _ in range(45):
        query = draw_statement(draw, shop.dialect)
        print(query, real := outcome(shop, query))
        try:
            change = shop.change(query)
        except BreaksConstraint:
            assert isinstance(real, str)
            seen["refused"] += 1
            continue
        if isinstance(real, str):
            is_foreseeable = any(word in real.lower() for word in ("not null", "not-null", "be null", "in_stock"))
            assert change["notes"] or not is_foreseeable or " LIMIT " in query
        elif change["is_exact"]:
            seen["values"] += compare(change, *real)
            seen["compared"] += 1
    assert seen["refused"] >= 3
    assert seen["compared"] >= 20
    assert seen["values"] >= 50


def test_an_update_shows_the_key_and_the_columns_that_are_set(shop):
    preview = shop.preview("UPDATE items SET note = 'x' WHERE id IN (1, 3)")
    assert (preview["count"], preview["total"], preview["is_total_estimated"]) == (2, 5, False)
    [part] = preview["changes"][0]["parts"]
    assert (part["key"], part["columns"], part["changed"]) == (["id"], ["note"], 1)
    assert part["rows"] == [
        {"old": {"id": "1", "note": None}, "new": {"note": "x"}, "states": ["exact"]},
        {"old": {"id": "3", "note": "x"}, "new": {"note": "x"}, "states": ["same"]},
    ]
    assert shop.cell("UPDATE items SET note = name || '!' WHERE id = 1") == ("exact", "cup!")


def test_what_cannot_be_known_is_said_and_never_drifts(shop):
    chance = "rand()" if shop.dialect == "mysql" else "random()"
    for query, state in {
        "UPDATE items SET note = CURRENT_TIMESTAMP": "volatile",
        f"UPDATE items SET price = {chance}": "volatile",
        "UPDATE items SET name = mystery(name)": "unevaluated",
        f"INSERT INTO offers SELECT {chance}, id FROM items": "volatile",
    }.items():
        assert shop.cell(query) == (state, None)
        assert preview_drift(shop.preview(query), shop.preview(query)) == ""
    by_chance = shop.preview(f"DELETE FROM items WHERE {chance} > 0.5")
    assert (by_chance["changes"][0]["is_exact"], by_chance["sample"]["rows"]) == (False, [])


def test_a_breach_names_its_constraint_and_a_row(shop):
    with pytest.raises(BreaksConstraint, match=r"items\.name is NOT NULL.* One such row has id = 1\."):
        shop.preview("UPDATE items SET name = note")
    with pytest.raises(BreaksConstraint, match=r"in_stock CHECK .* One such row has id = 2\."):
        shop.preview("DELETE FROM offers; UPDATE items SET stock = stock - 1")
    with pytest.raises(BreaksConstraint, match=r"with no value\.$"):  # what a query has read is not given away
        shop.preview("INSERT INTO items (id) SELECT item + 100 FROM offers")
    mended = shop.change("UPDATE items SET stock = (SELECT count(*) FROM offers); UPDATE items SET stock = stock - 1")
    assert "An earlier statement" in mended["notes"][0]
    assert "It may fail" in mended["notes"][1]


def test_a_later_statement_is_counted_after_plain_changes_to_its_table(shop):
    earlier = "DELETE FROM items WHERE id = 1; UPDATE items SET stock = 9, note = CURRENT_DATE WHERE id < 4"
    change = shop.change(f"{earlier}; UPDATE items SET stock = stock - 1 WHERE stock = 9")
    assert (change["count"], change["is_exact"]) == (2, False)
    assert [(row["old"]["stock"], row["new"]["stock"]) for row in change["parts"][0]["rows"]] == [("9", "8")] * 2
    assert change["notes"] == ["This supposes that the earlier statements of the call do as they are shown to."]
    assert "as they are now" in shop.change(f"{earlier}; DELETE FROM items WHERE note = 'x'")["notes"][0]


def test_a_trigger_that_may_mend_a_row_leaves_it_to_a_person(shop):
    head = "CREATE TRIGGER mend BEFORE UPDATE ON items FOR EACH ROW"
    function = "CREATE FUNCTION mend() RETURNS trigger AS 'BEGIN NEW.name = 1; RETURN NEW; END' LANGUAGE plpgsql"
    triggers = {
        "sqlite": [f"{head} BEGIN SELECT RAISE(IGNORE); END"],
        "postgres": [function, f"{head} EXECUTE FUNCTION mend()"],
        "mysql": [f"{head} SET NEW.name = 1"],
    }
    shop.run(*triggers[shop.dialect])
    assert shop.cell("UPDATE items SET name = NULL") == ("approximate", None)
    assert not isinstance(outcome(shop, "UPDATE items SET name = NULL"), str)
    with pytest.raises(BreaksConstraint):
        shop.preview("INSERT INTO items (id) VALUES (8)")


@only("mysql")
def test_mysql_refuses_nothing_that_the_server_may_let_through(shop):
    assert shop.change("UPDATE IGNORE items SET name = NULL")["count"] == 5
    assert shop.cell("UPDATE items SET stock = 'many'") == ("misfit", None)
    shop.run("SET GLOBAL check_constraint_checks = 0")
    try:
        assert shop.cell("UPDATE items SET stock = -1") == ("exact", "-1")
    finally:
        shop.run("SET GLOBAL check_constraint_checks = 1")
    shop.run("SET GLOBAL sql_mode = ''")
    assert shop.cell("UPDATE items SET name = NULL") == ("approximate", None)


@only("sqlite")
def test_sqlite_checks_go_by_affinity_and_collation(shop):
    shop.run(
        """CREATE TABLE tags (id integer PRIMARY KEY, size integer CHECK (size > '5'),
            state text COLLATE NOCASE CHECK (state IN ('open')))""",
        "CREATE TABLE lax (name text NOT NULL ON CONFLICT IGNORE)",
    )
    assert shop.cell("INSERT INTO tags (size, state) VALUES ('10', 'OPEN')") == ("automatic", None)
    assert shop.change("INSERT INTO lax VALUES (NULL)")["notes"]
    assert not shop.change("UPDATE OR IGNORE items SET name = NULL")["is_exact"]
    with pytest.raises(BreaksConstraint, match="size > '5'"):
        shop.preview("INSERT INTO tags (size) VALUES ('4')")


@only("postgres")
def test_postgres_sequences_domains_and_nested_changes(shop):
    shop.run("CREATE DOMAIN age AS integer CHECK (VALUE > 0)", "CREATE TABLE pets (id serial, age age, tags text[])")
    for query in (
        "INSERT INTO pets (age) VALUES (1)",
        "INSERT INTO pets VALUES (nextval('pets_id_seq'))",
        "INSERT INTO pets SELECT nextval('pets_id_seq'), id FROM items",
    ):
        assert shop.cell(query) == ("automatic", None)
    assert shop.run("SELECT is_called FROM pets_id_seq") == [(False,)]
    with pytest.raises(BreaksConstraint, match="age_check"):
        shop.preview("INSERT INTO pets (age) VALUES (0)")
    moved = shop.preview("WITH gone AS (DELETE FROM items RETURNING *) INSERT INTO offers SELECT id, price FROM gone")
    assert [(one["count"], one["is_reported"]) for one in moved["changes"]] == [(5, False), (5, True)]
    copied = "WITH items AS (UPDATE offers SET item = 1 RETURNING item AS id) INSERT INTO pets SELECT id FROM items"
    assert shop.change(copied)["count"] is None
    failed = shop.change("UPDATE items SET stock = 1 / stock")
    assert (failed["count"], "division by zero" in failed["notes"][0]) == (5, True)


def test_a_later_statement_is_exact_only_if_no_earlier_one_can_reach_it(shop):
    shop.run("CREATE VIEW offered AS SELECT item FROM offers")
    exact = {
        "DELETE FROM offers; DELETE FROM items": True,
        "DELETE FROM items WHERE id = 1; DELETE FROM items WHERE id = 2": True,
        "DELETE FROM items WHERE id < 3; DELETE FROM items WHERE id = 2": False,
        "UPDATE items SET stock = 1; DELETE FROM items WHERE stock = 1": False,
        "DELETE FROM offers; DELETE FROM items WHERE id IN (SELECT item FROM offered)": False,
        "DELETE FROM orders; DELETE FROM parts": False,
        "UPDATE offers SET item = mystery(); DELETE FROM items": False,
    }
    assert {query: shop.change(query)["is_exact"] for query in exact} == exact


@only("sqlite")
def test_credentials_stay_out_of_the_cells(shop):
    shop.run("CREATE TABLE users (id integer PRIMARY KEY, bio text, password text)")
    shop.run("INSERT INTO users VALUES (1, '', 'fictional-word')")
    for query in (
        "UPDATE users SET bio = password",
        "UPDATE users SET password = 'x'",
        "DELETE FROM users",
        "INSERT INTO items (id, note, name) SELECT * FROM users",
    ):
        change = shop.change(query)
        assert "hidden" in change["parts"][0]["rows"][0]["states"]
        assert "fictional-word" not in str(change)
    assert shop.change("UPDATE items SET name = NULL WHERE EXISTS (SELECT password FROM users)")["is_hidden"]


def test_a_view_does_not_show_a_credential_under_another_name(shop):
    shop.run("CREATE TABLE users (id integer PRIMARY KEY, password text)", "INSERT INTO users VALUES (1, 'fictional')")
    shop.run("CREATE VIEW words AS SELECT id, password AS word FROM users", "CREATE VIEW ids AS SELECT id FROM users")
    shop.run("CREATE VIEW above AS SELECT * FROM words", "CREATE VIEW lettered (a, b) AS SELECT * FROM users")
    for query in (
        "UPDATE items SET note = (SELECT word FROM above)",
        "INSERT INTO items (id, name) SELECT 9, b FROM lettered",
        "DELETE FROM words",
    ):
        preview = shop.preview(query)
        assert (preview["changes"][0]["is_hidden"], "fictional" in str(preview)) == (True, False), query
    assert shop.cell("UPDATE items SET note = (SELECT max(id) FROM ids)") == ("exact", "1")


def test_a_large_table_is_estimated(shop, monkeypatch):
    monkeypatch.setattr("taskagent.tools.builtin.sql_preview.engines.engine.MAX_COUNTED", 2)
    shop.run("ANALYZE TABLE items" if shop.dialect == "mysql" else "ANALYZE items")
    preview = shop.preview("DELETE FROM items WHERE id = 1")
    assert (preview["count"], preview["total"], preview["is_total_estimated"]) == (1, 5, True)


@only("sqlite")
def test_an_approval_holds_for_the_rows_that_were_shown(shop):
    upsert = "INSERT INTO items (id, name) VALUES (6, 'new') ON CONFLICT (id) DO UPDATE SET name = 'over'"
    several = "DELETE FROM offers; DELETE FROM items WHERE name = 'cup'"
    approved = {query: shop.preview(query) for query in (upsert, several)}
    assert [preview_drift(approved[query], shop.preview(query)) for query in approved] == ["", ""]
    shop.run("UPDATE items SET id = 6 WHERE id = 1")
    assert "0 rows that exist" in preview_drift(approved[upsert], shop.preview(upsert))
    assert "other rows" in preview_drift(approved[several], shop.preview(several))


@only("sqlite")
def test_a_preview_without_cells_holds_as_before(shop):
    def stored(count, *uncounted, rows=()):
        sample = {"columns": list(rows[0]) if rows else [], "rows": list(rows)}
        return {"kind": "sql", "table": "items", "count": count, "sample": sample, "uncounted": list(uncounted)}

    several = "There is no count for several statements, as each may change what the next finds."
    clash = "Rows that clash with existing ones may be skipped, or may replace them."
    for query, approved in {
        "DELETE FROM offers; DELETE FROM items": stored(None, several),
        "INSERT OR REPLACE INTO orders VALUES (1, 'x', 1)": stored(1, clash),
        "DELETE FROM offers WHERE item = 9": stored(1, rows=[{"item": 9, "amount": 0.125}]),
        "INSERT INTO offers SELECT id*2, 1 FROM items WHERE id = 1": stored(1, rows=[{"id * 2": 2, "1": 1}]),
    }.items():
        assert preview_drift(approved, shop.preview(query)) == ""
    assert "would now affect 5" in preview_drift(stored(1), shop.preview("DELETE FROM items"))


@only("postgres")
def test_a_function_in_the_with_clause_of_listed_rows_is_not_run(shop):
    shop.run("CREATE FUNCTION mystery() RETURNS int AS 'BEGIN RETURN 4242; END' LANGUAGE plpgsql")
    change = shop.change("WITH one AS (SELECT mystery() AS n) INSERT INTO offers VALUES ((SELECT n FROM one), 1)")
    assert (change["count"], change["parts"]) == (1, [])


@only("postgres")
def test_a_credential_stays_out_when_its_column_is_not_named(shop):
    shop.run("CREATE TABLE users (id integer PRIMARY KEY, bio text, password text)")
    shop.run("INSERT INTO users VALUES (1, '', 'fictional')")
    for query in (
        "UPDATE users SET bio = users::text",
        "UPDATE users u SET bio = to_jsonb(u.*)",
        "UPDATE items SET note = u::text FROM public.users AS u",
        "UPDATE items SET note = c FROM users u (a, b, c)",
        "UPDATE items SET (stock, code, note) = (SELECT * FROM users)",
        "WITH one (a, b, c) AS (SELECT * FROM users) INSERT INTO items (id, name) SELECT 9, c FROM one",
        "INSERT INTO items (id, name, note) SELECT 9, 'a', 'b' UNION SELECT * FROM users",
    ):
        assert "fictional" not in str(shop.change(query)), query
    for query in (
        "UPDATE users AS u SET bio = u.id * 2 WHERE EXISTS (SELECT * FROM users)",
        "UPDATE items SET note = (SELECT count(*) + 1 FROM users)",
        "INSERT INTO users (id) VALUES (2)",
    ):
        assert shop.cell(query) == ("exact", "2"), query


@only("postgres")
def test_the_error_of_a_write_that_fails_does_not_quote_the_row(shop):
    for query in ("UPDATE items SET name = NULL WHERE id = 4", "UPDATE items SET stock = -1 WHERE id = 4"):
        writing = shop.database.transaction(read_only=False, seconds=60)
        with pytest.raises(ToolError, match="violates") as failure, writing as session:
            session.execute(query)
        assert "(4, " not in str(failure.value)
