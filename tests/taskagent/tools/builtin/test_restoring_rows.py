"""Rows go back in an order that the database accepts, and never over later work."""

import json
import sqlite3
from dataclasses import asdict

import psycopg
import pymysql
import pytest
from django.urls import reverse

from approvals.analysis.facts import Kind, Width
from taskagent.tasks.verbs.undo import undo as ask_for_undo
from taskagent.tasks.verbs.undo_task import undo_task
from taskagent.tools.builtin.sql import Sql
from taskagent.tools.errors import ToolError
from taskagent.tools.interruption import Interrupted, Interruption, interrupted_by
from taskagent.tools.models import seal
from taskagent.tools.tool import Grant
from taskagent.tools.undo.record import NotKept, PlanChanged
from taskagent.tools.undo.rows.restorer import RowRestorer
from tests.driving import approve, pending, run, start
from tests.invented_credentials import token
from tests.taskagent.tools.builtin.user_databases import fates, plan, undo

TABLES = ["people", "orders"]


def open_shop(db):
    db.sql(
        "CREATE TABLE people (id integer PRIMARY KEY, email varchar(40) NOT NULL UNIQUE, score integer)",
        """CREATE TABLE orders (person integer, n integer, total integer, PRIMARY KEY (person, n),
            FOREIGN KEY (person) REFERENCES people (id) ON DELETE CASCADE ON UPDATE CASCADE)""",
        "INSERT INTO people VALUES (1, 'ada', 10), (2, 'bo', 20), (3, 'cy', 30)",
        "INSERT INTO orders VALUES (1, 1, 5), (1, 2, 6), (2, 1, 7)",
    )
    return db


@pytest.fixture
def shop(user_db):
    return open_shop(user_db)


def approved(step, operator):
    approve(step, operator)
    return run(step.task).step(step.pk)


def left(found):
    return {item.label: (item.fate, item.why) for item in found.items if item.fate != "restored"}


def test_changed_keys_swaps_and_cascades_come_back(shop):
    move = "UPDATE people SET {0} = {2} WHERE {0} = {1}".format
    shop.comes_back(TABLES, move("id", 1, 9), move("id", 2, 1), move("id", 9, 2))
    shop.comes_back(TABLES, move("email", "'ada'", "'x'"), move("email", "'bo'", "'ada'"), move("email", "'x'", "'bo'"))
    shop.comes_back(TABLES, move("id", 3, 4), move("id", 2, 3), move("id", 1, 2), "UPDATE orders SET total = total + 1")
    shop.comes_back(
        TABLES,
        "INSERT INTO people VALUES (7, 'new', 0)",
        "UPDATE orders SET person = 7 WHERE person = 3",
        "DELETE FROM people WHERE id = 3",
        move("email", "'new'", "'bo'"),
    )
    shop.comes_back(
        TABLES, "UPDATE people SET score = 0", "DELETE FROM people", "INSERT INTO people VALUES (2, 'cy', 1)"
    )


def test_chains_and_circles_of_references_come_back(user_db):
    user_db.sql(
        "CREATE TABLE staff (id integer PRIMARY KEY, boss integer, FOREIGN KEY (boss) REFERENCES staff (id))",
        "INSERT INTO staff VALUES (5, NULL), (4, 5), (3, 4), (6, 3), (1, NULL), (2, 1), (7, 2), (8, 8)",
        "UPDATE staff SET boss = 2 WHERE id = 1",
    )
    user_db.comes_back(["staff"], "UPDATE staff SET boss = NULL", "DELETE FROM staff")


def test_a_swap_of_values_that_have_no_stand_in_comes_back(user_db):
    user_db.sql(
        "CREATE TABLE seats (id integer PRIMARY KEY, seat integer NOT NULL UNIQUE CHECK (seat IN (1, 2)))",
        "INSERT INTO seats VALUES (1, 1), (2, 2)",
    )
    user_db.comes_back(["seats"], "DELETE FROM seats", "INSERT INTO seats VALUES (1, 2), (2, 1)")


