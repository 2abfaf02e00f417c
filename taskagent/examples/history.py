"""A few weeks of example tasks for the demo. They really run, on this thread and with the clock moved back.

The operator, the model and a supplier are scripts. The operator decides through the verbs that people use.
"""

import json
import threading
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime, time, timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer
from importlib.resources import files
from random import Random
from typing import Any, NamedTuple

import time_machine
from django.conf import settings
from django.core.exceptions import ValidationError
from django.db.models import QuerySet
from django.utils import timezone

from approvals.errors import Conflict
from approvals.models import Effect, Pause, Risk, Rule
from approvals.rules.editing import save_rule
from memory.library import trust
from taskagent.accounts.models import SIMULATED, Account, Role
from taskagent.accounts.people import ensure_account
from taskagent.curation.skill_verbs import grant_trust
from taskagent.examples.install import FIRST_GOAL
from taskagent.examples.scripted_model import StandIn
from taskagent.examples.shop import PRODUCTS
from taskagent.insights.counting import count_all
from taskagent.insights.marks import monday_of
from taskagent.tasks.engine.journal import changing
from taskagent.tasks.engine.loop import work
from taskagent.tasks.engine.task_jobs import LEARN, NOTIFY, REFLECT, REPORT
from taskagent.tasks.learning.compilation import compile_all
from taskagent.tasks.learning.cursor import learn
from taskagent.tasks.models import Agent, Step, Task, TaskType
from taskagent.tasks.verbs.decide import decide
from taskagent.tasks.verbs.review import review
from taskagent.tasks.verbs.steer import cancel
from taskagent.tasks.verbs.submit import submit
from taskagent.tasks.verbs.undo_task import undo_task
from taskagent.teams import library as teams
from taskagent.teams.models import Team
from taskagent.teams.subtasks import report
from taskagent.tools.llm.conversation import scripted_model
from taskagent.tools.models import Connection

WEEKS = 6
LOOSENING_WEEK = 3
PLAIN_PRODUCTS = [(name, cents) for _, name, cents in PRODUCTS if "'" not in name]
AGENTS = {
    "analyst": ["sql", "describe_database"],
    "clerk": ["sql"],
    "buyer": ["http_fetch", "send_email"],
}
UNCOMPILED = "restocking"  # a skill would keep the supplier's address, which closes with the history
MANAGER = "manager@example.com"
SUPPLIER = "made-up-supplier"
DELIVERY_DAYS = {"/stock/coffee": 3, "/stock/tea": 5}
BUSY_EVERY = 3
MAX_ROUNDS = 100  # of jobs and decisions for one errand, under rules that someone may have changed


class Errand(NamedTuple):
    goal: str
    agent: str = "default"
    task_type: str = ""
    is_reviewed: bool = True
    team: str = ""
    is_undone: bool = False


SHOP_WINDOW = Errand("Dress the shop window", team="shop-window")
MISTAKE = Errand("Put the categories in capitals", "clerk", "renaming", is_reviewed=False, is_undone=True)
TEAM_ERRANDS = {1: [SHOP_WINDOW], 3: [Errand("This week's market research", team="market-research")], 5: [SHOP_WINDOW]}


