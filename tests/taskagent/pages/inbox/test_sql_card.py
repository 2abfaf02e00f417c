import re
import sqlite3
from contextlib import closing

import pytest
from django.utils.html import strip_tags

from approvals.models import Action, Revision, Rule
from taskagent.tools.models import Connection
from tests.driving import approve, pending, run, start


@pytest.fixture
def propose_sql(settings, model, operator, rules):
    path = settings.WORKSPACE / "shop.db"
    Connection.objects.create(
        kind="sql", name="shop", options={"engine": "sqlite", "path": str(path), "writable": True}
    )
    with closing(sqlite3.connect(path)) as link:
        link.executescript("""
            CREATE TABLE bills (id integer PRIMARY KEY, payee text NOT NULL, note text, cents integer);
            INSERT INTO bills VALUES (1, 'Ada', NULL, 100), (2, 'Bo', 'NULL', 0), (3, 'Cy', '<b>', 5);
        """)

    def propose(*queries):
        model.play([("sql", {"query": query}) for query in queries])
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


def test_a_deny_comes_before_a_breach_and_reveals_nothing(propose_sql):
    Rule.objects.create(name="No bills", condition='"bills" in facts.targets', effect="deny", why="Shut.", position=0)
    tasks = [propose_sql(f"UPDATE bills SET payee = NULL WHERE cents > {cents}") for cents in (50, 500)]
    assert [(one.status, one.comment, one.error) for one in Action.objects.all()] == [("rejected", "Shut.", "")] * 2
    assert "NOT NULL" not in str([list(task.events.values()) for task in tasks])


@pytest.mark.parametrize(
    ("effect", "condition"),
    [("ask", '"bills" in facts.tables'), ("deny", 'facts.read_only && args.query.contains("cents")')],
)
def test_a_breach_in_rows_that_the_agent_may_not_read_is_told_only_on_the_card(propose_sql, card, effect, condition):
    Rule.objects.create(name="Private", tool="sql", condition=condition, effect=effect, position=0)
    task = propose_sql("UPDATE bills SET payee = NULL WHERE cents > 50")
    assert "It will fail. bills.payee is NOT NULL" in words(card(task))
    assert "NOT NULL" not in str(list(task.events.values()))
    own_values = propose_sql("INSERT INTO bills (id, cents) VALUES (9, 1)")
    assert "bills.payee is NOT NULL" in own_values.steps.get().action.error


def test_a_breach_that_an_earlier_call_of_the_reply_may_mend_waits_for_it(propose_sql, operator):
    task = propose_sql("UPDATE bills SET note = 'x'", "UPDATE bills SET payee = note")
    approve(pending(task)[0], operator)
    run(task)
    assert [step.action.revision.args["query"] for step in pending(task)] == ["UPDATE bills SET payee = note"]


def test_a_query_of_too_many_tokens_gets_a_clear_error(propose_sql):
    task = propose_sql(f"DELETE FROM bills WHERE id IN ({'1,' * 2500}1)")
    assert "The query is too long: it may have 5,000 words" in task.steps.get().action.error