def test_a_key_that_ignores_case_gets_its_spelling_back(user_db):
    if user_db.dialect == "postgres":
        user_db.sql("CREATE COLLATION nocase (provider = icu, locale = 'und-u-ks-level2', deterministic = false)")
    kind = "varchar(9)" if user_db.dialect == "mysql" else "varchar(9) COLLATE nocase"
    user_db.sql(
        f"CREATE TABLE tags (name {kind} PRIMARY KEY, n integer)",
        f"""CREATE TABLE uses (id integer PRIMARY KEY, tag {kind.removesuffix(" COLLATE nocase")},
            FOREIGN KEY (tag) REFERENCES tags (name) ON DELETE CASCADE ON UPDATE CASCADE)""",
        "INSERT INTO tags VALUES ('a', 1), ('b', 2)",
        "INSERT INTO uses VALUES (1, 'a'), (2, 'B')",
    )
    user_db.comes_back(["tags", "uses"], "DELETE FROM tags WHERE n = 2", "INSERT INTO tags VALUES ('B', 3)")
    user_db.comes_back(["tags", "uses"], "UPDATE tags SET name = upper(name)")

    record = user_db.record(["tags"], "INSERT INTO tags VALUES ('c', 4)")
    user_db.sql("INSERT INTO uses VALUES (3, 'C')")
    assert fates(plan(record)) == {"blocked": 1}


def test_later_work_is_left_unless_it_is_picked(shop):
    record = shop.record(TABLES, "UPDATE people SET score = 0")
    shop.sql("UPDATE people SET email = 'later' WHERE id = 1", "DELETE FROM people WHERE id = 3")
    done, _ = undo(record)
    assert left(done) == {
        "id = 1": ("conflict", "It has been changed since."),
        "id = 3": ("conflict", "It has been deleted since."),
    }
    assert shop.dump("people") == [[(1, "later", 0), (2, "bo", 20)]]

    picked = [item.id for item in plan(record).items]
    shop.sql("UPDATE people SET score = 1 WHERE id = 1")  # so that pick lapses
    done, own = undo(record, picked)
    assert fates(done) == {"conflict": 1, "unchanged": 1, "overwritten": 1}
    assert shop.dump("people") == [[(1, "later", 1), (2, "bo", 20), (3, "cy", 30)]]
    undo(own)
    assert shop.dump("people") == [[(1, "later", 1), (2, "bo", 20)]]


def test_no_later_row_is_cascaded_into_or_given_a_stranger_for_a_parent(shop):
    record = shop.record(
        TABLES,
        "INSERT INTO people VALUES (4, 'di', 0), (5, 'ed', 0), (6, 'flo', 0)",
        "INSERT INTO orders VALUES (5, 1, 0)",
        "UPDATE people SET id = 8 WHERE id = 3",
        "DELETE FROM people WHERE id IN (1, 2)",
    )
    shop.sql(
        "INSERT INTO orders VALUES (4, 1, 99), (8, 1, 99)",
        "UPDATE orders SET total = 99 WHERE person = 5",
        "INSERT INTO people VALUES (9, 'ada', 99), (2, 'stranger', 99)",
    )
    people, orders = shop.dump(*TABLES)
    referred = ("blocked", "Rows of orders refer to it, and they are staying as they are.")
    orphan = ("blocked", "The row of people that it refers to is gone, or is not put back.")
    assert left(undo(record)[0]) == {
        "id = 1": ("blocked", "Another row has its value of email now."),
        "id = 2": ("conflict", "Another row has been added under its key since."),
        **dict.fromkeys(["id = 3", "id = 4", "id = 5"], referred),
        **dict.fromkeys(["person = 1, n = 1", "person = 1, n = 2", "person = 2, n = 1"], orphan),
        "person = 5, n = 1": ("conflict", "It has been changed since."),
    }
    assert shop.dump(*TABLES) == [[row for row in people if row[0] != 6], orders]


def test_a_row_whose_parent_has_gone_stays_out(shop):
    record = shop.record(TABLES, "DELETE FROM orders")
    shop.sql("DELETE FROM people WHERE id = 1")
    assert fates(undo(record)[0]) == {"blocked": 2, "restored": 1}
    assert shop.dump("orders") == [[(2, 1, 7)]]


