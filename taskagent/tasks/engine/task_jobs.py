"""When each background job is next due for a task, and how far it has read that task's journal.

A job is made due, and finished, only under the task's lock, so finishing cannot erase a wake-up that it has not seen.
Without the lock, a job may only put its time back or move its cursor. Each of those is one statement that holds no
other lock, so these rows need no place in the order of locks.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import datetime
from functools import partial

from django.db import transaction
from django.db.models import F, QuerySet
from django.utils import timezone

from taskagent.celery import enqueue
from taskagent.tasks.models import Event, JobState, LockedTask, Task


@dataclass(frozen=True)
class TaskJob:
    name: str  # as Celery knows it
    is_awaited: bool = False  # whether a task waits for it; other jobs are left for the next sweep

    def set_due(self, task: LockedTask, at: datetime | None = None) -> None:
        """Makes the job due at that time. With none it is due now."""
        self._store("due_at", {task.pk: at or timezone.now()})
        if at is None and self.is_awaited:
            transaction.on_commit(partial(enqueue, self.name, task.pk))

    def ensure_due(self, task: LockedTask, at: datetime | None = None) -> None:
        """As `set_due`, but a job that already has a time keeps it."""
        if not self.due_at(task.pk):
            self.set_due(task, at)

    def finish(self, task: LockedTask) -> None:
        self.pending().filter(task=task).update(due_at=None)

    def postpone(self, task_id: int, until: datetime) -> None:
        self.pending().filter(task=task_id).update(due_at=until)

    def claim(self, task_id: int, until: datetime) -> bool:
        """Postpones the job if it is due, which succeeds for only one of the workers that try."""
        return bool(self.pending().filter(task=task_id, due_at__lte=timezone.now()).update(due_at=until))

    def due_at(self, task_id: int) -> datetime | None:
        return self.pending().filter(task=task_id).values_list("due_at", flat=True).first()

    def pending(self) -> QuerySet[JobState]:
        """A row for each task that the job has yet to run for, now or later, earliest first."""
        return JobState.objects.filter(job=self.name, due_at__isnull=False).order_by("due_at")

    def due_tasks(self) -> QuerySet[Task]:
        """The tasks that the job is due for now, longest overdue first. Each has its `due_at`."""
        tasks = Task.objects.filter(job_states__job=self.name).annotate(due_at=F("job_states__due_at"))
        return tasks.filter(due_at__lte=timezone.now()).order_by("due_at")

    def unread(self) -> QuerySet[Event]:
        """The events past the job's cursors, in tasks that it has a row for. Filters can name F("cursor")."""
        events = Event.objects.filter(task__job_states__job=self.name).alias(cursor=F("task__job_states__read_seq"))
        return events.filter(seq__gt=F("cursor"))

    def open_cursors(self, task_ids: Collection[int]) -> dict[int, int]:
        """Returns the `seq` that it has read up to in each task, and starts a cursor where there is none."""
        JobState.objects.bulk_create([JobState(task_id=pk, job=self.name) for pk in task_ids], ignore_conflicts=True)
        return dict(JobState.objects.filter(job=self.name, task__in=task_ids).values_list("task", "read_seq"))

    def advance(self, seq_by_task: Mapping[int, int]) -> None:
        self._store("read_seq", seq_by_task)

    def _store(self, column: str, by_task: Mapping[int, object]) -> None:
        rows = [JobState(task_id=pk, job=self.name, **{column: value}) for pk, value in by_task.items()]
        JobState.objects.bulk_create(rows, update_conflicts=True, unique_fields=["task", "job"], update_fields=[column])


LEARN = TaskJob("learn")
REFLECT = TaskJob("reflect")
NOTIFY = TaskJob("notify")
REPORT = TaskJob("report", is_awaited=True)
ANSWER = TaskJob("answer_inquiry", is_awaited=True)
PURGE_VARIABLES = TaskJob("purge_variables")
COUNT = TaskJob("count")  # only a cursor: every step makes it due, so that is `Task.counting`, which costs no query
