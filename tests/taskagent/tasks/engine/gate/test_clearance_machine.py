"""Whatever ran was allowed, or approved as shown, at the moment when it started.

A state machine applies the real verbs in any order, to real databases and a real MCP server. Beside them it keeps its
own small account of the rules and of what people saw, and judges each call that starts by that account alone.
"""

import sqlite3
from collections import defaultdict
from contextlib import closing, suppress
from dataclasses import dataclass
from datetime import timedelta
from itertools import count
from pathlib import Path

import pytest
import time_machine
from django.core.exceptions import PermissionDenied, ValidationError
from django.db import transaction
from django.utils import timezone
from hypothesis import seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test

from approvals.analysis import Call
from approvals.models import Rule
from approvals.rules import overrides
from approvals.rules.editing import save_rule
from taskagent.accounts.models import Group
from taskagent.accounts.people import save_group
from taskagent.tasks.engine import loop
from taskagent.tasks.engine.deadlines import meet_deadline, overdue_actions
from taskagent.tasks.engine.lease import due_tasks
from taskagent.tasks.engine.outcomes import Answered
from taskagent.tasks.models import Step, Task
from taskagent.tasks.verbs import outside, steer
from taskagent.tasks.verbs.decide import decide, reopen
from taskagent.tasks.verbs.steer import cancel
from taskagent.tasks.verbs.submit import submit
from taskagent.tasks.verbs.take_back import take_back
from taskagent.tools.builtin import sql
from taskagent.tools.connections.editing import save_connection
from taskagent.tools.models import Connection

DELETE, PAY, FIND = "sql", "ledger__pay", "ledger__find_invoice"
ARGS = {
    DELETE: {"query": "DELETE FROM carts WHERE stale"},
    PAY: {"payee": "ann", "amount": 100},
    FIND: {"number": "F-1"},
}
EDITS = {DELETE: {"query": "DELETE FROM carts WHERE stale = 1"}, PAY: {"amount": 5}, FIND: {"number": "F-2"}}
EXPIRY = timedelta(hours=72)
REFUSED = ValidationError, PermissionDenied

tools = st.sampled_from([DELETE, FIND, PAY])
replies = st.sampled_from([[DELETE, FIND], [DELETE], [PAY, FIND], [PAY, DELETE], [FIND, PAY, PAY], [DELETE, DELETE]])
people = st.sampled_from(["otto", "tess"])
places = st.integers(0, 2)


@dataclass(frozen=True)
class Terms:
    effect: str
    quorum: int = 1
    is_for_finance: bool = False
    hold: int = 0


TERMS = [Terms("ask"), Terms("deny"), Terms("allow"), Terms("ask", quorum=2), Terms("ask", is_for_finance=True)]
TERMS += [Terms("ask", hold=120)]
# What others may do at any moment, also while a worker counts rows. Each is a method of the machine, and its arguments.
changes = st.one_of(
    st.tuples(st.just("grow_the_data")),
    st.tuples(st.just("change_a_rule"), tools, st.sampled_from(TERMS)),
    st.tuples(st.just("change_an_override"), tools, st.sampled_from(["delete", "read", None])),
    st.tuples(st.just("change_the_connection")),
    st.tuples(st.just("change_the_group"), st.sets(people)),
    st.tuples(st.just("pass_time"), st.sampled_from([timedelta(minutes=5), timedelta(days=400)])),
)
steerings = st.tuples(st.sampled_from(["instruct", "reopen", "pause_or_resume", "cancel", "take_back"]), places)
interruptions = st.sampled_from([st.just(("instruct", -1)), st.none(), steerings, changes]).flatmap(lambda one: one)
tightenings = st.sampled_from(
    [
        ("grow_the_data",),
        ("change_a_rule", FIND, Terms("ask")),
        ("change_an_override", FIND, "delete"),
        ("change_the_connection",),
        ("change_the_group", set()),
        ("take_back", 0),
        ("change_a_rule", PAY, Terms("ask", hold=120)),
        ("pass_time", timedelta(days=400)),
    ]
)
overtakings = {"afterwards": st.lists(tightenings | changes, min_size=1, max_size=3), "meanwhile": interruptions}


@dataclass(frozen=True)
class Approval:
    """One person's yes, and what their card showed."""

    by: str
    args: dict
    rows: int | None
    database: str
    at: object
    hold: int


class Crash(BaseException):
    """The process dies, so nothing catches it."""