def test_a_row_that_the_database_refuses_stops_only_those_that_depend_on_it(shop):
    record = shop.record(TABLES, "DELETE FROM people")
    if shop.dialect == "sqlite":
        shop.sql("CREATE TRIGGER t BEFORE INSERT ON people WHEN NEW.id = 1 BEGIN SELECT RAISE(ABORT, 'no'); END")
    else:
        shop.sql("ALTER TABLE people ADD CHECK (score > 10)")
    done, _ = undo(record)
    assert shop.dump(*TABLES) == [[(2, "bo", 20), (3, "cy", 30)], [(2, 1, 7)]]
    assert left(done)["id = 1"] == ("blocked", "A constraint or a trigger refused it.")
    assert "A constraint or a trigger kept rows of orders from being put back: 2." in done.notes
    with pytest.raises(ToolError, match="refused the undo"):
        undo(record)


def test_half_a_swap_is_never_left(on_sqlite):
    shop = open_shop(on_sqlite)
    swap = [f"UPDATE people SET email = '{email}' WHERE id = {id}" for id, email in [(1, "x"), (2, "ada"), (1, "bo")]]
    record = shop.record(TABLES, *swap, "UPDATE people SET score = 0 WHERE id = 3")
    shop.sql("CREATE TRIGGER t BEFORE UPDATE ON people WHEN NEW.email = 'ada' BEGIN SELECT RAISE(ABORT, 'no'); END")
    assert fates(undo(record)[0]) == {"blocked": 2, "restored": 1}
    assert shop.dump("people") == [[(1, "bo", 10), (2, "ada", 20), (3, "cy", 30)]]


def test_a_partial_unique_index_gets_its_own_order(on_sqlite):
    on_sqlite.sql(
        "CREATE TABLE cards (id integer PRIMARY KEY, is_main integer)",
        "CREATE UNIQUE INDEX one_main ON cards (is_main) WHERE is_main",
        "INSERT INTO cards VALUES (1, 1), (2, 0)",
    )
    on_sqlite.comes_back(["cards"], "UPDATE cards SET is_main = 0", "UPDATE cards SET is_main = 1 WHERE id = 2")


def test_a_table_whose_columns_have_changed(shop):
    changes = ["INSERT INTO people VALUES (4, 'di', 0), (5, 'ed', 0)", "UPDATE people SET score = 0 WHERE id = 1"]
    record = shop.record(TABLES, *changes, "DELETE FROM people WHERE id = 3", "DELETE FROM orders")
    shop.sql(
        "ALTER TABLE people ADD COLUMN city varchar(9)",
        "UPDATE people SET city = 'Oslo' WHERE id IN (1, 4)",
        "ALTER TABLE orders RENAME COLUMN total TO cents",
    )
    done, _ = undo(record)
    assert done.counts == {"people": {"restored": 3, "conflict": 1}, "orders": {"blocked": 3}}
    assert left(done)["person = 2, n = 1"][1] == "The column total of orders has been dropped or renamed since."
    people = [(1, "ada", 10, "Oslo"), (2, "bo", 20, None), (3, "cy", 30, None), (4, "di", 0, "Oslo")]
    assert shop.dump(*TABLES) == [people, []]
    shop.sql("DROP TABLE orders")
    assert left(plan(record))["person = 2, n = 1"][1] == "The table orders has been dropped or renamed since."


def trigger(db, name, when, body):
    if db.dialect == "postgres":
        db.sql(f"CREATE FUNCTION {name}() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN {body}; RETURN NEW; END$$")
    action = f"EXECUTE FUNCTION {name}()" if db.dialect == "postgres" else f"BEGIN {body}; END"
    db.sql(f"CREATE TRIGGER {name} {when} FOR EACH ROW {action}")


def test_what_triggers_do_to_recorded_rows_is_put_right(user_db):
    user_db.sql(
        "CREATE TABLE tally (id integer PRIMARY KEY, n integer)",
        "CREATE TABLE users (id integer PRIMARY KEY)",
        "CREATE TABLE profiles (id integer PRIMARY KEY, bio text)",
        "INSERT INTO tally VALUES (1, 0)",
    )
    trigger(
        user_db, "up", "AFTER INSERT ON users", "UPDATE tally SET n = n + 1; INSERT INTO profiles VALUES (NEW.id, '')"
    )
    trigger(
        user_db, "down", "AFTER DELETE ON users", "UPDATE tally SET n = n - 1; DELETE FROM profiles WHERE id = OLD.id"
    )
    user_db.sql("INSERT INTO users VALUES (1), (2)", "UPDATE profiles SET bio = 'hello'")
    user_db.comes_back(["tally", "users", "profiles"], "DELETE FROM users")
    user_db.comes_back(["profiles", "users", "tally"], "INSERT INTO users VALUES (3)")


