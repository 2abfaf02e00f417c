"""A call that has waited meets the rules, the voters, its destination and the data as they are when it starts."""

import json
import shutil
import sqlite3
from contextlib import closing
from datetime import timedelta

import pytest
import time_machine
from django.core.exceptions import ValidationError
from django.urls import reverse
from django.utils import timezone

from approvals.analysis import Call
from approvals.errors import Conflict
from approvals.models import Action, AuditEntry, Revision, Rule
from approvals.rules.editing import save_rule
from approvals.rules.overrides import remove_override, set_override
from taskagent.accounts.models import Group
from taskagent.accounts.people import deactivate, save_group
from taskagent.tasks.engine.deadlines import meet_deadline, overdue_actions
from taskagent.tasks.engine.loop import work
from taskagent.tasks.engine.task_jobs import NOTIFY
from taskagent.tasks.models import TaskType
from taskagent.tasks.verbs.decide import bring_up_to_date, decide, reopen
from taskagent.tasks.verbs.outside import claim, present_call
from taskagent.tasks.verbs.revoke import revoke
from taskagent.tasks.verbs.steer import instruct, pause, unpause
from taskagent.tools.builtin import sql
from taskagent.tools.connections.editing import remove_connection, save_connection
from taskagent.tools.connections.mailbox import list_messages
from taskagent.tools.mcp.session import Link
from taskagent.tools.models import Connection
from tests.driving import approve, kinds, pay, pending, reject, run, start

FIND = ("find_invoice", {"number": "F-7"})
DELETE = ("sql", {"query": "DELETE FROM carts WHERE stale"})
EMAIL = ("send_email", {"to": ["ann@example.com"], "subject": "Hello", "body": "Hello."})
POST = ("http_fetch", {"method": "POST", "url": "http://127.0.0.1:9/refunds"})
LOOK_UP = Call("find_invoice", {"number": "F-7"}, annotations={"readOnlyHint": True})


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
    model.play([DELETE])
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


def test_the_card_that_asks_again_is_translated(shop, model, operator, client):
    shop.execute("CREATE TRIGGER tidy AFTER DELETE ON carts BEGIN SELECT 1; END")
    add(shop, 3)
    task = approved_deletion(model, operator)
    add(shop, 6)
    [step] = pending(run(task))
    client.force_login(operator)
    card = client.get(reverse("card", args=[step.action_id]), headers={"Accept-Language": "zh-CN"}).text
    revision = step.action.revision
    english = [revision.rule_name, revision.why, revision.drift, *revision.preview["uncounted"]]
    assert (len(english), [text for text in english if text in card]) == (4, [])
    assert "批准时为 3 行，现在会影响 9 行。" in card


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


def test_an_instruction_during_the_recount_does_not_skip_it(shop, model, operator, monkeypatch):
    def count_while_instructed(*args, count=sql.preview_write):
        monkeypatch.setattr(sql, "preview_write", count)
        instruct(task, operator, "Be quick.")
        return count(*args)

    add(shop, 3)
    task = approved_deletion(model, operator)
    add(shop, 2997)
    monkeypatch.setattr(sql, "preview_write", count_while_instructed)
    assert (pending(run(task))[0].action.revision.preview["count"], left(shop)) == (3000, 3000)


def test_an_allowance_does_not_grow_with_the_call_that_it_was_given_for(shop, model, operator):
    add(shop, 3)
    model.play([("sql", {"query": "UPDATE carts SET stale = 0 WHERE stale"})])
    task = start(operator)
    decide(pending(task)[0], operator, approve=True, revision=1, allow_varying=[])
    add(shop, 300)
    assert (len(pending(run(task))), task.allowances.count()) == (1, 0)


def rule(name, tool, effect, **fields):
    return save_rule(Rule(name=name, tool=tool, effect=effect, why="Because.", **fields))


def audited():
    return list(AuditEntry.objects.filter(kind__startswith="action.").values_list("kind", flat=True))


def later(**span):
    return time_machine.travel(timezone.now() + timedelta(**span))


@pytest.fixture
def queued(model, operator):
    """A look-up that a rule has allowed, behind a payment that has just been approved."""
    model.play([pay("ann"), FIND])
    task = start(operator)
    approve(pending(task)[0], operator)
    return task


