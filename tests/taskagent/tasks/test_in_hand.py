import pytest
from django.db import OperationalError, connection
from django.test.utils import CaptureQueriesContext

from taskagent.tasks import loop, settle
from taskagent.tasks.in_hand import InHand
from taskagent.tasks.lease import Lease
from taskagent.tasks.submit import submit
from tests.driving import kinds, run, start

QUERIES_OF_A_STEP = 32


def find(number):
    return "find_invoice", {"number": f"F-{number}"}


@pytest.fixture(autouse=True)
def _one_long_turn(monkeypatch):
    monkeypatch.setattr(loop, "TURN_SECONDS", 600)


def test_an_allowed_step_takes_two_commits_and_few_queries(model, operator):
    model.play([find(1)], [find(2)])
    task = submit(operator, "Anything")
    lease = Lease.claim(task.pk)
    in_hand = InHand(task)
    loop._advance(lease, in_hand)
    with CaptureQueriesContext(connection) as queries:
        loop._advance(lease, in_hand)
    verbs = [query["sql"].split()[0] for query in queries]
    assert verbs.count("SAVEPOINT") == verbs.count("RELEASE") == 2
    assert len(verbs) - 4 == QUERIES_OF_A_STEP


def test_the_model_is_told_the_same_from_memory_as_from_the_database(model, operator, monkeypatch):
    script = [[find(1), ("no_such_tool", {}), find(2)], [("open_archive", {"year": 1999})], [find(3)], "Done."]
    model.play(*script, *script)
    start(operator)
    monkeypatch.setattr(loop, "TURN_SECONDS", 0)
    start(operator)
    turns = [request["messages"][2:] for request in model.requests]
    assert turns[:4] == turns[4:]


def test_an_outcome_is_stored_when_its_first_commit_fails(model, ledger, operator, monkeypatch):
    def fail_once(step, close=settle.close):
        monkeypatch.setattr(settle, "close", close)
        raise OperationalError

    monkeypatch.setattr(settle, "close", fail_once)
    monkeypatch.setattr(loop._store.retry, "before_sleep", None)  # closing would end the test's transaction
    model.play([find(1)])
    task = run(submit(operator, "Anything"))
    assert kinds(task)[:5] == ["submitted", "replied", "allowed", "started", "succeeded"]
    assert len(ledger.calls("find_invoice")) == 1
