"""What Celery runs, and what is due for each job."""

import logging
from collections.abc import Callable
from typing import Any, NamedTuple

from django.db import connections
from django.db.models import Func, Model, QuerySet
from django.db.models.functions import Coalesce
from django.utils import timezone

from memory import health
from taskagent.celery import app
from taskagent.embeddings.job import embed_memories, next_vector
from taskagent.insights.counting import count, next_to_count
from taskagent.monitoring.context import working_on
from taskagent.notices.models import Notice
from taskagent.notices.notify import notify
from taskagent.notices.outbox import deliver
from taskagent.retention.purge import due_purges, purge_old_data
from taskagent.tasks.deadlines import meet_deadline, overdue_actions
from taskagent.tasks.learning.compilation import compile_runs, next_run
from taskagent.tasks.learning.consolidate import consolidate, due_types
from taskagent.tasks.learning.cursor import learn
from taskagent.tasks.learning.drafting import draft_skill, due_drafts
from taskagent.tasks.learning.reflection import reflect
from taskagent.tasks.lease import due_tasks
from taskagent.tasks.loop import work
from taskagent.tasks.models import Schedule, Task
from taskagent.tasks.schedules import tick
from taskagent.tasks.sessions import end_if_idle
from taskagent.tasks.working_memory.purge import purge_variables
from taskagent.teams.reports import report

logger = logging.getLogger(__name__)


class Job(NamedTuple):
    run: Callable[[int], None]  # takes a row's id, and checks for itself that the row is still due
    due: Callable[[], QuerySet[Any]]
    marker: str  # the column that tells one wake-up of a row from its next
    due_since: str | Func | None = None  # for a job that waits for a time, and so can be late
    is_for_task: bool = False
    every: int = 1  # sweeps; each look costs a query, so jobs that nobody waits for are sought less often


def _timed(run: Callable[[int], None], model: type[Model], column: str) -> Job:
    """A job for the rows whose time has come, longest overdue first."""

    def due() -> QuerySet[Any]:
        return model._default_manager.filter(**{f"{column}__lte": timezone.now()}).order_by(column)

    return Job(run, due, column, due_since=column, is_for_task=model is Task)


JOBS = [
    Job(work, lambda: due_tasks().order_by("wake_at"), "epoch", due_since="wake_at", is_for_task=True),
    _timed(report, Task, "report_at"),
    Job(meet_deadline, overdue_actions, "is_escalated", due_since=Coalesce("escalates_at", "expires_at")),
    _timed(learn, Task, "learn_at"),
    _timed(reflect, Task, "reflect_at"),
    Job(consolidate, due_types, "ended_since_consolidation", every=5),
    Job(compile_runs, next_run, "attempts"),
    Job(draft_skill, due_drafts, "draft_kind", every=5),
    _timed(notify, Task, "notify_at"),
    _timed(deliver, Notice, "send_at"),
    _timed(purge_variables, Task, "purge_at"),
    _timed(end_if_idle, Task, "idle_at"),
    _timed(tick, Schedule, "next_at"),
    Job(health.assess_if_due, health.due, "assessed_at", every=5),
    Job(count, next_to_count, "second", every=5),
    Job(embed_memories, next_vector, "embed_at"),
    Job(purge_old_data, due_purges, "next_at", due_since="next_at"),
]


def _register(job: Job) -> None:
    @app.task(name=job.run.__name__)
    def run(row_id: int) -> None:
        try:
            with working_on(job=job.run.__name__, task=row_id if job.is_for_task else None):
                job.run(row_id)
        except Exception:
            logger.exception("The job %s failed for row %s", job.run.__name__, row_id)
        finally:
            connections.close_all()


for _job in JOBS:
    _register(_job)