def test_a_queued_call_asks_once_a_rule_is_tightened(queued, operator, ledger):
    rule("Look-ups ask", "*find_invoice", "ask")
    [step] = pending(run(queued))
    assert (step.action.revision.rule_name, ledger.calls("find_invoice")) == ("Look-ups ask", [])
    assert (step.events.last().kind, NOTIFY.due_at(queued.pk) is None) == ("asked", False)
    approve(step, operator)
    assert (run(queued).status, len(ledger.calls("find_invoice"))) == ("succeeded", 1)


def test_a_queued_call_is_denied_once_an_override_makes_it_a_denied_delete(queued, admin, ledger):
    rule("No deleting", "*", "deny", condition='"delete" in facts.kinds')
    set_override("*find_invoice", "delete", admin)
    action = run(queued).steps.last().action
    assert (action.status, action.revision.rule_name, ledger.calls("find_invoice")) == ("rejected", "No deleting", [])


def test_a_queued_call_asks_once_the_override_that_passed_it_is_gone(model, operator, admin, ledger):
    set_override("*close_invoice", "read", admin)
    model.play([pay("ann"), ("close_invoice", {"number": "F-7"})])
    task = start(operator)
    remove_override("*close_invoice", admin)
    approve(pending(task)[0], operator)
    assert ([step.action.tool for step in pending(run(task))], len(ledger.records)) == (["ledger__close_invoice"], 1)


def test_a_queued_call_that_still_passes_says_by_which_rule(queued, admin, ledger):
    set_override("*find_invoice", "write", admin)
    rule("Look-ups pass", "*find_invoice", "allow")
    action = run(queued).steps.last().action
    assert (action.status, action.revision.rule_name, action.is_repeatable) == ("succeeded", "Look-ups pass", False)


def test_a_queued_call_asks_once_a_rejection_has_ended_its_allowance(model, operator, ledger):
    model.play([pay("ann")], [pay("bob"), pay("ann")])
    task = start(operator)
    decide(pending(task)[0], operator, approve=True, revision=1, allow_varying=[])
    reject(pending(run(task))[0], operator)
    assert (len(pending(run(task))), len(ledger.calls("pay"))) == (1, 1)


@pytest.mark.parametrize("is_paused", [False, True])
def test_a_queued_call_asks_once_its_allowance_is_revoked(model, operator, ledger, is_paused):
    model.play([pay("ann")], [pay("bob"), pay("ann")])
    task = start(operator)
    decide(pending(task)[0], operator, approve=True, revision=1, allow_varying=[])
    approve(pending(run(task))[0], operator)
    if is_paused:
        pause(task, operator)
    revoke(task, task.allowances.get().pk, operator)
    if is_paused:
        assert len(ledger.calls("pay")) == 1
        unpause(task, operator)
    [step] = pending(run(task))
    assert (step.action.revision.args["payee"], len(ledger.calls("pay"))) == ("ann", 2)
    approve(step, operator)
    assert (run(task).status, len(ledger.calls("pay"))) == ("succeeded", 3)


def test_revoking_leaves_the_approval_that_came_with_the_allowance(model, operator, ledger):
    model.play([pay("ann")], [pay("ann")])
    task = start(operator)
    decide(pending(task)[0], operator, approve=True, revision=1, allow_varying=[])
    revoke(task, task.allowances.get().pk, operator)
    assert (len(pending(run(task))), len(ledger.calls("pay"))) == (1, 1)


def test_a_write_that_was_rejected_against_the_rules_does_not_pass_reworded(model, operator, ledger):
    model.play([pay("ann")], [("pay", {"payee": "ann", "amount": 100, "memo": "Refund"})])
    [step] = pending(task := start(operator))
    rule("Payments pass", "*pay", "allow")
    reject(again := reopen(reject(step, operator), operator), operator)
    assert again.action.revision.rule_name == "Payments pass"
    assert ("though the rules allow it" in pending(run(task))[0].action.revision.why, ledger.records) == (True, [])


