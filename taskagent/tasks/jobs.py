"""What Celery runs."""

from collections.abc import Callable

from django.db import connections

from taskagent.celery import app
from taskagent.tasks.deadlines import meet_deadline
from taskagent.tasks.learn import learn
from taskagent.tasks.loop import work
from taskagent.tasks.schedules import tick


def _register(job: Callable[[int], None]) -> None:
    @app.task(name=job.__name__)
    def run(row_id: int) -> None:
        try:
            job(row_id)
        finally:
            connections.close_all()


_register(work)
_register(learn)
_register(tick)
_register(meet_deadline)