def add_history(weeks: int = WEEKS) -> Iterator[str]:
    """Runs the weeks, and yields lines of progress. It goes on from where an earlier run stopped."""
    if Account.objects.filter(name=SIMULATED, is_active=False).exists():
        yield "The simulated history is already there."
        return
    _require_harmless()
    by = ensure_account(SIMULATED, Role.ADMIN)
    _add_agents_and_team()
    start = datetime.combine(monday_of(by.created_at.date()) - timedelta(weeks=weeks), time(9), UTC)
    yield f"Running {weeks} weeks of example tasks, with simulated decisions and a scripted stand-in for the model."
    with _running_supplier() as url, scripted_model(StandIn(url)), time_machine.travel(start) as clock:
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
        done = self.tasks.filter(parent=None, undo_by=None).count()
        self._clean_up()
        for week in range(weeks):
            errands = _errands_of(week)
            Random(week).shuffle(errands)
            errands += [MISTAKE] if week == 0 else []
            for place, errand in list(enumerate(errands))[done:]:
                self._wait_until(self.start + timedelta(weeks=week, days=place // 2, hours=place % 2 * 5))
                if week == LOOSENING_WEEK and not place:
                    _let_prices_pass(self.by)
                self._carry_out(errand, Random(f"{week} {place}"))
            done = max(done - len(errands), 0)
            yield f"  Week {week + 1} of {weeks}: {len(errands)} tasks"

    def _carry_out(self, errand: Errand, random: Random) -> None:
        agent, team = Agent.objects.get(name=errand.agent), Team.objects.filter(name=errand.team).first()
        try:
            task = submit(self.by, errand.goal, agent=agent, task_type=errand.task_type, team=team)
            self._settle(random)
            task.refresh_from_db()
            if errand.is_reviewed and task.status == Task.Status.SUCCEEDED:
                self.clock.shift(_delay(random))
                _review(task, self.by)
                self._settle(random)
                compile_all()
                _trust_if_offered(task, self.by)
            if errand.is_undone:
                with suppress(Conflict):  # under rules that someone has changed, nothing may have run
                    undo_task(task, self.by, reason="Customers know the old names.")
                self._settle(random)
        finally:
            self._clean_up()

    def _settle(self, random: Random) -> None:
        """Runs due jobs, decides what is pending and moves the clock on, until nothing is left to do."""
        for _ in range(MAX_ROUNDS):
            if self._run_jobs():
                continue
            if step := Step.objects.filter(task__requester=self.by).pending().with_actions().order_by("id").first():
                self.clock.shift(_delay(random))
                _decide(step, self.by)
            elif times := [at for at, _, _ in self._jobs()]:
                self._wait_until(min(times))
            else:
                return

    def _run_jobs(self) -> bool:
        due = [(run, pk) for at, run, pk in self._jobs() if at <= timezone.now()]
        for run, pk in due:
            run(pk)
        return bool(due)

    def _jobs(self) -> Iterator[tuple[datetime, Callable[[int], None], int]]:
        """What a worker has yet to do: when, which job, and for which task."""
        yield from ((at, work, pk) for at, pk in self.tasks.values_list("wake_at", "pk") if at)
        for job, run in ((REPORT, report), (LEARN, learn)):
            states = job.pending().filter(task__requester=self.by).order_by("task")
            yield from ((at, run, pk) for at, pk in states.values_list("due_at", "task") if at)

    def _clean_up(self) -> None:
        """Cancels open tasks and clears their jobs, so that no real model or person gets them."""
        for task in self.tasks.filter(parent=None).exclude(status__in=Task.ENDED):
            cancel(task, self.by)
        for job in (NOTIFY, REFLECT):
            for pk in job.pending().filter(task__requester=self.by).values_list("task", flat=True):
                with changing(pk) as task:
                    job.advance({pk: task.last_seq})
                    job.finish(task)

    def _wait_until(self, moment: datetime) -> None:
        self.clock.shift(max(moment - timezone.now(), timedelta()))


def _errands_of(week: int) -> list[Errand]:
    """What is asked for in a week. Price changes go unreviewed at first, so they become a skill later."""
    products = [PLAIN_PRODUCTS[(2 * week + place) % len(PLAIN_PRODUCTS)] for place in range(2)]
    goods = ["coffee", "tea"][week % 2], *(["cocoa"] if week in (0, 1, 4) else [])
    return [
        Errand(FIRST_GOAL),
        *(Errand(f"Count the orders for {name}", "analyst", "order count") for name, _ in products),
        *(
            Errand(f"Set the price of {name} to {cents + 20} cents", "clerk", "price change", week >= 2)
            for name, cents in products
        ),
        *(Errand(f"Restock the store room with {one} from the supplier", "buyer", UNCOMPILED) for one in goods),
        Errand("Tidy the names of the categories", "clerk", "tidying", is_reviewed=False),
        *TEAM_ERRANDS.get(week, []),
    ]


def _delay(random: Random) -> timedelta:
    """How long the operator takes: mostly minutes, and now and then hours."""
    return timedelta(minutes=min(random.lognormvariate(2.2, 1.6), 600))


def _decide(step: Step, by: Account) -> None:
    revision = step.action.revision
    args, number = revision.args, revision.number
    if "options" in args:
        decide(step, by, approve=False, revision=number, comment="The simulated operator answers no questions.")
    elif "500 boxes" in args.get("body", ""):
        decide(step, by, approve=False, revision=number, comment="The store room takes at most 40 boxes.")
    elif args.get("subject", "").startswith("Weekly sales") and MANAGER not in args["cc"]:
        decide(step, by, approve=True, revision=number, args=args | {"cc": [MANAGER]})
    else:
        decide(step, by, approve=True, revision=number)


def _review(task: Task, by: Account) -> None:
    if task.result.startswith("Ordered") and "arrives" not in task.result:
        review(task, by, accepted=False, comment="After restocking, say when it arrives.")
    else:
        review(task, by, accepted=True)


def _trust_if_offered(task: Task, by: Account) -> None:
    """Trusts the skill that did this task, once that is offered."""
    for skill in trust.offered().filter(uses__task_id=task.pk):
        grant_trust(skill, by, seen=skill.trust.restarts)


def _let_prices_pass(by: Account) -> None:
    """Adds a rule that allows price changes, which the operator has always approved."""
    rule = Rule(
        name="Price changes pass (simulated)",
        tool="sql",
        condition='facts.kinds == ["write"] && facts.targets == ["products"] && facts.flags == []',
        effect=Effect.ALLOW,
        risk=Risk.LOW,
        why="The simulated operator had approved every price change.",
    )
    if not Rule.objects.filter(name=rule.name).exists():
        save_rule(rule, by, ahead_of=Rule.objects.filter(shipped_as="rest").first())


@contextmanager
def _running_supplier() -> Iterator[str]:
    """Serves a made-up supplier's API on loopback, as a connection, and gives its address."""
    with HTTPServer(("127.0.0.1", 0), _supplier_handler()) as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        listed, _ = Connection.objects.update_or_create(
            kind=Connection.Kind.HTTP, name=SUPPLIER, defaults={"options": {"url": url}}
        )
        try:
            yield url
        finally:
            server.shutdown()
            listed.delete()


def _supplier_handler() -> type[BaseHTTPRequestHandler]:
    visits = Counter[str]()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            visits[self.path] += 1
            if self.path not in DELIVERY_DAYS:
                self._send(404, {"error": "We do not stock that."})
            elif visits[self.path] % BUSY_EVERY == 1:
                self._send(503, {"error": "Busy. Try again shortly."})
            else:
                self._send(200, {"delivery_days": DELIVERY_DAYS[self.path], "orders_to": "supplier@example.com"})

        def _send(self, status: int, answer: dict[str, Any]) -> None:
            body = json.dumps(answer).encode()
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_: Any, **__: Any) -> None:
            pass

    return Handler


def _require_harmless() -> None:
    if settings.REDIS_URL:
        raise ValidationError("Other workers would take the history's tasks. Unset REDIS_URL for this one run.")
    if Connection.objects.filter(kind=Connection.Kind.SMTP).exists():
        raise ValidationError(
            "The history sends email, and this demo has a real mail server. Use a new TASKAGENT_HOME."
        )
    if Pause.objects.exists():
        raise ValidationError("All agents are paused, so the history cannot run. Resume them first.")


def _add_agents_and_team() -> None:
    for name, tools in AGENTS.items():
        Agent.objects.get_or_create(name=name, defaults={"tools": tools})
    TaskType.objects.get_or_create(name=UNCOMPILED, defaults={"is_compiled": False})
    teams.save_shipped(files(__package__).joinpath("teams/shop-window/team.yaml").read_bytes())
