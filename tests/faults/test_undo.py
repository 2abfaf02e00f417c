"""Real kills around the commit of a change and of its undo.

A reader of the user's SQLite file keeps a write from committing, which stops it just after its record is stored.
"""

import json
import sqlite3
from contextlib import closing

import pytest

from tests.server import until
from tests.wages import ZERO, Wages

RUN_AGAIN = "It did not happen: run it again"


@pytest.mark.sqlite_only
def test_kills_leave_no_change_without_its_undo_and_no_undo_made_twice(server, model, settings):
    wages = Wages(settings.WORKSPACE / "wages.sqlite3")
    own = sqlite3.connect(server.home / "taskagent.sqlite3", isolation_level=None, timeout=30)

    def kill_while_committing(action, *, is_committed=False):
        """Approves the action, kills the server, and returns the question about what happened."""
        stored = "SELECT 1 FROM tasks_keptrecord JOIN tasks_step ON step_id = id WHERE action_id = ?"
        wages.link.execute("BEGIN")
        before = wages.pay
        server.decide(action)
        until(lambda: own.execute(stored, [action["id"]]).fetchall())
        if is_committed:
            own.execute("BEGIN IMMEDIATE")  # so that its outcome cannot be stored
            wages.link.commit()
            until(lambda: wages.pay != before)
        server.kill()
        wages.link.commit()
        own.execute("UPDATE tasks_task SET lease_until = created_at, wake_at = created_at WHERE lease_until NOTNULL")
        own.commit()
        server.start()
        return server.pending({"id": action["task"]})[0]

    def refusal(action):
        answer = server.request(f"/actions/{action['id']}/undo", {})
        assert answer.status_code == 409
        return answer.json()["detail"]

    with closing(wages.link), closing(own):
        columns = "kind, name, options, sealed, updated_at"
        row = ["sql", "staff", json.dumps(wages.options), "", "2030-01-01"]
        own.execute(f"INSERT INTO tools_connection ({columns}) VALUES (?, ?, ?, ?, ?)", row)
        server.env |= model.environment
        server.start()
        model.play([("sql", {"query": ZERO})], "Done.")
        task = server.api("/tasks", {"goal": "Tidy the wages"})

        question = kill_while_committing(lost := server.pending(task)[0])
        assert (wages.pay, "unknown whether" in refusal(lost)) == ([4100, 4200, 4300], True)
        server.decide(question, answer=RUN_AGAIN)
        server.decide(change := server.pending(task)[0])
        server.ended(task)
        assert (wages.pay, "It failed" in refusal(lost)) == ([0, 0, 4300], True)

        question = kill_while_committing(undo := server.api(f"/actions/{change['id']}/undo", {}))
        assert (wages.pay, "unknown whether its undo" in refusal(change)) == ([0, 0, 4300], True)
        server.decide(question, answer=RUN_AGAIN)

        question = kill_while_committing(undo := server.pending({"id": undo["task"]})[0], is_committed=True)
        assert wages.pay == [4100, 4200, 4300]
        server.decide(question, answer="It happened")
        assert server.ended({"id": undo["task"]})["status"] == "succeeded"
        assert "already been undone" in refusal(change)
        assert server.api(f"/actions/{undo['id']}/undo", {})["status"] == "pending"
