"""A small database of another program's, for tests of undoing a change to it."""

import sqlite3
from contextlib import closing

import pytest

from taskagent.tasks.engine.gate.present import present
from taskagent.tasks.engine.gate.propose import folder_for, propose, tools_for
from taskagent.tasks.engine.journal import changing
from taskagent.tasks.engine.lifecycle import end
from taskagent.tasks.engine.loop import run_approved
from taskagent.tasks.models import Step
from taskagent.tasks.verbs.submit import submit
from taskagent.tools.models import Connection
from tests.driving import approve, run

BEFORE = [(1, "Wren Marlow", 4100), (2, "Odile Fenn", 4200), (3, "Cato Brill", 4300)]
ZERO = "UPDATE wages SET pay = 0 WHERE id < 3"


class Wages:
    def __init__(self, path):
        self.options = {"engine": "sqlite", "path": str(path), "writable": True}
        self.link = sqlite3.connect(path, isolation_level=None)
        self.link.execute("CREATE TABLE wages (id INTEGER PRIMARY KEY, name TEXT, pay INTEGER)")
        self.link.executemany("INSERT INTO wages VALUES (?, ?, ?)", BEFORE)

    def set(self, row, pay):
        self.link.execute("UPDATE wages SET pay = ? WHERE id = ?", [pay, row])

    @property
    def pay(self):
        return [pay for (pay,) in self.link.execute("SELECT pay FROM wages ORDER BY id")]


@pytest.fixture
def wages(db, settings):
    wages = Wages(settings.WORKSPACE / "wages.sqlite3")
    Connection.objects.create(kind="sql", name="staff", options=wages.options)
    with closing(wages.link):
        yield wages


@pytest.fixture
def change(wages, rules, operator):
    """Has a task make a change and end, and returns its step. It is quicker than with a model."""

    def change(query=ZERO, approvers=(operator,)):
        task = submit(operator, "Tidy the wages", driver="model")
        proposal = propose(task.config, tools_for(task), "sql", {"query": query}, folder_for(task))
        with changing(task.pk) as locked:
            step = present(locked, proposal)
        for person in approvers:
            approve(now(step), person)
        run_approved(task.pk)
        with changing(task.pk) as locked:
            end(locked, "succeeded", "Done.")
        return now(step)

    return change


def now(step):
    return Step.objects.with_actions().get(pk=step.pk)


def carried_out(step, *approvers, **edits):
    for person in approvers:
        approve(now(step), person, **edits)
    run(step.task)
    return now(step)
