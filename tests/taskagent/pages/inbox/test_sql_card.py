import re
import sqlite3
from contextlib import closing

import pytest
from django.utils.html import strip_tags

from approvals.models import Action, Revision
from taskagent.tools.models import Connection
from tests.driving import pending, start


@pytest.fixture
def propose_sql(settings, model, operator):
    path = settings.WORKSPACE / "shop.db"
    Connection.objects.create(
        kind="sql", name="shop", options={"engine": "sqlite", "path": str(path), "writable": True}
    )
    with closing(sqlite3.connect(path)) as link:
        link.executescript("""
            CREATE TABLE bills (id integer PRIMARY KEY, payee text NOT NULL, note text, cents integer);
            INSERT INTO bills VALUES (1, 'Ada', NULL, 100), (2, 'Bo', 'NULL', 0), (3, 'Cy', '<b>', 5);
        """)

    def propose(query):
        model.play([("sql", {"query": query})])
        return start(operator)

    return propose


@pytest.fixture
def card(client, operator):
    client.force_login(operator)
    return lambda task: client.get(f"/inbox/{pending(task)[0].action_id}").text


def words(page):
    return " ".join(strip_tags(re.sub("</t[hd]>", " | ", page)).split())


def test_old_stands_beside_new(propose_sql, card):
    text = words(card(propose_sql("UPDATE bills SET cents = cents * 2, note = note WHERE id < 3")))
    assert "Affects 2 rows of bills 66.6% of its 3 rows 1 of the 2 matched really changes" in text
    assert "1 | 100 | 200 | NULL | no change | 2 | 0 | no change | “NULL” | no change |" in text


def test_each_statement_has_its_rows(propose_sql, card):
    page = card(propose_sql("DELETE FROM bills WHERE id = 3; INSERT INTO bills (payee, note) VALUES ('Di', date())"))
    assert "1 row is removed id | payee | note | cents | 3 | Cy | &lt;b&gt; | 5 |" in words(page)
    assert "Statement 2 Affects 1 row" in words(page)
    assert "set by the database | Di | known only when it runs | NULL |" in words(page)


def test_a_preview_without_cells_is_drawn(propose_sql, card):
    task = propose_sql("DELETE FROM bills WHERE id = 1")
    sample = {"columns": ["id", "payee"], "rows": [{"id": 1, "payee": "Ada"}]}
    stored = {
        "kind": "sql",
        "connection": "shop",
        "table": "bills",
        "count": 1,
        "sample": sample,
        "uncounted": ["Odd."],
    }
    Revision.objects.update(preview=stored)
    assert "Affects 1 row of bills id | payee | 1 | Ada | Odd." in words(card(task))


def test_a_change_that_must_fail_goes_back_to_the_agent(propose_sql):
    task = propose_sql("UPDATE bills SET payee = note")
    assert not pending(task)
    action = Action.objects.get(tool="sql")
    assert not action.is_asked
    assert "bills.payee is NOT NULL, and would be left with no value. One such row has id = 1." in action.error


def test_an_edit_that_must_fail_is_kept_with_the_reason(propose_sql, send):
    [step] = pending(propose_sql("UPDATE bills SET payee = 'x'"))
    page = send(f"/inbox/{step.action_id}?mode=edit", {"argument-0": "UPDATE bills SET payee = note"})
    assert "bills.payee is NOT NULL" in page.text
    assert "UPDATE bills SET payee = note</textarea>" in page.text
    assert pending(step.task)
