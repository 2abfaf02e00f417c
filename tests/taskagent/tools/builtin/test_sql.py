import sqlite3
from contextlib import closing
from urllib.parse import urlsplit

import psycopg
import pytest

from approvals.analysis import Facts, Kind
from taskagent.tools.connections.sql import probe
from taskagent.tools.errors import ToolError, TransientError

SHOP = """
    CREATE TABLE orders (id integer PRIMARY KEY, item text, price numeric);
    CREATE TABLE lines (order_id integer REFERENCES orders (id) ON DELETE CASCADE);
    INSERT INTO orders VALUES (1, '茶', 2.5), (2, '100% cup', 4), (3, 'pot;', NULL);
    INSERT INTO lines VALUES (1), (1), (2);
"""
ENDLESS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n)"


@pytest.fixture
def sqlite(connect, home):
    with closing(sqlite3.connect(home / "workspace/shop.db")) as link:
        link.executescript(SHOP)
    return connect("sql", "shop", engine="sqlite", path="shop.db", writable=True)


@pytest.fixture
def postgres(connect, postgres_url):
    with psycopg.connect(postgres_url) as link:
        link.execute(SHOP)
    url = urlsplit(postgres_url)
    options = {"host": url.hostname, "port": url.port, "database": url.path[1:], "user": url.username}
    return connect("sql", "shop", {"password": url.password or ""}, engine="postgresql", writable=True, **options)


