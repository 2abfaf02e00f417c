"""What goes wrong in a fault run. Each fault calls `load` to submit tasks, and strikes while they are under way."""

import os
import signal
import time
from contextlib import contextmanager

import psycopg

from tests.faults.cluster import LEASE_SECONDS, until

RUNNING_WRITES = """
    SELECT DISTINCT ON (action.id) revision.args::json ->> 'payee'
    FROM approvals_action action JOIN approvals_revision revision ON revision.action_id = action.id
    WHERE action.status = 'running' AND action.tool NOT LIKE '%%find_invoice'
"""
LATE_OUTCOMES = "SELECT seq FROM tasks_event JOIN tasks_task t ON t.id = task_id WHERE kind = 'late' AND goal = %s"
LOCK_WAITS = "SELECT pid FROM pg_stat_activity WHERE wait_event_type = 'Lock'"


@contextmanager
def in_mid_call(cluster, load):
    """Gives the ledger's record of a wire that has taken effect, and that gets its answer only after the block."""
    ledger = cluster.ledger
    (ledger.folder / "released").unlink()
    before = len(ledger.records)
    load()
    yield until(lambda: [record for record in ledger.records[before:] if record["tool"] == "wire_abroad"])[0]
    ledger.release()


def kill_a_worker_in_mid_call(cluster, load, random):
    with in_mid_call(cluster, load) as record:
        cluster.kill(cluster.caller(record))
    cluster.start_worker()


def kill_a_worker_at_any_moment(cluster, load, random):
    load()
    time.sleep(random.uniform(0, 2))
    cluster.kill(random.choice(cluster.workers))
    cluster.start_worker()


def kill_all_workers_before_a_call_arrives(cluster, load, random):
    def has_unrecorded_write():
        recorded = {record["args"].get("payee") for record in cluster.ledger.records}
        return set(cluster.postgres.column(RUNNING_WRITES)) - recorded

    with in_mid_call(cluster, load):
        for pid, parent in cluster.ledger_servers().items():
            if parent in {worker.pid for worker in cluster.workers}:
                os.kill(pid, signal.SIGSTOP)
    load()
    until(has_unrecorded_write)
    for worker in list(cluster.workers):
        cluster.kill(worker)
    cluster.start_worker()
    cluster.start_worker()


def freeze_a_worker_that_holds_a_lock(cluster, load, random):
    """It stands still inside the transaction that stores an outcome, until another worker has taken its task."""
    with psycopg.connect(cluster.postgres.url) as blocker:
        with in_mid_call(cluster, load) as record:
            worker, payee = cluster.caller(record), record["args"]["payee"]
            goal = f"Settle batch {payee.partition('-')[0]}."
            blocker.execute("SELECT FROM tasks_task WHERE goal = %s FOR NO KEY UPDATE", [goal])
        until(lambda: len(cluster.postgres.column(LOCK_WAITS)) >= 2)  # the outcome, and the lease's renewal
        worker.send_signal(signal.SIGSTOP)
    until(lambda: payee not in cluster.postgres.column(RUNNING_WRITES))
    worker.send_signal(signal.SIGCONT)
    until(lambda: cluster.postgres.column(LATE_OUTCOMES, goal))


def freeze_a_worker_at_any_moment(cluster, load, random):
    load()
    time.sleep(random.uniform(0, 2))
    worker = random.choice(cluster.workers)
    worker.send_signal(signal.SIGSTOP)
    time.sleep(LEASE_SECONDS * 2)
    worker.send_signal(signal.SIGCONT)


def restart_a_web_process(cluster, load, random):
    load()
    web = random.choice(cluster.webs)
    time.sleep(random.uniform(0, 1))
    web.kill(cluster.serving[web])
    cluster.start_web(web)


def flush_redis(cluster, load, random):
    """The workers stand still meanwhile, so that there are wake-ups to lose."""
    for worker in cluster.workers:
        worker.send_signal(signal.SIGSTOP)
    load()
    assert cluster.redis.client.llen("taskagent")
    cluster.redis.client.flushall()
    for worker in cluster.workers:
        worker.send_signal(signal.SIGCONT)


def restart_redis(cluster, load, random):
    cluster.redis.stop()
    load()
    time.sleep(random.uniform(1, 2))
    cluster.redis.start()


def restart_postgres_in_mid_call(cluster, load, random):
    with in_mid_call(cluster, load):
        cluster.postgres.stop()
    time.sleep(random.uniform(1, LEASE_SECONDS + 1))
    cluster.postgres.start()


AIMED = [
    kill_a_worker_in_mid_call,
    freeze_a_worker_that_holds_a_lock,
    restart_a_web_process,
    flush_redis,
    restart_redis,
    restart_postgres_in_mid_call,
]
BLIND = [kill_a_worker_at_any_moment, freeze_a_worker_at_any_moment]
