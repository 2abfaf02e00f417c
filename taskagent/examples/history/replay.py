"""Runs the plan's weeks on this thread, with the clock moved back."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, time, timedelta
from importlib.resources import files
from random import Random

import time_machine
from django.conf import settings
from django.core.exceptions import ValidationError
from django.db.models import F, Min, QuerySet
from django.utils import timezone

from approvals.models import Pause
from taskagent.accounts.models import SIMULATED, Account, Role
from taskagent.accounts.people import ensure_account
from taskagent.examples.history import operator, plan, supplier
from taskagent.examples.history.model import StandIn
from taskagent.insights.counting import count_all
from taskagent.insights.sources import monday_of
from taskagent.tasks.cancel import cancel
from taskagent.tasks.learning.compilation import compile_all
from taskagent.tasks.learning.cursor import learn
from taskagent.tasks.loop import work
from taskagent.tasks.models import Agent, Step, Task, TaskType
from taskagent.tasks.submit import submit
from taskagent.teams import library as teams
from taskagent.teams.models import Team
from taskagent.teams.reports import report
from taskagent.tools.llm.stand_in import standing_in
from taskagent.tools.models import Connection

CHORES: dict[str, Callable[[int], None]] = {"wake_at": work, "report_at": report, "learn_at": learn}
MAX_ROUNDS = 100  # of chores and decisions for one errand, under rules that someone may have changed


def add_history(weeks: int = plan.WEEKS) -> Iterator[str]:
    """Yields its progress. It goes on from where an earlier run stopped, and does nothing once it is complete."""
    if Account.objects.filter(name=SIMULATED, is_active=False).exists():
        yield "The simulated history is already there."
        return
    _require_harmless()
    by = ensure_account(SIMULATED, Role.ADMIN)
    _furnish()
    start = datetime.combine(monday_of(by.created_at.date()) - timedelta(weeks=weeks), time(9), UTC)
    yield f"Running {weeks} weeks of example tasks, with simulated decisions and a scripted stand-in for the model."
    with supplier.open_for_business() as url, standing_in(StandIn(url)), time_machine.travel(start) as clock:
        yield from Replay(by, clock, start).run(weeks)
    Account.objects.filter(pk=by.pk).update(is_active=False)
    count_all()


@dataclass
class Replay:
    by: Account
    clock: time_machine.Traveller
    start: datetime

    @property
    def tasks(self) -> QuerySet[Task]:
        return Task.objects.filter(requester=self.by).order_by("id")

    def run(self, weeks: int) -> Iterator[str]:
        done = self.tasks.filter(parent=None).count()
        self._put_away()
        for week in range(weeks):
            errands = plan.errands(week)
            Random(week).shuffle(errands)
            for place, errand in list(enumerate(errands))[done:]:
                self._wait_until(self.start + timedelta(weeks=week, days=place // 2, hours=place % 2 * 5))
                if week == plan.LOOSENING_WEEK and not place:
                    operator.let_prices_pass(self.by)
                self._carry_out(errand, Random(f"{week} {place}"))
            done = max(done - len(errands), 0)
            yield f"  Week {week + 1} of {weeks}: {len(errands)} tasks"

    def _carry_out(self, errand: plan.Errand, random: Random) -> None:
        agent, team = Agent.objects.get(name=errand.agent), Team.objects.filter(name=errand.team).first()
        try:
            task = submit(self.by, errand.goal, agent=agent, task_type=errand.task_type, team=team)
            self._settle(random)
            task.refresh_from_db()
            if errand.is_reviewed and task.status == Task.Status.SUCCEEDED:
                self.clock.shift(operator.delay(random))
                operator.judge(task, self.by)
                self._settle(random)
                compile_all()
                operator.take_offer(task, self.by)
        finally:
            self._put_away()

    def _settle(self, random: Random) -> None:
        """Does what a worker would, then what a person would, and then lets time pass."""
        for _ in range(MAX_ROUNDS):
            if self._do_chores():
                continue
            if step := Step.objects.filter(task__requester=self.by).pending().with_actions().order_by("id").first():
                self.clock.shift(operator.delay(random))
                operator.answer(step, self.by)
            elif times := [at for at in self.tasks.aggregate(*(Min(column) for column in CHORES)).values() if at]:
                self._wait_until(min(times))
            else:
                return

    def _do_chores(self) -> bool:
        due = [
            (chore, pk)
            for column, chore in CHORES.items()
            for pk in self.tasks.filter(**{f"{column}__lte": timezone.now()}).values_list("pk", flat=True)
        ]
        for chore, pk in due:
            chore(pk)
        return bool(due)

    def _put_away(self) -> None:
        """Nothing is left for a real model to carry on or reflect on, or for real people to be told of."""
        for task in self.tasks.filter(parent=None).exclude(status__in=Task.ENDED):
            cancel(task, self.by)
        self.tasks.exclude(notify_at=None, reflect_at=None).update(
            notify_at=None, notified_seq=F("last_seq"), reflect_at=None, reflected_seq=F("last_seq")
        )

    def _wait_until(self, moment: datetime) -> None:
        self.clock.shift(max(moment - timezone.now(), timedelta()))


def _require_harmless() -> None:
    if settings.REDIS_URL:
        raise ValidationError("Other workers would take the history's tasks. Unset REDIS_URL for this one run.")
    if Connection.objects.filter(kind=Connection.Kind.SMTP).exists():
        raise ValidationError(
            "The history sends email, and this demo has a real mail server. Use a new TASKAGENT_HOME."
        )
    if Pause.objects.exists():
        raise ValidationError("All agents are paused, so the history cannot run. Resume them first.")


def _furnish() -> None:
    for name, tools in plan.AGENTS.items():
        Agent.objects.get_or_create(name=name, defaults={"tools": tools})
    TaskType.objects.get_or_create(name=plan.UNCOMPILED, defaults={"is_compiled": False})
    teams.save_shipped(files(__package__).joinpath("shop-window.yaml").read_bytes())