def test_rejecting_a_duplicate_leaves_its_twin_to_people(model, operator, ledger):
    model.play([pay("ann"), pay("ann")])
    first, second = pending(task := start(operator))
    reject(second, operator)
    approve(first, operator)
    assert (run(task).status, len(ledger.calls("pay"))) == ("succeeded", 1)


def test_an_approved_call_meets_a_quorum_that_was_raised_meanwhile(queued, ledger):
    rule("Two must agree", "*pay", "ask", quorum=2)
    assert (pending(run(queued))[0].action.revision.quorum, ledger.records) == (2, [])
    assert audited() == ["action.approved", "action.drifted"]


def test_an_approved_call_that_is_now_denied_is_audited_as_denied(queued, ledger):
    rule("No paying", "*pay", "deny")
    run(queued)
    entry = AuditEntry.objects.last()
    assert (entry.kind, entry.data["rule"], entry.data["status"]) == ("action.denied", "No paying", "rejected")
    assert ledger.calls("pay") == []


@pytest.mark.parametrize("loses_the_right", ["deactivated", "left the group"])
def test_an_approval_lapses_with_its_voter(model, operator, teammate, admin, ledger, loses_the_right):
    save_group(admin, finance := Group(), "Finance", [teammate])
    rule("Finance pays", "*pay", "ask", approvers=finance)
    model.play([pay("ann")])
    approve(pending(task := start(operator))[0], teammate)
    deactivate(admin, teammate) if loses_the_right == "deactivated" else save_group(admin, finance, "Finance", [admin])
    assert ("may no longer" in pending(run(task))[0].action.revision.drift, ledger.records) == (True, [])


def test_an_approval_does_not_keep_for_ever(queued, ledger):
    with later(days=30):
        assert ("72 hours" in pending(run(queued))[0].action.revision.drift, ledger.records) == (True, [])


def test_a_waiting_call_that_is_now_denied_cannot_be_approved(model, operator):
    model.play([pay("ann")])
    [step] = pending(task := start(operator))
    rule("No paying", "*pay", "deny")
    with pytest.raises(Conflict, match=r"now denies this call\. No paying"):
        approve(step, operator)
    assert (audited(), "approved" in kinds(task), run(task).status) == (["action.denied"], False, "succeeded")


def test_a_waiting_call_that_is_now_denied_can_be_edited_into_one_that_is_not(model, operator, ledger):
    model.play([pay("ann")])
    [step] = pending(task := start(operator))
    rule("Nothing large", "*pay", "deny", condition="args.amount > 50")
    with pytest.raises(ValidationError, match="denies the edited call"):
        approve(step, operator, amount=60)
    approve(step, operator, amount=40)
    assert (run(task).status, ledger.calls("pay")[0]["amount"]) == ("succeeded", 40)


def test_an_allowed_outside_call_asks_if_its_rule_does_by_the_time_of_the_claim(robot, operator):
    step = present_call(robot, "key", LOOK_UP)
    rule("Look-ups ask", "find_invoice", "ask")
    with pytest.raises(Conflict, match="now needs a person"):
        claim(step, robot)
    assert claim(approve(pending(step.task)[0], operator), robot).action.status == "running"


def test_an_outside_calls_hints_count_again_once_its_override_is_gone(robot, admin):
    set_override("get_rows", "read", admin)
    step = present_call(robot, "key", Call("get_rows", {}, annotations={"readOnlyHint": False}))
    remove_override("get_rows", admin)
    with pytest.raises(Conflict, match="now needs a person"):
        claim(step, robot)


@pytest.mark.parametrize("is_swept", [True, False])
def test_an_allowed_outside_call_that_nobody_claims_expires(robot, is_swept):
    step = present_call(robot, "key", LOOK_UP)
    with later(days=400):
        for action in overdue_actions() if is_swept else []:
            meet_deadline(action.pk)
        with pytest.raises(Conflict, match="expired"):
            claim(step, robot)
    assert (Action.objects.get().status, run(step.task).has_ended, audited()) == ("expired", True, [])


def edit(admin, kind, credentials=None, **options):
    connection = Connection.objects.filter(kind=kind).first() or Connection(kind=kind, name="main")
    connection.options = connection.options | options
    save_connection(connection, credentials, by=admin)