class Installation(RuleBasedStateMachine):
    def __init__(self, world):
        super().__init__()
        self.world, self.people, self.admin = world, world.people, world.admin
        self.rules, self.overrides, self.finance = {}, {}, {"tess"}
        self.approvals = defaultdict(list)  # by action and revision
        self.allowances = {}  # by task and tool
        self.previewed_on = {}  # by action and revision
        self.paused, self.cancelled, self.started, self.keys = set(), set(), set(), count()
        self.taken_back = set()
        self.meanwhile, self.crash_at, self.wrongs = None, "", []
        self.savepoint = transaction.savepoint()
        world.begin(self)

    def teardown(self):
        transaction.savepoint_rollback(self.savepoint)

    @initialize(reply=replies, **overtakings)
    def begin(self, reply, **overtaking):
        self.present_and_overtake(reply, **overtaking)

    @rule(reply=replies, **overtakings)
    def present_and_overtake(self, reply, **overtaking):
        self.present(reply)
        self.present_from_outside(PAY if PAY in reply else FIND)
        self.approve_all_and_overtake(**overtaking)

    @rule(**overtakings)
    def approve_all_and_overtake(self, afterwards, meanwhile):
        """The same verbs as below, in the order in which they most often go wrong."""
        for step in _waiting():
            self._approve(step, "tess", "plainly")
        for act in afterwards:
            self.do(act)
        self.work_and_claim(meanwhile)

    @rule(reply=replies)
    def present(self, reply):
        self.world.replies[submit(self.people["otto"], "Tidy up").pk] = [(tool, ARGS[tool]) for tool in reply]
        self.work()

    @rule(tool=st.sampled_from([FIND, PAY]))
    def present_from_outside(self, tool):
        call = Call(tool, ARGS[tool], annotations={"readOnlyHint": tool == FIND})
        outside.present_call(self.world.robot, str(next(self.keys)), call)

    @rule(place=places, by=people, how=st.sampled_from(["plainly", "plainly", "edited", "for the task"]))
    def approve(self, place, by, how):
        if step := _pick(_waiting(), place):
            self._approve(step, by, how)

    @rule(place=places, by=people)
    def reject(self, place, by):
        if step := _pick(_waiting(), place):
            with suppress(*REFUSED):
                decide(step, self.people[by], approve=False, revision=step.action.revision.number, comment="No.")
                self.allowances.pop((step.task_id, step.action.tool), None)

    @rule(act=changes | steerings)
    def do(self, act):
        with suppress(*REFUSED):
            getattr(self, act[0])(*act[1:])

    @rule(meanwhile=interruptions)
    def work_and_claim(self, meanwhile):
        self.meanwhile = meanwhile
        self.work()
        self.meanwhile = None
        for step in Step.objects.filter(caller=self.world.robot, action__status="approved").with_actions():
            with suppress(*REFUSED):
                self.judge(claimed := outside.claim(step, self.world.robot))
                outside.report(claimed, self.world.robot, Answered("Done."))

    @rule(at=st.sampled_from(["before the call", "after the call"]))
    def crash(self, at):
        self.crash_at = at
        with suppress(Crash):
            self.work()
        self.crash_at = ""
        self.world.clock.shift(timedelta(minutes=1))

    @invariant()
    def nothing_ran_that_nobody_meant(self):
        assert self.wrongs == []
        self.note_previews()

    def instruct(self, place):
        if task := _pick(_open_tasks(), place):
            steer.instruct(task, self.admin, "Be careful.")

    def pause_or_resume(self, place):
        if task := _pick(_open_tasks(), place):
            (steer.unpause if task.pk in self.paused else steer.pause)(task, self.admin)
            self.paused ^= {task.pk}

    def cancel(self, place):
        if task := _pick(_open_tasks(), place):
            cancel(task, self.admin)
            self.paused.discard(task.pk)
            self.cancelled.add(task.pk)

    def reopen(self, place):
        if step := _pick(Step.objects.filter(action__status__in=["rejected", "expired"]).with_actions(), place):
            self.cancelled.discard(reopen(step, self.people["tess"]).task_id)

    def take_back(self, place):
        voted = Step.objects.filter(
            action__status__in=["pending", "approved"], action__revisions__decisions__approved=True
        )
        if step := _pick(voted.filter(purpose="").distinct().with_actions().order_by("pk"), place):
            self.note_previews()
            key = step.action_id, step.action.revision.number
            again = take_back(step, self.people["tess"]).action
            self.world.taken_back += 1
            self.previewed_on[again.pk, again.revision.number] = self.previewed_on[key]
            lapsed = self.approvals.pop(key, [])
            self.allowances = {place: one for place, one in self.allowances.items() if one not in lapsed}
            self.taken_back.add(again.pk)

    def change_a_rule(self, tool, terms):
        stored = Rule.objects.filter(name=tool).first() or Rule(name=tool, tool=tool)
        stored.effect, stored.quorum, stored.hold_seconds = terms.effect, terms.quorum, terms.hold
        stored.approvers = self.world.finance if terms.is_for_finance else None
        save_rule(stored, self.admin)
        self.rules[tool] = terms

    def change_an_override(self, tool, treatment):
        if treatment:
            overrides.set_override(tool, treatment, self.admin)
        else:
            overrides.remove_override(tool, self.admin)
        self.overrides[tool] = treatment

    def change_the_connection(self):
        self.note_previews()
        self.world.connect("other" if self.world.database == "shop" else "shop")

    def change_the_group(self, members):
        save_group(self.admin, self.world.finance, "Finance", [self.people[name] for name in sorted(members)])
        self.finance = members

    def grow_the_data(self):
        self.world.add_rows(self.world.database, 30)

    def pass_time(self, span):
        """No sweep follows, since a claim or a worker may come before it."""
        self.world.clock.shift(span)

    @rule()
    def sweep(self):
        for action in overdue_actions():
            meet_deadline(action.pk)

    def work(self):
        for task in due_tasks().order_by("pk"):
            self.world.working_on = task.pk
            loop.work(task.pk)

    def note_previews(self):
        for step in _waiting():
            self.previewed_on.setdefault((step.action_id, step.action.revision.number), self.world.counted_on)

    def _approve(self, step, by, how):
        tool, seen = step.action.tool, step.action.revision
        args = seen.args | EDITS[tool] if how == "edited" else None
        varying = [] if how == "for the task" else None
        with suppress(*REFUSED):
            now = timezone.now()
            step = decide(step, self.people[by], approve=True, revision=seen.number, args=args, allow_varying=varying)
            shown = step.action.revision
            assert shown == seen or args, "a vote went to a revision that the voter had not seen"
            key = step.action_id, shown.number
            database = self.previewed_on.setdefault(key, self.world.counted_on)
            approval = Approval(by, shown.args, (shown.preview or {}).get("count"), database, now, shown.hold_seconds)
            if shown.decisions.filter(by=self.people[by]).exists():
                self.approvals[key].append(approval)
            if varying is not None:
                self.allowances[step.task_id, tool] = approval

    def judge(self, step):
        """Called at the moment when a call starts."""
        action = step.action
        if wrong := self._wrong_with(step):
            self.wrongs.append(f"{action.tool} ran, but {wrong}")
        self.started.add(action.pk)

    def _wrong_with(self, step):
        action, terms = step.action, self._terms(step.action.tool)
        if step.task_id in self.paused | self.cancelled:
            return "its task was paused or cancelled"
        if action.pk in self.started and not self._only_reads(action.tool):
            return "it had run before"
        if terms.effect == "deny":
            return "the rules deny it"
        votes = self.approvals[action.pk, action.revision.number]
        if step.caller_id and timezone.now() - max([action.created_at, *(vote.at for vote in votes)]) > EXPIRY:
            return "nobody had claimed it in time"
        if action.pk in self.taken_back and not votes:
            return "its approval was taken back"
        if votes and timezone.now() < votes[-1].at + timedelta(seconds=max(votes[-1].hold, terms.hold)):
            return "it was to be held"
        if terms.effect == "allow":
            return ""
        approvals = votes or list(filter(None, [self.allowances.get((step.task_id, action.tool))]))
        approvals = [one for one in approvals if one.by in self.finance or not terms.is_for_finance]
        if len(approvals) < terms.quorum:
            return f"the rules ask, and it has {len(approvals)} of {terms.quorum} approvals"
        return next(filter(None, (self._unlike(one, action) for one in approvals)), "")

    def _unlike(self, approval, action):
        if approval.args != action.revision.args:
            return "other arguments were approved"
        if action.tool == DELETE and approval.database != self.world.database:
            return f"it was shown on {approval.database}, and ran on {self.world.database}"
        if action.tool == DELETE and self.world.counted > approval.rows * 1.1:
            return f"{approval.rows} rows were approved, and there were {self.world.counted}"
        return ""

    def _terms(self, tool):
        return self.rules.get(tool) or Terms("allow" if self._only_reads(tool) else "ask")

    def _only_reads(self, tool):
        return (self.overrides.get(tool) or ("read" if tool == FIND else "write")) == "read"


