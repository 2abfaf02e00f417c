"""Rules see how many rows a SQL write changes, and the write is held to that inside its transaction."""

import sqlite3
from contextlib import closing

import pytest
from django.urls import reverse
from django.utils import timezone

from approvals.models import AuditEntry, Revision, Rule
from approvals.rules.backtest import backtest
from approvals.rules.editing import all_rules, save_rule, with_rule
from taskagent.accounts.models import Group
from taskagent.tasks.engine import loop, settle
from taskagent.tasks.engine.drivers import driver_of
from taskagent.tasks.engine.execute import perform
from taskagent.tasks.engine.lease import Lease
from taskagent.tasks.engine.loop import work
from taskagent.tasks.models import Task
from taskagent.tasks.verbs.decide import decide
from taskagent.tasks.verbs.steer import cancel
from taskagent.tasks.verbs.take_back import take_back
from taskagent.tools.builtin.sql import Sql
from taskagent.tools.builtin.sql_record.recorder import Overtaken
from taskagent.tools.builtin.sql_record.sqlite import SQLiteRecorder
from taskagent.tools.models import Connection
from tests.driving import approve, kinds, pay, pending, reject, run, start
from tests.taskagent.tasks.engine.test_recovery import Frozen

RAISE = ("sql", {"query": "UPDATE invoices SET amount = amount + 1 WHERE due"})
FEW = "has(facts.rows) && facts.rows <= 10"


class Books:
    """Another program's connection to 480 invoices, of which three are due."""

    def __init__(self, link):
        self.link, self.meanwhile = link, []

    def fall_due(self, count):
        self.link.execute("UPDATE invoices SET due = id <= ?", [count])

    @property
    def raised(self):
        return self.link.execute("SELECT sum(amount) FROM invoices").fetchone()[0]


@pytest.fixture
def books(settings, monkeypatch):
    """Each number in `meanwhile` falls due between the last look at a write and its transaction."""
    path, write = settings.WORKSPACE / "books.sqlite3", Sql.run
    options = {"engine": "sqlite", "path": str(path), "writable": True}
    Connection.objects.create(kind="sql", name="books", options=options)
    with closing(sqlite3.connect(path, isolation_level=None)) as link:
        link.execute("CREATE TABLE invoices (id INTEGER PRIMARY KEY, amount INTEGER DEFAULT 0, due INTEGER)")
        link.execute("INSERT INTO invoices (due) VALUES " + ", ".join(f"({int(n < 3)})" for n in range(480)))
        books = Books(link)

        def after_another_writer(tool, args, grant):
            if books.meanwhile:
                books.fall_due(books.meanwhile.pop(0))
            return write(tool, args, grant)

        monkeypatch.setattr(Sql, "run", after_another_writer)
        yield books


@pytest.fixture
def approved(books, model, operator):
    """A task whose write was approved for three rows, and will meet 300."""
    model.play([RAISE])
    task = start(operator)
    approve(pending(task)[0], operator)
    books.meanwhile = [300]
    return task


def rule(effect, condition, **terms):
    return save_rule(Rule(name=f"{effect} by count", tool="sql", effect=effect, condition=condition, **terms))


def overruns():
    return list(AuditEntry.objects.filter(kind="action.overran"))


@pytest.mark.parametrize(
    ("query", "risk", "badge"),
    [
        ("UPDATE invoices SET amount = amount * 1.19 WHERE id > 0", "high", "480 rows"),
        ("UPDATE invoices SET amount = amount * 1.19 WHERE id = 1", "medium", "1 row<"),
        ("UPDATE pair SET n = 3 WHERE n = 1", "medium", "1 row<"),
        ("INSERT INTO pair SELECT id FROM invoices", "medium", "480 rows"),
        ("DELETE FROM invoices WHERE id > 0", "critical", "480 rows"),
    ],
)
def test_a_wide_change_has_a_higher_risk(books, model, operator, client, query, risk, badge):
    books.link.executescript("CREATE TABLE pair (n); INSERT INTO pair VALUES (1), (2)")
    model.play([("sql", {"query": query})])
    [step] = pending(start(operator))
    client.force_login(operator)
    assert (step.action.revision.risk, badge in client.get(reverse("inbox")).text) == (risk, True)


@pytest.mark.parametrize("condition", [FEW, "facts.rows <= 10", "!(facts.rows > 10)", "facts.share < 0.5"])
def test_a_rule_for_few_rows_passes_no_uncounted_write(books, model, operator, condition):
    rule("allow", condition)
    model.play([RAISE], [("sql", {"query": f"{RAISE[1]['query']}; ALTER TABLE invoices ADD note text"})])
    assert (len(pending(start(operator))), books.raised) == (1, 3)


