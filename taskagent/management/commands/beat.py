import signal
from contextlib import suppress
from typing import Any

from celery.beat import Scheduler, Service
from django.conf import settings
from django.core.management import CommandError
from django.db import connections

from taskagent.celery import app
from taskagent.management import base


class Command(base.Command):
    help = "Optional: a Celery beat that asks for a sweep each second. Workers also sweep without it."

    def handle(self, **_: Any) -> None:
        if not settings.REDIS_URL:
            raise CommandError("Beat needs REDIS_URL. Without it, `taskagent serve` sweeps by itself.")
        connections.close_all()
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        self.stdout.write("Beat is running.")
        self.stdout.flush()
        with suppress(KeyboardInterrupt):
            Service(app, scheduler_cls=Scheduler).start()  # this scheduler keeps no file