@pytest.fixture
def moves(shop, admin, settings, ledger, home):
    """For each kind of destination: a call, and a change to where it goes."""
    add(shop, 3)
    copy = shutil.copy(settings.WORKSPACE / "shop.sqlite3", settings.WORKSPACE / "copy.sqlite3")
    edit(admin, "smtp", host="127.0.0.1", port=9, **{"from": "agents@example.com"})
    edit(admin, "http", {"value": "Bearer for-tests"}, url="http://127.0.0.1:9")
    live = {"mcpServers": {"ledger": ledger.entry | {"env": {"BOOKS": "live"}}}}
    return {
        "database": (DELETE, lambda: edit(admin, "sql", path=str(copy))),
        "mail server": (EMAIL, lambda: edit(admin, "smtp", port=10)),
        "sender": (EMAIL, lambda: edit(admin, "smtp", **{"from": "board@example.com"})),
        "account on a web host": (POST, lambda: edit(admin, "http", {"value": "Bearer for-real"})),
        "MCP server": (pay("ann"), lambda: (home / "mcp.json").write_text(json.dumps(live))),
    }


@pytest.mark.parametrize("moved", ["database", "mail server", "sender", "account on a web host", "MCP server"])
def test_a_call_is_never_sent_elsewhere_than_it_was_shown_to_go(moves, model, operator, moved):
    call, move = moves[moved]
    model.play([call], [call])
    approved, waiting = start(operator), start(operator)
    approve(pending(approved)[0], operator)
    move()
    with pytest.raises(Conflict, match="somewhere else"):
        approve(pending(waiting)[0], operator)
    for task in (approved, waiting):
        before, now = pending(run(task))[0].action.revisions.all()
        assert (before.destination != now.destination, "started" in kinds(task)) == (True, False)
    assert "for-real" not in str(list(Revision.objects.values()))


def test_a_new_password_is_no_new_destination(moves, model, operator, admin):
    model.play([EMAIL])
    [step] = pending(start(operator))
    edit(admin, "smtp", {"password": "fictional"})
    assert approve(step, operator).action.status == "approved"


def test_a_write_that_a_rule_allows_asks_if_its_connection_changed_as_it_was_to_start(moves, model, operator, shop):
    def move_and_count(*args, count=sql.preview_write):
        moves["database"][1]()
        return count(*args)

    rule("Tidying passes", "sql", "allow")
    model.play([DELETE])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sql, "preview_write", move_and_count)
        [step] = pending(start(operator))
    assert (step.action.revision.destination["address"][-12:], left(shop)) == ("copy.sqlite3", 3)


@pytest.mark.parametrize(("is_edited", "status"), [(False, "succeeded"), (True, "waiting")])
def test_a_call_stored_with_no_destination_runs_if_its_connection_is_untouched(
    model, operator, admin, is_edited, status
):
    edit(admin, "mailbox")
    model.play([EMAIL])
    approve(pending(task := start(operator))[0], operator)
    Revision.objects.update(destination=None)
    if is_edited:
        edit(admin, "mailbox")
    assert (run(task).status, len(list_messages())) == (status, not is_edited)


def test_an_edit_does_not_approve_a_new_place_for_a_call_stored_with_no_destination(model, operator, admin):
    edit(admin, "mailbox")
    model.play([EMAIL])
    task = start(operator)
    Revision.objects.update(destination=None)
    edit(admin, "mailbox", **{"from": "board@example.com"})
    with pytest.raises(Conflict, match="somewhere else"):
        approve(pending(task)[0], operator, subject="Hello again")


def test_a_waiting_call_whose_connection_is_gone_can_be_closed(shop, model, operator, admin):
    model.play([DELETE])
    [step] = pending(task := start(operator))
    remove_connection(Connection.objects.get(), by=admin)
    assert bring_up_to_date(step, operator).answer == "impossible"
    assert (audited(), run(task).status) == (["action.failed"], "succeeded")