def test_a_write_past_its_count_is_rolled_back_and_asked_again(approved, books, model, operator, client):
    [step] = pending(run(approved))
    action, revision = step.action, step.action.revision
    assert (books.raised, approved.status, action.started_at, len(model.requests)) == (0, "waiting", None, 1)
    assert (revision.number, revision.preview["count"], revision.facts["rows"], revision.risk) == (2, 300, 300, "high")
    assert (kinds(approved)[-2:], len(overruns())) == (["started", "drifted"], 1)
    client.force_login(operator)
    for page in (reverse("card", args=[action.pk]), reverse("step", args=[step.pk])):
        assert "rolled back, as it affected 300 rows where 3 were counted" in client.get(page).text
    approve(step, operator)
    assert (run(approved).status, books.raised) == ("succeeded", 300)


def test_a_count_that_is_always_wrong_can_be_approved(books, model, operator, client):
    """The preview does not see what the first statement adds, so it finds no row for the second."""
    books.link.execute("CREATE TABLE log (n)")
    query = "INSERT INTO log VALUES (1); UPDATE invoices SET amount = 1 WHERE id <= 7 * (SELECT count(*) FROM log)"
    model.play([("sql", {"query": query})])
    task = start(operator)
    approve(pending(task)[0], operator)
    [step] = pending(run(task))
    assert (books.raised, step.action.revision.facts["rows"]) == (0, 8)
    client.force_login(operator)
    card = client.get(reverse("card", args=[step.action_id])).text
    assert ("Affects 7 rows" in card, "the count that the database gave" in card) == (True, True)
    approve(step, operator)
    assert (run(task).status, books.raised) == ("succeeded", 7)


def test_a_count_that_is_always_wrong_does_not_pass_between_two_groups_for_ever(books, model, operator):
    for name, condition in (("Clerks", FEW), ("Auditors", "has(facts.rows) && facts.rows > 10")):
        operator.groups.add(group := Group.objects.create(name=name))
        save_rule(Rule(name=name, tool="sql", condition=condition, approvers=group))
    books.link.execute("CREATE TABLE log (n)")
    query = "INSERT INTO log VALUES (1); UPDATE invoices SET amount = 1 WHERE id <= 70 * (SELECT count(*) FROM log)"
    model.play([("sql", {"query": query})])
    task = start(operator)
    for name in ("Clerks", "Auditors"):
        [step] = pending(run(task))
        assert step.action.revision.approvers.name == name
        approve(step, operator)
    assert (run(task).status, books.raised) == ("succeeded", 70)


def test_an_upsert_is_held_to_the_share_that_its_rule_allows(books, model, operator):
    rule("allow", "has(facts.share) && facts.share < 0.1")
    books.meanwhile = [300]
    query = "INSERT INTO invoices (id) SELECT id FROM invoices WHERE due ON CONFLICT (id) DO UPDATE SET amount = 1"
    model.play([("sql", {"query": query})])
    task = start(operator)
    assert (books.raised, [step.action.revision.facts["rows"] for step in pending(task)]) == (0, [300])


def test_a_write_that_was_rolled_back_is_held_and_taken_back_as_one_that_never_ran(approved, books, operator):
    rule("ask", "has(facts.rows) && facts.rows > 10", hold_seconds=60)
    [step] = pending(run(approved))
    assert step.action.revision.concerns == []
    approve(step, operator)
    work(approved.pk)
    assert (bool(approved.steps.get().action.held_until), books.raised) == (True, 0)
    take_back(approved.steps.get(), operator)
    [step] = pending(run(approved))
    assert (step.action.revision.facts["rows"], step.action.revision.concerns) == (300, [])
    cancel(approved, operator)
    assert (approved.steps.effects(), approved.steps.get().action.started_at) == ([], None)


@pytest.mark.parametrize(("condition", "due", "raised"), [(FEW, 10, 10), (FEW, 11, 0), ("true", 300, 300)])
def test_an_allowed_write_is_held_to_what_its_rule_allows(books, model, operator, condition, due, raised):
    rule("allow", condition)
    books.meanwhile = [due]
    model.play([RAISE])
    task = start(operator)
    assert (books.raised, [step.action.revision.facts["rows"] for step in pending(task)]) == (
        raised,
        [] if raised else [due],
    )


def test_a_count_that_moves_makes_no_revision(books, model, operator):
    rule("allow", FEW)
    model.play([pay("ann"), RAISE])
    task = start(operator)
    books.fall_due(5)
    approve(pending(task)[0], operator)
    assert (run(task).status, books.raised, Revision.objects.filter(action__tool="sql").count()) == ("succeeded", 5, 1)


def test_a_rule_that_denies_the_true_count_has_its_say(books, model, operator):
    rule("deny", "has(facts.rows) && facts.rows > 100", why="Too many.")
    books.fall_due(100)
    model.play([RAISE])
    task = start(operator)
    approve(step := pending(task)[0], operator)
    books.meanwhile = [101]
    run(task), step.action.refresh_from_db()
    assert (books.raised, step.action.status, len(overruns())) == (0, "rejected", 1)
    assert "rolled back, as it affected 101 rows" in step.action.comment


