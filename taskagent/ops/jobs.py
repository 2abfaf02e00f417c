"""The background jobs: what is due for each, and in which lane it runs. Celery only hands a wake-up to that lane."""

import logging
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from django.db import connections
from django.db.models import Func, Model, QuerySet
from django.db.models.functions import Coalesce
from django.utils import timezone

from memory.library import health
from taskagent.celery import app
from taskagent.embeddings import embed_memories, next_vector
from taskagent.fair_queue import Owner
from taskagent.insights.counting import count, count_call, next_to_count, uncounted_calls
from taskagent.lanes import Errand, Lane
from taskagent.log_context import working_on
from taskagent.notices.models import Notice
from taskagent.notices.notify import notify
from taskagent.notices.outbox import deliver
from taskagent.ops.retention import due_purges, purge_old_data
from taskagent.tasks.engine.deadlines import meet_deadline, overdue_actions
from taskagent.tasks.engine.inquiries.answering import answer_inquiry
from taskagent.tasks.engine.lease import due_tasks
from taskagent.tasks.engine.loop import run_approved, work
from taskagent.tasks.engine.task_jobs import TaskJob
from taskagent.tasks.engine.undo.records import drop_record, expired_records
from taskagent.tasks.learning.compilation import compile_runs, draft_skill, due_drafts, next_run
from taskagent.tasks.learning.consolidate import consolidate, due_types
from taskagent.tasks.learning.cursor import learn
from taskagent.tasks.learning.reflection import reflect
from taskagent.tasks.models import BulkRejection, Schedule, Task
from taskagent.tasks.verbs.purge import purge_variables
from taskagent.tasks.verbs.reject_many import reject_some
from taskagent.tasks.verbs.revocation import due_withdrawals, withdraw_revoked
from taskagent.tasks.verbs.schedules import tick
from taskagent.tasks.verbs.sessions import end_if_idle
from taskagent.teams.subtasks import report
from taskagent.tools.interruption import Interrupted

REST_SECONDS = 10  # before the sweep offers a row again whose job failed
logger = logging.getLogger(__name__)

TASKS = Lane("tasks", active=1)  # it is the lane that is busy all day, and each active thread slows a decision
APPROVED = Lane("approved")
TEAMS = Lane("teams", 4)
ANSWERS = Lane("answers", 16)
DEADLINES = Lane("deadlines", 4)
REJECTIONS = Lane("rejections", 2)
NEWS = Lane("news", 1)
NOTICES = Lane("notices", 16)
LEARNING = Lane("learning", 2)
REFLECTION = Lane("reflection", 4)  # the learning that waits for a model
UPKEEP = Lane("upkeep", 3)


@dataclass(eq=False)
class Job:
    lane: Lane
    run: Callable[[int], None]  # takes a row's id, and checks for itself that the row is still due
    due: Callable[[], QuerySet[Any]]
    due_since: str | Func | None = None  # for a job that waits for a time, and so can be late
    owner: str | None = None  # the path to a row's requester, where requesters take turns
    is_for_task: bool = False
    every: int = 1  # sweeps; each look costs a query, so jobs that nobody waits for are sought less often
    _resting: dict[int, float] = field(default_factory=dict)

    def wake(self, row_id: int, owner: Owner = None) -> None:
        """Runs the job for a row that has just become due, even if an earlier run for it has yet to end."""
        self.lane.offer(Errand(self._run_logged, row_id), owner)

    def offer_found(self, row_id: int, owner: Owner) -> None:
        """Runs the job for a row that the sweep found, unless that is being done or has just failed."""
        if self._resting.get(row_id, 0) < time.monotonic():
            self.lane.offer(Errand(self._run_logged, row_id), owner, unless_running=True)

    def _run_logged(self, row_id: int) -> None:
        self._resting.pop(row_id, None)
        try:
            with working_on(job=self.run.__name__, task=row_id if self.is_for_task else None):
                self.run(row_id)
        except Interrupted:
            logger.info("The job %s for row %s is left for the next worker.", self.run.__name__, row_id)
        except Exception:
            logger.exception("The job %s failed for row %s", self.run.__name__, row_id)
            self._resting[row_id] = time.monotonic() + REST_SECONDS
        finally:
            connections.close_all()


def _timed(lane: Lane, run: Callable[[int], None], model: type[Model], column: str, owner: str | None = None) -> Job:
    """A job for the rows whose time has come, longest overdue first."""

    def due() -> QuerySet[Any]:
        return model._default_manager.filter(**{f"{column}__lte": timezone.now()}).order_by(column)

    return Job(lane, run, due, due_since=column, owner=owner, is_for_task=model is Task)


def _for_tasks(lane: Lane, run: Callable[[int], None]) -> Job:
    """A job whose times are kept by `task_jobs`, under the same name."""
    return Job(lane, run, TaskJob(run.__name__).due_tasks, due_since="due_at", is_for_task=True)


def _moving_tasks(lane: Lane, run: Callable[[int], None], *, with_open_step: bool) -> Job:
    def due() -> QuerySet[Task]:
        return due_tasks().filter(open_from__isnull=not with_open_step)

    return Job(lane, run, due, due_since="wake_at", owner="requester", is_for_task=True)


JOBS = [
    _moving_tasks(APPROVED, run_approved, with_open_step=True),
    _moving_tasks(TASKS, work, with_open_step=False),
    _for_tasks(TEAMS, report),
    _for_tasks(ANSWERS, answer_inquiry),
    Job(DEADLINES, meet_deadline, overdue_actions, Coalesce("escalates_at", "expires_at"), "step__task__requester"),
    _timed(DEADLINES, end_if_idle, Task, "idle_at"),
    Job(DEADLINES, withdraw_revoked, due_withdrawals, every=2),
    _timed(DEADLINES, tick, Schedule, "next_at"),
    _timed(REJECTIONS, reject_some, BulkRejection, "due_at"),
    _for_tasks(NEWS, notify),
    _timed(NOTICES, deliver, Notice, "send_at", owner="channel"),  # or a hung mail server would crowd out Slack
    _for_tasks(LEARNING, learn),
    Job(LEARNING, consolidate, due_types, every=5),
    _for_tasks(REFLECTION, reflect),
    Job(REFLECTION, draft_skill, due_drafts, every=5),
    Job(REFLECTION, embed_memories, next_vector),
    Job(UPKEEP, compile_runs, next_run),
    _for_tasks(UPKEEP, purge_variables),
    Job(UPKEEP, drop_record, expired_records, every=5),
    Job(UPKEEP, health.assess_if_due, health.due, every=5),
    Job(UPKEEP, count, next_to_count, every=5),
    Job(UPKEEP, count_call, uncounted_calls, every=5),
    Job(UPKEEP, purge_old_data, due_purges, due_since="next_at"),
]
LANES = list(dict.fromkeys(job.lane for job in JOBS))


def _register(job: Job) -> None:
    @app.task(name=job.run.__name__)
    def wake(row_id: int, owner: Owner = None) -> None:
        job.wake(row_id, owner)


for _job in JOBS:
    _register(_job)
