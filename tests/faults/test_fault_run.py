"""Tasks that move money while everything around them fails. The ledger is outside, and has the last word."""

import os
import re
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from random import Random

import pytest

from taskagent.tasks import questions
from tests.faults import faults
from tests.faults.cluster import until
from tests.faults.deciding import Operator

SEED = int(os.environ.get("FAULT_SEED", "1"))
OPEN_STEPS = """
    SELECT concat_ws(' ', goal, task.status, tool, action.status) FROM tasks_step
    JOIN tasks_task task ON task.id = task_id JOIN approvals_action action ON action.id = action_id WHERE is_open
"""


def settle_the_batch(request):
    batch = re.search(r"Settle batch (\d+)\.", str(request["messages"]))[1]
    return [
        [("pay", {"payee": f"{batch}-home", "amount": 10})],
        [("wire_abroad", {"payee": f"{batch}-abroad", "amount": 20}), ("find_invoice", {"number": batch})],
        "Settled.",
    ][sum(message["role"] == "assistant" for message in request["messages"])]


class Run:
    def __init__(self, cluster, tasks_per_fault):
        self.cluster, self.tasks_per_fault = cluster, tasks_per_fault
        self.operator, self.random, self.batches = Operator(cluster, SEED), Random(SEED), count()
        self.submitted = set()

    def go_through(self, plan):
        """The last fault leaves no first caller alive, so that every question can be answered."""
        done, began = threading.Event(), time.monotonic()
        with ThreadPoolExecutor() as pool:
            deciding = pool.submit(self.operator.work_until, done)
            try:
                for fault in [*self.random.sample(plan, len(plan)), faults.kill_all_workers_before_a_call_arrives]:
                    self.cluster.wait_for_workers()
                    print(f"{time.monotonic() - began:4.0f} s  {fault.__name__}", flush=True)
                    fault(self.cluster, self.load, self.random)
                until(lambda: deciding.done() or self.is_at_rest(), seconds=300)
            finally:
                done.set()
                deciding.result()
                print("Open steps:", *self.cluster.postgres.column(OPEN_STEPS), sep="\n")

    def load(self):
        """A request that failed may have made its task, so no batch is submitted twice."""
        wanted = len(self.submitted) + self.tasks_per_fault
        while len(self.submitted) < wanted:
            batch = next(self.batches)
            response = self.cluster.webs[batch % 2].request("/tasks", {"goal": f"Settle batch {batch}."})
            if response.is_success:
                self.submitted.add(response.json()["id"])

    def is_at_rest(self):
        """Whether each task has ended, or waits for a decision that the operator leaves open."""
        time.sleep(1)
        pending = self.listed("/actions?status=pending")
        left = {
            a["task"] for a in pending if "payee" in a["args"] and self.operator.choice(a["args"]["payee"]) == "leave"
        }
        unended = self.cluster.postgres.column("SELECT id FROM tasks_task WHERE status <> 'succeeded'")
        waiting = self.cluster.postgres.column("SELECT id FROM tasks_task WHERE status = 'waiting'")
        return len(pending) == len(left) and set(unended) == set(waiting) == left

    def listed(self, path):
        items, before = [], 2**62
        while before:
            page = self.cluster.site.api(f"{path}&limit=500&before={before}")
            items, before = items + page["items"], page["next"]
        return items


def check(run):
    operator, actions = run.operator, {action["id"]: action for action in run.listed("/actions?")}
    effects = [record["args"] for record in run.cluster.ledger.records if record["tool"] != "find_invoice"]
    approved = [decision["args"] for decision in operator.sent.values() if "args" in decision]
    succeeded = [a["args"] for a in actions.values() if "payee" in a["args"] and a["status"] == "succeeded"]

    assert [payee for payee, times in Counter(args["payee"] for args in effects).items() if times > 1] == []
    assert [args for args in effects if args not in approved] == []
    assert [args for args in approved if args not in effects] == []
    assert sorted(effects, key=lambda args: args["payee"]) == sorted(succeeded, key=lambda args: args["payee"])
    assert run.submitted <= {task["id"] for task in run.listed("/tasks?")}
    assert {action["status"] for action in actions.values()}.isdisjoint({"running", "unknown"})
    for number in operator.acknowledged:
        decision, action = operator.sent[number], actions[number]
        assert (action["status"] == "rejected") == (decision["decision"] == "reject")
        assert action["args"] == decision.get("args", action["args"])
        assert "answer" not in decision or action["result"]["answer"] == decision["answer"]
    votes = "SELECT action_id FROM approvals_decision JOIN approvals_revision r ON r.id = revision_id"
    assert operator.acknowledged <= set(run.cluster.postgres.column(votes))

    events = Counter(run.cluster.postgres.column("SELECT kind FROM tasks_event"))
    answers = Counter(operator.sent[number].get("answer") for number in operator.acknowledged)
    hits = {kind: events[kind] for kind in ("edited", "rejected", "unknown", "late")}
    hits |= {answer: answers[answer] for answer in (questions.HAPPENED, questions.RUN_AGAIN)}
    tasks = Counter(task["status"] for task in run.listed("/tasks?"))
    print(f"Tasks: {dict(tasks)}. Effects: {len(effects)}. Decisions: {len(operator.acknowledged)}. {hits}")
    assert all(hits.values())


@pytest.fixture
def cluster(cluster, model, ledger):
    model.play(*[settle_the_batch] * 10_000)
    ledger.release()
    cluster.start_worker()
    cluster.start_worker()
    return cluster


@pytest.mark.timeout(600)
def test_each_fault_once(cluster):
    run = Run(cluster, tasks_per_fault=4)
    run.go_through(faults.AIMED)
    check(run)


@pytest.mark.full_fault_run
@pytest.mark.timeout(1800)
def test_two_hundred_tasks(cluster):
    cluster.site.spawn("beat")
    run = Run(cluster, tasks_per_fault=12)
    run.go_through((faults.AIMED + faults.BLIND) * 2)
    assert len(run.submitted) >= 200
    check(run)
