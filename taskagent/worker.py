"""A Celery worker and the sweep, on threads of this process."""

import os
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from celery.worker import state
from django.conf import settings
from django.db import connections

from taskagent.celery import app
from taskagent.sweep import Sweeper
from taskagent.tasks import loop
from taskagent.tools import llm


@contextmanager
def running_worker() -> Iterator[None]:
    """On the way out, calls in flight finish and their tasks go back to the queue."""
    name = f"{os.getpid()}@{socket.gethostname()}"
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
    threading.Thread(target=Sweeper(name).run_until, args=[loop.stopping], name="sweep", daemon=True).start()
    threading.Thread(target=_warm_up, name="warm-up", daemon=True).start()
    try:
        yield
    finally:
        loop.stopping.set()
        # Setting an exit code is how Celery's own signal handlers ask for a warm shutdown.
        state.should_stop = 0  # type: ignore[assignment]
        consumer.join(timeout=settings.LEASE_SECONDS)


def _warm_up() -> None:
    """The model client takes seconds to import, which the first task should not wait for."""
    try:
        llm.warm_up()
    finally:
        connections.close_all()
