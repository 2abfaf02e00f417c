"""What one step costs, and that the savings change nothing."""

import re
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import OperationalError, connection
from django.test.utils import CaptureQueriesContext

from memory.library.store import save_skill
from taskagent.tasks.engine import loop, settle
from taskagent.tasks.engine.journal import changing
from taskagent.tasks.verbs.pause_all import pause_all
from taskagent.tasks.verbs.submit import submit
from tests.driving import kinds, run, start
from tests.skills import LOOK, text

QUERIES_OF_A_STEP = 13


def find(number):
    return "find_invoice", {"number": f"F-{number}"}


def cost_of(operator, goal):
    """The queries and the commits of a whole task."""
    with CaptureQueriesContext(connection) as queries:
        task = submit(operator, goal)
        loop.work(task.pk)
    task.refresh_from_db()
    assert task.status == "succeeded"
    verbs = [query["sql"].split()[0] for query in queries]
    return len(verbs) - 2 * verbs.count("SAVEPOINT"), verbs.count("SAVEPOINT")


def cost_of_three_more_steps(operator, *goals):
    _first, (few, few_commits), (more, more_commits) = (cost_of(operator, goal) for goal in goals)
    return more - few, more_commits - few_commits


@pytest.mark.parametrize("slice_seconds", [600, 0], ids=["quick model", "slow model"])
def test_an_allowed_step_takes_two_commits_and_few_queries(model, ledger, operator, monkeypatch, slice_seconds):
    monkeypatch.setattr(loop, "SLICE_SECONDS", slice_seconds)
    model.play(*(reply for count in (1, 2, 5) for reply in [*([find(number)] for number in range(count)), "Done."]))
    assert cost_of_three_more_steps(operator, "One", "Two", "Five") == (3 * QUERIES_OF_A_STEP, 3 * 2)


def test_a_skills_step_takes_no_more(ledger, rules, operator):
    for verb, count in {"One": 1, "Two": 2, "Five": 5}.items():
        save_skill(text(LOOK.replace("why:", f"for_each: '${{{{ {list(range(count))} }}}}', why:"), verb=verb))
    goals = ["One ann", "Two ann", "Five ann"]
    assert cost_of_three_more_steps(operator, *goals) == (3 * QUERIES_OF_A_STEP, 3 * 2)


def test_a_change_made_in_place_is_saved(task):
    with changing(task.pk) as locked:
        locked.constraints.append("Spend nothing")
    task.refresh_from_db()
    assert task.constraints == ["Spend nothing"]


def test_the_model_is_told_the_same_when_each_step_has_another_worker(model, operator, monkeypatch):
    script = [[find(1), ("no_such_tool", {}), find(2)], [("open_archive", {"year": 1999})], [find(3)], "Done."]
    model.play(*script, *script)
    start(operator)
    monkeypatch.setattr(loop, "SLICE_SECONDS", 0)
    monkeypatch.setattr(loop, "is_crowded", lambda: True)
    start(operator)
    turns = [re.sub(r"call_\d+", "call", str(request["messages"][2:])) for request in model.requests]
    assert turns[:4] == turns[4:]


def test_an_outcome_is_stored_when_its_first_commit_fails(model, ledger, operator, monkeypatch):
    def fail_once(*args, record=settle.record, **details):
        monkeypatch.setattr(settle, "record", record)
        raise OperationalError

    monkeypatch.setattr(settle, "record", fail_once)
    monkeypatch.setattr(loop._finish_step.retry, "before_sleep", None)  # closing would end the test's transaction
    model.play([find(1)])
    task = run(submit(operator, "Anything"))
    assert kinds(task)[:5] == ["submitted", "replied", "allowed", "started", "succeeded"]
    assert len(ledger.calls("find_invoice")) == 1


@pytest.mark.postgres_only
def test_whoever_waits_for_a_tasks_lock_sees_what_was_configured_meanwhile(transactional_db, rules, task, operator):
    def is_paused():
        try:
            with changing(task.pk) as locked:
                return bool(locked.config.pause)
        finally:
            connection.close()

    def has_a_waiter():
        with connection.cursor() as cursor:
            cursor.execute("SELECT 1 FROM pg_locks WHERE pg_backend_pid() = ANY(pg_blocking_pids(pid))")
            return cursor.fetchone()

    with ThreadPoolExecutor(1) as other:
        with changing(task.pk):
            answer = other.submit(is_paused)
            while not has_a_waiter():
                time.sleep(0.01)
            pause_all(operator)
        assert answer.result()