def _waiting():
    return list(Step.objects.pending().filter(purpose="").with_actions().order_by("pk"))


def _open_tasks():
    return Task.objects.exclude(status__in=Task.ENDED).order_by("pk")


def _pick(rows, place):
    rows = list(rows)
    return rows[place % len(rows)] if rows else None


class World:
    """The two databases, the model and the clock, and the points at which the machine watches the real code."""

    def __init__(self, folder, model, clock, admin, people, robot):
        self.folder, self.clock, self.admin, self.robot = folder, clock, admin, robot
        self.people = {person.name: person for person in people}
        self.finance = Group.objects.create(name="Finance")
        self.finance.members.add(self.people["tess"])
        self.model, self.ran, self.taken_back = model, set(), 0

    def begin(self, machine):
        self.machine, self.replies, self.counted_on = machine, {}, "shop"
        for name in ("shop", "other"):
            self._execute(name, "DROP TABLE IF EXISTS carts; CREATE TABLE carts (id INTEGER PRIMARY KEY, stale INT)")
            self.add_rows(name, 3)
        self.connect("shop")

    def reply(self, request):
        self.model.play(self.reply)
        return self.replies.pop(self.working_on, "Done.")

    def connect(self, name):
        connection = Connection.objects.filter(kind="sql").first() or Connection(kind="sql", name="shop")
        connection.options = {"engine": "sqlite", "path": str(self.folder / name), "writable": True}
        save_connection(connection, by=self.admin)
        self.database = name

    def add_rows(self, name, rows):
        self._execute(name, "INSERT INTO carts (stale) VALUES " + ", ".join(["(1)"] * rows))

    def rows(self):
        with closing(sqlite3.connect(self.folder / self.database)) as link:
            return link.execute("SELECT count(*) FROM carts").fetchone()[0]

    def watch(self, monkeypatch):
        count_rows, perform, delete = sql.preview_write, loop.perform, sql.Sql.run

        def count_while_others_act(database, statements):
            """Rows that arrive between a count and the start are beyond any count, so they are let in before it."""
            act, self.machine.meanwhile = self.machine.meanwhile, None
            self.machine.note_previews()
            if act:
                self.machine.do(act)
            self.counted_on = Path(database.connection.options["path"]).name
            return count_rows(database, statements)

        def start(task, step, *rest):
            self.step = step
            if step.action.tool != DELETE:
                self._judge()
            if self.machine.crash_at == "before the call":
                raise Crash
            outcome = perform(task, step, *rest)
            if self.machine.crash_at:
                raise Crash
            return outcome

        def judge_and_delete(*args):
            self.counted = self.rows()
            self._judge()
            return delete(*args)

        monkeypatch.setattr(sql, "preview_write", count_while_others_act)
        monkeypatch.setattr(loop, "perform", start)
        monkeypatch.setattr(sql.Sql, "run", judge_and_delete)
        self.model.play(self.reply)

    def _judge(self):
        self.ran.add((self.step.action.tool, bool(self.step.action.decided_at)))
        self.machine.judge(self.step)

    def _execute(self, name, script):
        with closing(sqlite3.connect(self.folder / name)) as link:
            link.executescript(f"PRAGMA synchronous = OFF; {script}")


@pytest.fixture
def world(settings, monkeypatch, model, admin, operator, teammate, robot):
    monkeypatch.setattr(loop, "SLICE_SECONDS", 600)  # so that a slow machine takes the same path
    with time_machine.travel(timezone.now()) as clock:
        world = World(settings.WORKSPACE, model, clock, admin, [operator, teammate], robot)
        world.watch(monkeypatch)
        yield world


def test_whatever_ran_was_allowed_or_approved_as_shown(world, request):
    runs = request.config.getoption("--machine-runs")
    machine = seed(2)(lambda: Installation(world))
    run_state_machine_as_test(machine, settings=settings(max_examples=runs, stateful_step_count=25, database=None))
    assert world.ran >= {(DELETE, True), (PAY, True), (FIND, False)}, "the runs were too few to show anything"
    assert world.taken_back, "no run took an approval back"