def test_a_stamp_that_cannot_be_put_right_is_told_of(user_db):
    user_db.sql("CREATE TABLE t (id integer PRIMARY KEY, n integer, version integer)", "CREATE TABLE log (n integer)")
    stamp = {
        "sqlite": ("AFTER", "UPDATE t SET version = OLD.version + 1 WHERE id = NEW.id"),
        "postgres": ("BEFORE", "NEW.version = OLD.version + 1"),
        "mysql": ("BEFORE", "SET NEW.version = OLD.version + 1"),
    }[user_db.dialect]
    trigger(user_db, "stamp", f"{stamp[0]} UPDATE ON t", f"{stamp[1]}; INSERT INTO log VALUES (NEW.n)")
    user_db.sql("INSERT INTO t VALUES (1, 1, 0)")
    record = user_db.record(["t"], "UPDATE t SET n = 2")
    assert plan(record).notes == ("The trigger stamp may run again, and alter these rows or others.",)
    done, own = undo(record)
    assert done.notes == ("In t, the database has set other values of version than the earlier ones.",)
    assert user_db.dump("t", "log") == [[(1, 1, 2)], [(1,), (2,)]]  # the attempt to mend it has left no trace
    assert (own.undoability.extent, fates(plan(own))) == ("partly", {"restored": 1})


def test_nothing_is_written_unless_it_is_what_was_approved_and_its_record_is_kept(shop):
    record = shop.record(TABLES, "UPDATE people SET score = 0")
    approved = plan(record).digest
    shop.sql("UPDATE people SET score = 5 WHERE id = 1")
    changed = shop.dump(*TABLES)
    with pytest.raises(PlanChanged):
        RowRestorer().restore(record, (), approved, pytest.fail)

    def fail_to_keep(_record):
        impatient = {"sqlite": "PRAGMA busy_timeout = 0", "postgres": "SET lock_timeout = 1"}.get(shop.dialect)
        wanted = [impatient, "UPDATE people SET score = 6 WHERE id = 1"]
        with pytest.raises((sqlite3.Error, psycopg.Error, pymysql.Error), match=r"(?i)lock"):  # even a row that is left
            shop.sql(*wanted if impatient else ["SELECT 1 FROM people WHERE id = 1 FOR UPDATE NOWAIT"])
        raise NotKept("The disk is full.")

    digest, cancel = plan(record).digest, Interruption()
    with pytest.raises(NotKept):
        RowRestorer().restore(record, (), digest, fail_to_keep)
    with pytest.raises(Interrupted) as stopped, interrupted_by(cancel):
        RowRestorer().restore(record, (), digest, lambda _record: cancel.request())
    assert (shop.dump(*TABLES), stopped.value.may_have_acted) == (changed, False)


def test_rules_see_what_they_would_of_such_sql(on_sqlite):
    shop = open_shop(on_sqlite)
    facts = plan(shop.record(TABLES, "INSERT INTO people VALUES (4, 'di', 0)", "DELETE FROM orders")).facts
    assert (facts.kinds, facts.width) == ({Kind.WRITE, Kind.DELETE}, Width(4, 0.25))
    assert facts.tables == facts.targets == {"people", "orders"}


def test_cards_show_no_credential(on_sqlite):
    on_sqlite.sql(
        "CREATE TABLE logins (api_key text PRIMARY KEY, password text, note text, n)",
        f"INSERT INTO logins VALUES ('key-one', 'hunter2', 'use {token()}', 1.5)",
    )
    record = on_sqlite.record(["logins"], "DELETE FROM logins")
    [item] = plan(record).items
    assert item.cells == [
        ("api_key", None, "•••"),
        ("password", None, "•••"),
        ("note", None, "use •••"),
        ("n", None, "1.5"),
    ]
    assert "key-one" not in json.dumps(asdict(item))