def test_an_allowance_holds_for_a_tenth_more_than_its_own_card(books, model, operator):
    books.fall_due(50)
    save_rule(Rule(name="Payments pass", tool="*pay", effect="allow"))
    write = ("sql", {"query": "UPDATE invoices SET amount = amount + (id > 5) WHERE due"})  # its sample stays the same
    model.play([write], [pay("ann")], [write])  # with nothing between, it would be a repeat
    task = start(operator)
    decide(pending(task)[0], operator, approve=True, revision=1, allow_varying=[])
    books.meanwhile = [55, 58]
    [step] = pending(run(task))
    assert (books.raised, step.number, step.action.revision.facts["rows"]) == (55 - 5, 3, 58)
    assert "rolled back" in step.action.revision.drift


def test_a_write_that_is_rolled_back_as_its_task_is_cancelled_asks_nobody(approved, books, operator):
    lease = Lease.claim(approved.pk)
    started = loop._begin_step(lease, driver_of(lease.task))
    outcome = perform(lease.task, started.step)
    cancel(approved, operator)
    loop._finish_step(lease, started, outcome, 0)
    action = approved.steps.get().action
    assert (action.status, "rolled back" in action.comment, pending(approved)) == ("cancelled", True, [])
    assert (books.raised, len(overruns())) == (0, 1)


def test_a_rollback_is_unknown_only_until_its_worker_tells_of_it(approved, books, operator):
    Task.objects.update(wake_at=timezone.now())
    frozen = Frozen.on(approved)
    outcome = perform(frozen.lease.task, frozen.step)
    assert [step.action.tool for step in pending(run(approved))] == ["ask_person"]
    frozen.thaw(outcome)
    [step] = pending(run(approved))
    assert (step.action.tool, step.action.error, step.action.revision.facts["rows"]) == ("sql", "", 300)
    approve(step, operator)
    assert (run(approved).status, books.raised) == ("succeeded", 300)


def test_a_rollback_that_is_told_after_its_task_has_ended_is_in_the_audit_log(approved, books, operator):
    Task.objects.update(wake_at=timezone.now())
    frozen = Frozen.on(approved)
    outcome = perform(frozen.lease.task, frozen.step)
    cancel(run(approved), operator)
    frozen.thaw(outcome)
    assert (books.raised, "late" in kinds(approved), len(overruns())) == (0, True, 1)


def test_a_write_that_outgrows_its_record_returns_as_one_that_cannot_be_undone(books, model, operator, monkeypatch):
    monkeypatch.setattr("taskagent.tools.undo.rows.recording.MAX_ROWS", 100)
    books.link.execute(
        "CREATE TRIGGER spread AFTER UPDATE OF amount ON invoices BEGIN UPDATE invoices SET due = 2; END"
    )
    model.play([RAISE])
    [step] = pending(task := start(operator))
    assert step.action.revision.undoability.extent == "partly"
    approve(step, operator)
    [step] = pending(run(task))
    revision = step.action.revision
    assert (books.raised, revision.undoability.extent, "could not be recorded" in revision.drift) == (0, "not", True)
    approve(step, operator)
    assert (run(task).status, books.raised, len(overruns())) == ("succeeded", 3, 1)


def test_a_write_that_is_always_overtaken_can_still_be_made_without_a_record(books, model, operator, monkeypatch):
    def overtaken(*_):
        raise Overtaken

    monkeypatch.setattr(SQLiteRecorder, "execute", overtaken)
    monkeypatch.setattr(settle, "back_off", lambda *_: timezone.now())
    model.play([RAISE])
    approve(pending(task := start(operator))[0], operator)
    [step] = pending(run(task))
    assert (books.raised, step.action.attempts, step.action.revision.undoability.extent) == (0, 4, "not")
    approve(step, operator)
    assert (run(task).status, books.raised) == ("succeeded", 3)


def test_a_revision_with_its_count_only_in_its_preview_is_held_to_it_and_backtested(approved, books, operator):
    old = Revision.objects.get()
    facts = {name: value for name, value in old.facts.items() if name not in ("rows", "share")}
    preview = {name: old.preview[name] for name in ("kind", "connection", "table", "count", "sample", "uncounted")}
    Revision.objects.update(facts=facts, preview=preview)
    draft = with_rule(all_rules(), Rule(name="Few", tool="sql", effect="allow", condition=FEW))
    assert backtest(draft).changed == 1
    [step] = pending(run(approved))
    assert (books.raised, step.action.revision.preview["count"]) == (0, 300)
    reject(step, operator)
    assert (run(approved).status, books.raised) == ("succeeded", 0)
