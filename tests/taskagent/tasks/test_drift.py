import sqlite3
from contextlib import closing

import pytest

from taskagent.tasks.decide import decide
from taskagent.tools.models import Connection
from tests.driving import approve, pending, run, start


@pytest.fixture
def shop(settings):
    path = settings.WORKSPACE / "shop.sqlite3"
    Connection.objects.create(
        kind="sql", name="shop", options={"engine": "sqlite", "path": str(path), "writable": True}
    )
    with closing(sqlite3.connect(path, isolation_level=None)) as database:
        database.execute("CREATE TABLE carts (id INTEGER PRIMARY KEY, stale INTEGER DEFAULT 1)")
        yield database


def add(shop, count):
    shop.execute("BEGIN")
    shop.executemany("INSERT INTO carts DEFAULT VALUES", [()] * count)
    shop.execute("COMMIT")


def approved_deletion(model, operator):
    model.play([("sql", {"query": "DELETE FROM carts WHERE stale"})])
    task = start(operator)
    approve(pending(task)[0], operator)
    return task


def left(shop):
    return shop.execute("SELECT COUNT(*) FROM carts").fetchone()[0]


def test_three_rows_that_became_three_thousand_are_asked_again(shop, model, operator):
    add(shop, 3)
    task = approved_deletion(model, operator)
    add(shop, 2997)
    [step] = pending(run(task))
    revision = step.action.revision
    assert (revision.number, revision.preview["count"], left(shop)) == (2, 3000, 3000)
    assert "3 rows" in revision.drift
    approve(step, operator)
    assert (run(task).status, left(shop)) == ("succeeded", 0)


def test_other_rows_than_those_shown_are_asked_again(shop, model, operator):
    add(shop, 2)
    task = approved_deletion(model, operator)
    shop.execute("UPDATE carts SET id = id + 10")
    assert "other rows" in pending(run(task))[0].action.revision.drift


def test_a_busy_table_does_not_ask_for_ever(shop, model, operator):
    add(shop, 100)
    task = approved_deletion(model, operator)
    add(shop, 2)
    assert (run(task).status, left(shop)) == ("succeeded", 0)


def test_a_file_that_changed_is_shown_again(settings, model, operator):
    (notes := settings.WORKSPACE / "notes.txt").write_text("old\n")
    model.play([("write_file", {"path": "workspace/notes.txt", "content": "new\n"})])
    task = start(operator)
    approve(pending(task)[0], operator)
    notes.write_text("a colleague's work\n")
    assert "-a colleague's work" in pending(run(task))[0].action.revision.preview["diff"]


def test_an_allowed_statement_asks_again_once_it_reaches_more_rows(shop, model, operator):
    add(shop, 3)
    update = [("sql", {"query": "UPDATE carts SET stale = 1 WHERE stale"})]
    model.play(update, lambda request: add_elsewhere() or update)

    def add_elsewhere():
        with closing(sqlite3.connect(path, isolation_level=None)) as other:
            add(other, 100)

    path, task = shop.execute("PRAGMA database_list").fetchone()[2], start(operator)
    decide(pending(task)[0], operator, approve=True, revision=1, allow_varying=[])
    assert pending(run(task))[0].action.revision.preview["count"] == 103
