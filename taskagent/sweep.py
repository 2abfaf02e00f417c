"""Finds the work that wake-ups missed. Every worker sweeps, so recovery needs no process of its own."""

import logging
import threading
import time
from collections.abc import Iterator

from django.db import connections
from django.utils import timezone

from taskagent.celery import enqueue
from taskagent.jobs import JOBS
from taskagent.tasks.models import Worker

BATCH = 200
RESEND_SECONDS = 10  # so that a busy pool's queue does not fill with copies
HEARTBEAT_SECONDS = 5
logger = logging.getLogger(__name__)

WakeUp = tuple[str, int, object]  # the job, its row, and what tells this wake-up from the row's next one


class Sweeper:
    def __init__(self, worker_name: str) -> None:
        self.worker_name = worker_name
        self.sent: dict[WakeUp, float] = {}
        self.next_heartbeat = 0.0

    def run_until(self, stopped: threading.Event) -> None:
        while not stopped.is_set():
            try:
                self.sweep()
            except Exception as error:
                logger.warning("The sweep failed, and will be tried again: %s", error)
                connections.close_all()
            stopped.wait(1)

    def sweep(self) -> None:
        now = time.monotonic()
        if now >= self.next_heartbeat:
            self._show_life()
            self.next_heartbeat = now + HEARTBEAT_SECONDS
        self.sent = {wake_up: at for wake_up, at in self.sent.items() if now - at < RESEND_SECONDS}
        for wake_up in _due():
            if wake_up not in self.sent:
                enqueue(*wake_up[:2])
                self.sent[wake_up] = now

    def _show_life(self) -> None:
        Worker.objects.update_or_create(name=self.worker_name, defaults={"seen_at": timezone.now()})
        Worker.objects.exclude(pk__in=Worker.alive()).delete()


def _due() -> Iterator[WakeUp]:
    for job in JOBS:
        for pk, marker in job.due().values_list("pk", job.marker)[:BATCH]:
            yield job.run.__name__, pk, marker