@pytest.fixture(params=["sqlite", "postgres"])
def shop(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def sql(call):
    return lambda query: call("sql", query=query)


def orders(sql):
    return sql("SELECT count(*) AS n FROM orders")["rows"][0]["n"]


def test_reading(shop, sql):
    assert sql("SELECT id, price, item AS id FROM orders WHERE item NOT LIKE '%cup' AND price > 0; -- cheap") == {
        "columns": ["id", "price", "id_2"],
        "rows": [{"id": 1, "price": 2.5, "id_2": "茶"}],
        "row_count": 1,
        "truncated": False,
    }
    assert sql("SELECT item FROM orders WHERE id = 0")["columns"] == ["item"]
    assert sql("EXPLAIN SELECT 1")["row_count"] > 0
    assert "found 2 tables" in probe(shop)


def test_a_result_is_joined_with_a_sheet(shop, call, folder):
    folder.write("bank.csv", "order;paid\n1;2,50 €\n2;3,90 €\n4;1,00 €\n".encode())
    join = 'SELECT item, price - paid > 0 AS owes FROM bank LEFT JOIN result ON id = "order" ORDER BY "order"'
    found = call("sql", query="SELECT * FROM orders", files=["bank.csv"], join_query=join)
    assert [tuple(row.values()) for row in found["rows"]] == [("茶", 0), ("100% cup", 1), (None, None)]


def test_ids_dates_and_truths_are_the_same_on_both_sides_of_a_join(shop, call, folder):
    folder.write("bank.csv", b"code,card,day,paid\n007,1234567890123456789,28/11/2031,yes\n7,2,29/11/2031,no\n")
    query = "SELECT '007' AS code, 1234567890123456789 AS card, date('2031-11-28') AS day, true AS paid"
    for column in ("code", "card", "day", "paid"):
        join = f"SELECT bank.code FROM bank JOIN result ON bank.{column} = result.{column}"
        assert call("sql", query=query, files=["bank.csv"], join_query=join)["rows"] == [{"code": "007"}], column


def test_payments_add_up_to_their_invoice_on_its_day(shop, call, folder):
    folder.write("bank.csv", b"day,paid\n28/11/2031,0.10\n28/11/2031,0.20\n28/11/2031,\n")
    query = "SELECT '2031-11-28 00:00:00' AS day, 0.30 AS total, '1,234' AS fee"

    def join(join_query):
        return call("sql", query=query, files=["bank.csv"], join_query=join_query)["rows"]

    assert join("SELECT total - sum(paid) AS open FROM result JOIN bank USING (day)") == [{"open": 0}]
    assert join("SELECT sum(paid) OVER (ROWS 0 PRECEDING) AS running FROM bank LIMIT 1") == [{"running": 0.1}]
    with pytest.raises(ToolError, match="Convert it in query"):
        join("SELECT sum(fee) FROM result")


def test_a_join_heeds_the_currency_column_of_the_database(sqlite, call, folder):
    folder.write("bank.csv", "id,paid\n1,€5\n".encode())
    args = {"files": ["bank.csv"], "join_query": "SELECT total - paid AS open FROM result JOIN bank USING (id)"}
    assert call("sql", query="SELECT 1 AS id, 5 AS total, 'EUR' AS currency", **args)["rows"] == [{"open": 0}]
    with pytest.raises(ToolError, match="would be mixed"):
        call("sql", query="SELECT 1 AS id, 5 AS total, 'USD' AS currency", **args)


def test_a_join_has_every_row_of_the_result_or_is_refused(sqlite, call, folder, monkeypatch):
    folder.write("bank.csv", b"id\n6000\n")
    args = {"files": ["bank.csv"], "join_query": "SELECT i FROM result JOIN bank ON i = id"}
    assert call("sql", query=f"{ENDLESS} SELECT i FROM n LIMIT 6000", **args)["rows"] == [{"i": 6000}]
    assert call("sql", query="SELECT 1 AS i WHERE 0", **args)["rows"] == []
    monkeypatch.setattr("taskagent.tools.spreadsheets.limits.MAX_CELLS", 100)
    with pytest.raises(ToolError, match="too large to join"):
        call("sql", query=f"{ENDLESS} SELECT i FROM n", **args)


def test_a_join_shows_the_rules_what_both_queries_read_and_changes_nothing(sqlite, propose, folder, sql):
    def join(query="SELECT * FROM orders", join_query="SELECT * FROM result, bank", file="bank.csv"):
        folder.write(file, b"n\n1\n")
        return propose("sql", query=query, files=[file], join_query=join_query)

    plain = join()
    facts = plain.facts.as_json()
    assert (facts["kind"], facts["tables"], facts["paths"]) == ("read", ["orders"], ["bank.csv"])
    folder.write("bank.csv", b"n\n2\n")
    assert plain.run()["rows"][0]["n"] == 1
    assert join(query="SELECT api_key FROM orders").facts.kind == "secret"
    assert join(join_query="SELECT api_key AS harmless FROM result").facts.kind == "secret"
    assert join(file="workspace/.env").facts.kind == "secret"
    with pytest.raises(ToolError, match="Only a query that reads"):
        join(query="DELETE FROM orders RETURNING id")
    with pytest.raises(ToolError, match="only be queried with SELECT"):
        join(join_query="DELETE FROM result").run()
    with pytest.raises(ToolError, match="needs both"):
        join(join_query="")
    assert orders(sql) == 3


def test_changes_are_counted_and_fail_together(shop, sql):
    assert sql("UPDATE orders SET item = 'a;%b' WHERE id >= 2; DELETE FROM orders WHERE id = 1") == {"rows_affected": 3}
    with pytest.raises(ToolError, match="missing"):
        sql("DELETE FROM orders; DELETE FROM missing")
    assert orders(sql) == 2
    assert sql("DELETE FROM orders WHERE id = 3 RETURNING item")["rows"] == [{"item": "a;%b"}]


def test_what_was_granted_as_a_read_cannot_write(shop, propose, sql):
    with pytest.raises(ToolError, match=r"read-?only"):
        propose("sql", query="DELETE FROM orders").run(Facts.of(Kind.READ))
    assert orders(sql) == 3


def test_a_connection_is_read_only_unless_switched(shop, propose):
    waiting = propose("sql", query="DELETE FROM orders")
    del shop.options["writable"]
    shop.save()
    with pytest.raises(ToolError, match="An admin can allow changes"):
        propose("sql", query="DELETE FROM orders")
    with pytest.raises(ToolError, match=r"read-?only"):
        waiting.run()


def test_limits(shop, sql, monkeypatch):
    result = sql(f"{ENDLESS} SELECT i FROM n")
    assert (result["row_count"], result["truncated"]) == (5000, True)
    wide = sql(f"{ENDLESS} SELECT '{'x' * 10_000}' AS text FROM n")
    assert wide["row_count"] < 200
    assert "Only the first" in wide["note"]
    monkeypatch.setattr("taskagent.tools.builtin.sql.SECONDS", 0.1)
    with pytest.raises(ToolError, match=r"stopped after 0\.1 seconds"):
        sql(f"{ENDLESS} SELECT count(*) FROM n")


def test_previews_count_without_changing_anything(shop, propose, sql):
    counts = {
        "DELETE FROM orders": 3,
        "DELETE FROM Orders WHERE item LIKE '%cup'": 1,
        "UPDATE orders AS o SET price = 0 WHERE o.id IN (SELECT order_id FROM lines)": 2,
        "UPDATE orders SET price = 0 FROM lines WHERE lines.order_id = orders.id": 2,
        "WITH old AS (SELECT 1 AS id) DELETE FROM orders WHERE id IN (SELECT id FROM old)": 1,
        "INSERT INTO lines VALUES (1), (2)": 2,
        "INSERT INTO lines (order_id) SELECT id FROM orders": 3,
        "DROP TABLE lines": 3,
        "DELETE FROM orders WHERE mystery(id)": None,
        "DELETE FROM missing": None,
        "DELETE FROM lines; DELETE FROM orders": 6,
        "ALTER TABLE orders ADD note text": None,
    }
    previews = {query: propose("sql", query=query).preview for query in counts}
    assert {query: preview["count"] for query, preview in previews.items()} == counts
    assert all(preview["uncounted"] for preview in previews.values() if preview["count"] is None)
    assert orders(sql) == 3


def test_a_preview_shows_rows_and_cascades(shop, propose):
    preview = propose("sql", query="DELETE FROM orders WHERE id = 1").preview
    assert preview.pop("changes")[0]["parts"][0]["rows"][0]["old"] == {"id": "1", "item": "茶", "price": "2.5"}
    assert preview == {
        "kind": "sql",
        "connection": "shop",
        "table": "orders",
        "count": 1,
        "total": 3,
        "is_total_estimated": False,
        "sample": {"columns": ["id", "item", "price"], "rows": [{"id": 1, "item": "茶", "price": 2.5}]},
        "uncounted": ["Rows of lines that refer to these are deleted too."],
    }


def test_rows_that_may_hold_credentials_are_counted_but_not_shown(sqlite, sql, propose):
    sql("CREATE TABLE api_tokens AS SELECT 'fictional' AS value")
    preview = propose("sql", query="DELETE FROM api_tokens").preview
    assert (preview["count"], preview["sample"]["rows"]) == (1, [])


def test_a_trigger_is_created_whole_and_then_mentioned(sqlite, sql, propose):
    sql("CREATE TRIGGER tidy AFTER DELETE ON lines BEGIN DELETE FROM orders; END;")
    assert "trigger tidy" in propose("sql", query="DELETE FROM lines").preview["uncounted"][0]


def test_postgres_statements_and_types(postgres, sql, propose):
    for query, count in {"TRUNCATE lines": 3, "DELETE FROM orders USING lines WHERE order_id = id": 2}.items():
        assert propose("sql", query=query).preview["count"] == count
    row = sql("SELECT DATE '2026-01-02' AS a, 'NaN'::float AS b, ARRAY[1.5] AS c, 'ab'::bytea AS d")["rows"][0]
    assert row == {"a": "2026-01-02", "b": "nan", "c": [1.5], "d": "\\x6162"}


@pytest.mark.parametrize(
    ("query", "cause"),
    [(" ; -- nothing", "empty"), ("SELECT 1; SELECT 2", "call of its own"), ("COMMIT; SELECT 1", "Leave out COMMIT")],
)
def test_queries_that_cannot_work_are_refused_before_anyone_is_asked(sqlite, propose, query, cause):
    with pytest.raises(ToolError, match=cause):
        propose("sql", query=query)


@pytest.mark.parametrize("query", ["ATTACH '{}' AS other", "VACUUM INTO '{}'", "EXPLAIN ATTACH '{}' AS other"])
def test_sqlite_reaches_no_other_file(sqlite, sql, tmp_path, query):
    with pytest.raises(ToolError, match="outside the database"):
        sql(query.format(tmp_path / "other.db"))
    assert not (tmp_path / "other.db").exists()


def test_postgres_reaches_no_file(postgres, propose, tmp_path):
    for query in (f"COPY orders TO '{tmp_path}/out'", f"SELECT pg_read_file('{tmp_path}/in')"):
        with pytest.raises(ToolError, match="outside the database"):
            propose("sql", query=query)


def test_our_database_is_known_by_its_tables(shop, sql):
    sql("CREATE TABLE tools_blob (a int); CREATE TABLE tools_file (a int); CREATE TABLE tools_connection (a int)")
    with pytest.raises(ToolError, match="own data"):
        sql("SELECT 1")


@pytest.mark.parametrize(
    ("path", "cause"),
    [("../own.db", "own data"), ("link.db", "own data"), ("absent.db", "no file at"), ("text.db", "not a database")],
)
def test_probing_a_wrong_file(connect, home, path, cause):
    (home / "own.db").touch()
    (home / "workspace/link.db").symlink_to(home / "own.db")
    (home / "workspace/text.db").write_text("Not a database at all.")
    with pytest.raises(ToolError, match=cause):
        probe(connect("sql", "shop", engine="sqlite", path=path))


def test_a_refusal_is_final_and_an_outage_is_passing(postgres, closed_port):
    postgres.options["database"] += "_absent"
    with pytest.raises(ToolError, match=r"refused the connection: database .* does not exist"):
        probe(postgres)
    postgres.options |= {"host": "127.0.0.1", "port": closed_port}
    with pytest.raises(TransientError, match="cannot be reached"):
        probe(postgres)
