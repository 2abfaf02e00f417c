"""Finds the work that wake-ups missed. Every worker sweeps, so recovery needs no process of its own."""

import threading
import time
from collections.abc import Iterator
from itertools import count

from django.db import connections

from taskagent.celery import app, enqueue
from taskagent.jobs import JOBS

BATCH = 200
RESEND_SECONDS = 10  # so that a busy pool's queue does not fill with copies

WakeUp = tuple[str, int, object]  # the job, its row, and what tells this wake-up from the row's next one


class Sweeper:
    def __init__(self) -> None:
        self.sent: dict[WakeUp, float] = {}
        self.lock = threading.Lock()
        self.numbers = count()

    def sweep(self) -> None:
        with self.lock:
            now = time.monotonic()
            self.sent = {wake_up: at for wake_up, at in self.sent.items() if now - at < RESEND_SECONDS}
            for wake_up in _due(next(self.numbers)):
                if wake_up not in self.sent:
                    if not enqueue(*wake_up[:2]):
                        return
                    self.sent[wake_up] = now


sweeper = Sweeper()


@app.task(name="sweep")
def sweep_for_beat() -> None:
    try:
        sweeper.sweep()
    finally:
        connections.close_all()


def _due(sweep: int) -> Iterator[WakeUp]:
    for place, job in enumerate(JOBS):
        if (sweep + place) % job.every:  # so that the seldom ones do not all fall on one sweep
            continue
        for pk, marker in job.due().values_list("pk", job.marker)[:BATCH]:
            yield job.run.__name__, pk, marker
