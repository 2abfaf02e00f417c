"""A worker's hold on a task."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import copy_context
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Self

from django.conf import settings
from django.db import Error, connection, transaction
from django.db.models import Case, Exists, F, Q, QuerySet, Value, When
from django.utils import timezone

from approvals.models import Pause
from taskagent import live
from taskagent.tasks.journal import changing
from taskagent.tasks.models import Task

logger = logging.getLogger(__name__)


class LeaseLost(Exception):
    """Another worker has taken the task over."""


def due_tasks() -> QuerySet[Task]:
    """None while all agents are paused. They stay due, so the sweep finds them afterwards."""
    now = timezone.now()
    is_free = Q(lease_until=None) | Q(lease_until__lt=now)
    return Task.objects.filter(is_free, ~Exists(Pause.objects.all()), wake_at__lte=now)


@dataclass(frozen=True)
class Lease:
    task_id: int
    epoch: int

    @classmethod
    def claim(cls, task_id: int) -> Self | None:
        status = Case(When(status__in=Task.ENDED, then=F("status")), default=Value(Task.Status.RUNNING))
        with transaction.atomic():
            if not due_tasks().filter(pk=task_id).update(epoch=F("epoch") + 1, lease_until=_expiry(), status=status):
                return None
            task = Task.objects.only("epoch", "last_seq", "status").get(pk=task_id)
            live.push("task", task=task_id, seq=task.last_seq, status=task.status)
        return cls(task_id, task.epoch)

    @contextmanager
    def changing(self) -> Iterator[Task]:
        with changing(self.task_id) as task:
            if task.epoch != self.epoch:
                raise LeaseLost
            yield task

    @contextmanager
    def renewed(self) -> Iterator[None]:
        """Renews on another thread, so that a slow call keeps its lease and only a dead worker loses it."""
        done = threading.Event()
        name = f"lease-{self.task_id}"
        threading.Thread(target=copy_context().run, args=[self._renew_until, done], name=name, daemon=True).start()
        try:
            yield
        finally:
            done.set()

    def _renew_until(self, done: threading.Event) -> None:
        while not done.wait(settings.LEASE_SECONDS / 4):
            try:
                held = Task.objects.filter(pk=self.task_id, epoch=self.epoch, lease_until__isnull=False)
                held.update(lease_until=_expiry())
            except Error as error:
                logger.warning("Could not renew the lease on task %s: %s", self.task_id, error)
            finally:
                connection.close()


def release(task: Task, *, wake_at: datetime | None) -> None:
    """Lets go of a locked task, until the given time or until something resumes it."""
    task.lease_until = None
    task.wake_at = None if task.has_ended else wake_at
    if not task.has_ended:
        task.status = Task.Status.QUEUED if wake_at and wake_at <= timezone.now() else Task.Status.WAITING


def _expiry() -> datetime:
    return timezone.now() + timedelta(seconds=settings.LEASE_SECONDS)
