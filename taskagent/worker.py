"""A Celery worker and the sweep, on threads of this process."""

import logging
import os
import socket
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from celery.worker import state
from django.conf import settings
from django.db import connection, connections
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.backends.signals import connection_created

from taskagent.celery import app
from taskagent.sweep import sweeper
from taskagent.tasks import loop
from taskagent.tasks.models import Worker
from taskagent.tools import llm

HEARTBEAT_SECONDS = 5
WARM_UP_AFTER_SECONDS = 1.5
logger = logging.getLogger(__name__)


@contextmanager
def running_worker() -> Iterator[None]:
    """On the way out, calls in flight finish and their tasks go back to the queue."""
    name = f"{os.getpid()}@{socket.gethostname()}"
    sys.setswitchinterval(0.001)  # after each query, a thread waits this long for any other that is computing
    connection_created.connect(_limit_idle_transactions)
    # A worker on a thread consumes nothing unless its app is finalized, current and the default.
    app.finalize()
    app.set_current()
    app.set_default()
    controller = app.WorkController(
        hostname=name,
        pool_cls="threads",
        concurrency=settings.WORKER_THREADS,
        without_gossip=True,
        without_heartbeat=True,
        without_mingle=True,
    )
    consumer = threading.Thread(target=controller.start, name="worker", daemon=True)
    consumer.start()
    _repeat("sweep", sweeper.sweep, 1, beside=consumer)
    _repeat("heartbeat", partial(Worker.show_life, name), HEARTBEAT_SECONDS, beside=consumer)
    threading.Thread(target=_warm_up, name="warm-up", daemon=True).start()
    try:
        yield
    finally:
        loop.stopping.set()
        # Setting an exit code is how Celery's own signal handlers ask for a warm shutdown.
        state.should_stop = 0  # type: ignore[assignment]
        consumer.join(timeout=settings.LEASE_SECONDS)


def _repeat(name: str, chore: Callable[[], None], seconds: float, *, beside: threading.Thread) -> None:
    """It ends with the consumer, so that a worker that takes no jobs does not pass for alive."""

    def run() -> None:
        while beside.is_alive() and not loop.stopping.is_set():
            try:
                chore()
            except Exception as error:
                logger.warning("The %s failed, and will be tried again: %s", name, error)
                _drop_dead_connections()
            loop.stopping.wait(seconds)

    threading.Thread(target=run, name=name, daemon=True).start()


def _drop_dead_connections() -> None:
    """After PostgreSQL restarts, the pool would find them one by one, and sleep twice as long after each."""
    connections.close_all()
    if pool := getattr(connection, "pool", None):
        pool.check()


def _limit_idle_transactions(connection: BaseDatabaseWrapper, **_: Any) -> None:
    """A worker that freezes or is cut off inside a transaction loses its locks when it loses its lease."""
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            limit = f"{settings.LEASE_SECONDS}s"
            cursor.execute("SELECT set_config('idle_in_transaction_session_timeout', %s, false)", [limit])


def _warm_up() -> None:
    """The model client takes seconds to import, which neither the first task nor the first page should wait for."""
    if loop.stopping.wait(WARM_UP_AFTER_SECONDS):
        return
    try:
        llm.warm_up()
    finally:
        connections.close_all()