@pytest.fixture
def keyed_payment(model, operator, ledger, home, monkeypatch):
    """It waits, and its server takes a key from the worker's environment."""
    servers = {"ledger": ledger.entry | {"env": {"KEY": "${LEDGER_KEY}"}}}
    (home / "mcp.json").write_text(json.dumps({"mcpServers": servers}))
    monkeypatch.setenv("LEDGER_KEY", "the worker's")
    model.play([pay("ann")])
    return start(operator)


@pytest.mark.parametrize("key", ["", "the web server's"])
def test_a_call_can_be_decided_in_a_process_with_another_environment(keyed_payment, operator, ledger, monkeypatch, key):
    rule("Paying is risky", "*pay", "ask", risk="high")
    with monkeypatch.context() as web:
        web.setenv("LEDGER_KEY", key)
        assert bring_up_to_date(pending(keyed_payment)[0], operator).answer == "changed"
        approve(pending(keyed_payment)[0], operator)
    assert (run(keyed_payment).status, len(ledger.calls("pay"))) == ("succeeded", 1)


def test_a_call_can_be_edited_in_a_process_without_its_servers_key(keyed_payment, operator, ledger, monkeypatch):
    with monkeypatch.context() as web:
        web.delenv("LEDGER_KEY")
        with pytest.raises(ValidationError, match="do not fit"):
            approve(pending(keyed_payment)[0], operator, amount="plenty")
        approve(pending(keyed_payment)[0], operator, amount=40)
    assert (run(keyed_payment).status, [call["amount"] for call in ledger.calls("pay")]) == ("succeeded", [40])


def test_an_edit_does_not_approve_a_server_that_nobody_saw(keyed_payment, operator, ledger, monkeypatch):
    monkeypatch.setenv("LEDGER_KEY", "another account's")
    approve(pending(keyed_payment)[0], operator, amount=40)
    run(keyed_payment)
    assert ledger.records == []
    assert "somewhere else" in pending(keyed_payment)[0].action.revision.drift


@pytest.mark.parametrize("edits", [{}, {"subject": "Hello again"}])
def test_a_mail_server_that_takes_over_from_the_mailbox_is_shown_first(model, operator, admin, edits):
    edit(admin, "mailbox")
    model.play([EMAIL])
    task = start(operator)
    edit(admin, "smtp", host="127.0.0.1", port=9, **{"from": "agents@example.com"})
    with pytest.raises(Conflict, match="somewhere else"):
        approve(pending(task)[0], operator, **edits)
    assert pending(task)[0].action.revision.destination["kind"] == "smtp"


def test_a_new_key_in_the_workers_environment_is_a_new_destination(keyed_payment, operator, ledger, monkeypatch):
    approve(pending(keyed_payment)[0], operator)
    monkeypatch.setenv("LEDGER_KEY", "another account's")
    assert ("somewhere else" in pending(run(keyed_payment))[0].action.revision.drift, ledger.records) == (True, [])


def test_an_approved_call_is_tried_again_if_its_server_is_not_up_after_a_restart(queued, ledger, monkeypatch):
    with monkeypatch.context() as restarted:
        restarted.setattr(Link, "tools", lambda link: {})
        work(queued.pk)
    assert (run(queued).status, len(ledger.calls("pay"))) == ("succeeded", 1)


def test_a_slip_in_the_servers_file_does_not_end_a_call_that_is_approved_meanwhile(model, operator, ledger, home):
    model.play([pay("ann")])
    task, file = start(operator), home / "mcp.json"
    file.write_text((whole := file.read_text()) + ",")
    approve(pending(task)[0], operator)
    file.write_text(whole)
    assert (run(task).status, len(ledger.calls("pay"))) == ("succeeded", 1)


def test_an_edited_call_that_is_asked_again_still_counts_as_edited(model, operator, ledger, client):
    TaskType.objects.create(name="Payments", acceptance="!steps.exists(step, step.edited)")
    model.play([pay("ann")])
    approve(pending(task := start(operator, task_type="Payments"))[0], operator, amount=40)
    rule("Paying is risky", "*pay", "ask", risk="high")
    approve(pending(run(task))[0], operator)
    client.force_login(operator)
    assert (run(task).status, task.accepted) == ("succeeded", None)
    assert "Edited" in client.get(f"/tasks/{task.pk}").text
