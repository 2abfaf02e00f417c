"""Why a task is not moving, and where its time has gone."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property

from django.db.models import Q, QuerySet
from django.utils import timezone

from approvals.models import Action
from taskagent.pages.inbox.ballot import with_votes
from taskagent.tasks.models import Event, Step, Task, Worker
from taskagent.teams.plan.talk import WAIT

MAX_LISTED = 10


@dataclass
class Progress:
    task: Task

    @cached_property
    def pending(self) -> list[Step]:
        return list(with_votes(Step.objects.filter(task__in=self._tasks).pending())[:MAX_LISTED])

    @property
    def retry_at(self) -> datetime | None:
        task = self.task
        return task.wake_at if task.wake_at and not task.lease_until and task.wake_at > timezone.now() else None

    @property
    def lacks_worker(self) -> bool:
        return not self.task.is_outside and not Worker.alive().exists()

    @property
    def running(self) -> Step | None:
        return self.task.steps.filter(is_open=True, action__status=Action.Status.RUNNING).with_actions().first()

    @property
    def awaits_message(self) -> bool:
        return self.task.is_member and (step := self.task.next_step()) is not None and step.action.tool == WAIT

    @cached_property
    def waited(self) -> timedelta:
        """For people. Waits that overlap count once."""
        asked = Step.objects.filter(
            pk__in=Event.objects.filter(task__in=self._tasks, kind=Event.Kind.ASKED).values("step")
        )
        total, reached = timedelta(), self.task.created_at
        for start, decided in sorted(asked.values_list("action__created_at", "action__decided_at"), key=lambda s: s[0]):
            end = max(min(decided or self._end, self._end), reached)
            total += max(end - max(start, reached), timedelta())
            reached = end
        return total

    @property
    def worked(self) -> timedelta:
        return self._end - self.task.created_at - self.waited

    @property
    def _tasks(self) -> list[int] | QuerySet[Task]:
        """A team waits for whatever its members wait for."""
        if self.task.driver != Task.Driver.TEAM:
            return [self.task.pk]
        return Task.objects.filter(Q(pk=self.task.pk) | Q(parent=self.task))

    @cached_property
    def _end(self) -> datetime:
        return self.task.ended_at or timezone.now()