def test_cards_show_no_cell_of_a_write_that_may_have_copied_a_credential(on_sqlite, folder):
    on_sqlite.sql("CREATE TABLE t (id integer PRIMARY KEY, password, note)", "INSERT INTO t VALUES (1, 'hunter2', 'x')")
    tool, args, kept = Sql([on_sqlite.connection], joins_files=False), {"query": "UPDATE t SET note = password"}, []
    found = tool.inspect(args, folder)
    tool.run(args, Grant(folder, found.facts.as_json() | {"undo": "wholly"}, found.preview, keep=kept.append))
    done, own = undo(*kept)
    assert [item.cells for item in [*done.items, *plan(own).items]] == [[("note", "•••", "•••")]] * 2


def test_the_connection_is_taken_as_it_is_now(on_sqlite):
    record = open_shop(on_sqlite).record(TABLES, "DELETE FROM orders")
    on_sqlite.connection.options["writable"] = False
    on_sqlite.connection.save()
    with pytest.raises(ToolError, match="shop is read-only"):
        plan(record)
    on_sqlite.connection.delete()
    with pytest.raises(ToolError, match="has been removed"):
        plan(record)


def test_rights_and_rows_that_the_user_cannot_see(on_postgres):
    shop, options = open_shop(on_postgres), on_postgres.connection.options
    record = shop.record(
        ["people"], "INSERT INTO people VALUES (4, 'di', 0)", "UPDATE people SET score = 0 WHERE id = 1"
    )
    role = f"clerk_{options['database']}"
    shop.sql(f"CREATE ROLE {role}", f"GRANT SELECT, DELETE ON people TO {role}")
    try:
        shop.sql(f"ALTER DATABASE {options['database']} SET role = {role}")
        assert left(plan(record)) == {
            "id = 1": ("blocked", "The connection's user may not run UPDATE on people."),
            "id = 4": ("blocked", "Rows of orders may refer to it, and the connection cannot see them all."),
        }
        shop.sql(f"GRANT SELECT ON orders TO {role}")
        assert fates(undo(record)[0]) == {"blocked": 1, "restored": 1}
    finally:
        shop.sql(f"ALTER DATABASE {options['database']} RESET role", f"DROP OWNED BY {role}", f"DROP ROLE {role}")


@pytest.mark.usefixtures("rules")
def test_an_undo_is_told_of_as_it_came_out_and_not_as_it_was_planned(on_sqlite, model, operator, client):
    shop = open_shop(on_sqlite)
    model.play([("sql", {"query": "UPDATE people SET score = 0"})], "Done.")
    step = approved(pending(start(operator))[0], operator)
    shop.sql("CREATE TRIGGER guard BEFORE UPDATE ON people WHEN NEW.id = 1 BEGIN SELECT RAISE(ABORT, 'no'); END")
    first = ask_for_undo(step, operator)
    client.force_login(operator)
    assert "The trigger guard may run again" in client.get(reverse("card", args=[first.action_id])).text

    first = approved(first, operator)
    card = client.get(reverse("card", args=[first.action_id])).text
    assert all(words in card for words in ("2 restored", "1 could not be restored", "a trigger refused it"))
    assert first.task.result.startswith("The call was partly undone. Left as they are: 1. A constraint or a trigger")
    shop.sql("DROP TRIGGER guard")
    approved(ask_for_undo(step.task.step(step.pk), operator), operator)
    assert shop.sql("SELECT score FROM people") == [(10,), (20,), (30,)]


def test_an_error_at_the_commit_quotes_no_kept_value(on_postgres):
    on_postgres.sql(
        "CREATE TABLE guests (id int PRIMARY KEY, name text)",
        "INSERT INTO guests VALUES (1, 'Tamsin Quill')",
        "CREATE FUNCTION object() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE 'Not %', NEW.name; END $$",
        """CREATE CONSTRAINT TRIGGER objected AFTER INSERT ON guests DEFERRABLE INITIALLY DEFERRED
            FOR EACH ROW EXECUTE FUNCTION object()""",
    )
    with pytest.raises(ToolError, match="refused the undo"):
        undo(on_postgres.record(["guests"], "DELETE FROM guests"))


