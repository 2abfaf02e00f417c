"""What a task's page says of its state: why it is not moving, where its time has gone, and its working memory."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property
from typing import Any

from django.db.models import Q, QuerySet
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from approvals.masking import masked
from approvals.models import Action
from taskagent.ops.lateness import Late, lateness_of
from taskagent.pages.inbox.card import with_votes
from taskagent.tasks.engine.gate.allowances import allowances_of
from taskagent.tasks.engine.undo.changes import has_recorded_change
from taskagent.tasks.models import Allowance, Event, Step, Task, Variable, Worker
from taskagent.tasks.working_memory.notes import contents_of
from taskagent.teams.format.definition import WAIT

MAX_LISTED = 10
MAX_VARIABLES = 20
PLAN_STATUSES = {  # each with its words, icon and tone
    "todo": (_("To do"), "", "neutral"),
    "doing": (_("Doing"), "active", "active"),
    "done": (_("Done"), "good", "good"),
    "skipped": (_("Skipped"), "neutral", "neutral"),
    "blocked": (_("Blocked"), "bad", "pause"),
}
NOTE_PARTS = ("plan", "percent_done", "goal", "next_step", "blockers", "resources", "instructions", "digest")


@dataclass
class Progress:
    task: Task

    @cached_property
    def pending(self) -> list[Step]:
        return list(with_votes(Step.objects.filter(task__in=self._tasks).pending())[:MAX_LISTED])

    @cached_property
    def approved(self) -> list[Step]:
        """The steps that people have approved, and that have not started."""
        approved = Q(action__status=Action.Status.APPROVED, action__decided_at__isnull=False)
        steps = Step.objects.filter(approved, task__in=self._tasks).with_actions()[:MAX_LISTED]
        return [step for step in steps if step.action.awaits_start]

    @cached_property
    def allowances(self) -> list[Allowance]:
        return [] if self.task.has_ended else list(allowances_of(self.task))

    @property
    def may_be_undone(self) -> bool:
        return has_recorded_change(self.task)

    @property
    def is_held(self) -> bool:
        """Whether its next step is in a rule's hold."""
        is_next = (step for step in self.approved if (step.task_id, step.number) == (self.task.pk, self.task.open_from))
        return any(step.action.held_until for step in is_next)

    @property
    def wakes_at(self) -> datetime | None:
        """When it goes on, if it sleeps through a hold, a closed window or a back-off."""
        task = self.task
        return task.wake_at if task.wake_at and not task.lease_until and task.wake_at > timezone.now() else None

    @cached_property
    def closed_window(self) -> Event | None:
        """The event that tells of the time window for whose end it waits, if it does."""
        last = self.task.events.filter(kind=Event.Kind.HELD, step__isnull=False).last() if self.wakes_at else None
        return last if last and datetime.fromisoformat(last.data["at"]) == self.wakes_at else None

    @property
    def lacks_worker(self) -> bool:
        return not self.task.is_outside and not Worker.alive().exists()

    @cached_property
    def late(self) -> Late | None:
        return lateness_of(self.task)

    @property
    def running(self) -> Step | None:
        return self.task.open_steps().filter(action__status=Action.Status.RUNNING).with_actions().first()

    @cached_property
    def awaited_undo(self) -> Action | None:
        """Its next call, if that is an undo that an outside agent has yet to claim."""
        step = self.task.next_step() if self.task.is_undo and self.task.is_outside else None
        return step.action if step and step.action.status in Action.UNSTARTED else None

    @property
    def awaits_message(self) -> bool:
        return self.task.is_member and (step := self.task.next_step()) is not None and step.action.tool == WAIT

    @cached_property
    def waited(self) -> timedelta:
        """The time spent waiting for people. Waits that overlap count once."""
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
        """The task and, for a team, its members, since it waits for whatever they wait for."""
        if self.task.driver != Task.Driver.TEAM:
            return [self.task.pk]
        return Task.objects.filter(Q(pk=self.task.pk) | Q(parent=self.task))

    @cached_property
    def _end(self) -> datetime:
        return self.task.ended_at or timezone.now()


@dataclass
class WorkingMemory:
    task: Task

    @cached_property
    def note(self) -> dict[str, Any]:
        return dict(masked(contents_of(self.task)))

    @property
    def is_worth_showing(self) -> bool:
        """Whether the note says anything. Once a task has ended, its last action is in the timeline."""
        return any(self.note[name] for name in NOTE_PARTS) or bool(self.note["last_action"] and not self.task.has_ended)

    @property
    def plan(self) -> list[tuple[Any, ...]]:
        return [(entry["step"], entry["status"], *PLAN_STATUSES[entry["status"]]) for entry in self.note["plan"]]

    @cached_property
    def variables(self) -> list[Variable]:
        """The latest variables. Each older one is reached from its step."""
        return list(self.task.variables.defer("content").reverse()[:MAX_VARIABLES])

    @cached_property
    def variable_count(self) -> int:
        return self.task.variables.count()