def test_a_trigger_may_not_delete_a_row_that_the_card_leaves(on_sqlite):
    on_sqlite.sql("CREATE TABLE users (id integer PRIMARY KEY)", "CREATE TABLE profiles (id integer PRIMARY KEY, bio)")
    trigger(on_sqlite, "up", "AFTER INSERT ON users", "INSERT INTO profiles VALUES (NEW.id, '')")
    trigger(on_sqlite, "down", "AFTER DELETE ON users", "DELETE FROM profiles WHERE id = OLD.id")
    record = on_sqlite.record(["users", "profiles"], "INSERT INTO users VALUES (1)")
    on_sqlite.sql("UPDATE profiles SET bio = 'later'")
    with pytest.raises(ToolError, match="A trigger would delete rows of profiles"):
        undo(record)
    assert on_sqlite.dump("users", "profiles") == [[(1,)], [(1, "later")]]
    undo(record, [item.id for item in plan(record).items])
    assert on_sqlite.dump("users", "profiles") == [[], []]


@pytest.mark.parametrize("action", ["SET NULL", "CASCADE"])
def test_a_temporary_value_cuts_no_row_off_from_its_parent(on_sqlite, action):
    on_sqlite.sql(
        """CREATE TABLE shifts (id int PRIMARY KEY, site int, day text NOT NULL CHECK (day IN ('mon', 'tue', 'x')),
            UNIQUE (site, day), UNIQUE (site, id))""",
        f"CREATE TABLE notes (site, shift, FOREIGN KEY (site, shift) REFERENCES shifts (site, id) ON UPDATE {action})",
        "INSERT INTO shifts VALUES (1, 7, 'mon'), (2, 7, 'tue')",
    )
    move = "UPDATE shifts SET day = '{}' WHERE id = {}".format
    record = on_sqlite.record(["shifts"], move("x", 1), move("mon", 2), move("tue", 1))
    on_sqlite.sql("INSERT INTO notes VALUES (7, 1)")
    if action == "CASCADE":
        assert fates(undo(record)[0]) == {"restored": 2}
    else:
        with pytest.raises(ToolError, match="refused the undo"):
            undo(record)
    assert on_sqlite.dump("notes") == [[(7, 1)]]


def test_mysql_cascades_into_no_table_that_the_user_may_only_read(on_mysql):
    shop = open_shop(on_mysql)
    record = shop.record(["people"], "INSERT INTO people VALUES (4, 'di', 0), (5, 'ed', 0)")
    shop.sql(
        "INSERT INTO orders VALUES (4, 1, 99)",
        "GRANT SELECT ON shop.* TO reader@localhost IDENTIFIED BY ''",
        "GRANT INSERT, UPDATE, DELETE ON shop.people TO reader@localhost",
    )
    shop.connection.options["user"], shop.connection.sealed = "reader", seal({})
    shop.connection.save()
    assert plan(record).notes == ()
    shop.sql("REVOKE SELECT ON shop.* FROM reader@localhost", "GRANT SELECT ON shop.people TO reader@localhost")
    assert plan(record).notes[0].startswith("Tables that the connection cannot see may refer to people.")
    shop.sql("GRANT SELECT ON shop.orders TO reader@localhost")
    assert fates(undo(record)[0]) == {"blocked": 1, "restored": 1}
    assert shop.sql("SELECT total FROM orders WHERE person = 4") == [(99,)]


@pytest.mark.usefixtures("rules")
def test_the_stamp_of_one_undo_is_no_conflict_for_the_next_but_later_work_is(on_sqlite, model, operator):
    on_sqlite.sql("CREATE TABLE t (id integer PRIMARY KEY, n, version)", "INSERT INTO t VALUES (1, 0, 0), (2, 0, 0)")
    trigger(on_sqlite, "stamp", "AFTER UPDATE ON t", "UPDATE t SET version = OLD.version + 1 WHERE id = NEW.id")
    model.play(*([("sql", {"query": f"UPDATE t SET n = {n}"})] for n in (1, 2)), "Done.")
    task = start(operator)
    for _ in range(2):
        approved(pending(task)[0], operator)
    undoing = undo_task(task, operator)
    approved(pending(undoing)[0], operator)
    on_sqlite.sql("UPDATE t SET n = n WHERE id = 2")
    for _ in range(2):  # the card returns as Changed
        last = approved(pending(undoing)[0], operator)
    assert (last.action.result["conflict"], on_sqlite.sql("SELECT n FROM t")) == (1, [(0,), (1,)])
