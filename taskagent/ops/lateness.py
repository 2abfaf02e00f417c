"""Work that has waited or run for too long, for `doctor`, the pages and the metrics."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Any

from django.conf import settings
from django.db.models import Count, Exists, F, Min, OuterRef, QuerySet, Subquery
from django.db.models.functions import Coalesce, Greatest
from django.utils import timezone
from django.utils.translation import gettext as _
from django.utils.translation import ngettext_lazy

from approvals.models import Action, AuditEntry, Pause
from taskagent.ops.jobs import JOBS, Job
from taskagent.tasks.engine.lease import due_tasks
from taskagent.tasks.models import Event, Step, Task, Worker

RECENT_CALLS = 20
MAX_NAMED = 3


@dataclass(frozen=True, eq=False)
class Kind:
    name: str
    after: timedelta
    words: Any  # a sentence that takes a count
    jobs: Sequence[str] = ()
    is_held_by_pause: bool = False


APPROVED = Kind(
    "approved_calls",
    timedelta(seconds=30),
    ngettext_lazy("%(count)d approved call has not started.", "%(count)d approved calls have not started.", "count"),
    is_held_by_pause=True,
)
QUEUED = Kind(
    "tasks",
    timedelta(minutes=1),
    ngettext_lazy("%(count)d task is waiting for a worker.", "%(count)d tasks are waiting for a worker.", "count"),
    is_held_by_pause=True,
)
RUNNING = Kind(
    "running_calls",
    timedelta(seconds=30),
    ngettext_lazy("%(count)d call is taking unusually long.", "%(count)d calls are taking unusually long.", "count"),
)
THINKING = Kind(
    "next_steps",
    timedelta(minutes=3),
    ngettext_lazy(
        "%(count)d task is slow to find its next step.", "%(count)d tasks are slow to find their next step.", "count"
    ),
    is_held_by_pause=True,
)
DEADLINES = Kind(
    "deadlines",
    timedelta(seconds=30),
    ngettext_lazy(
        "%(count)d deadline has passed with nothing done.",
        "%(count)d deadlines have passed with nothing done.",
        "count",
    ),
    ["meet_deadline"],
)
SCHEDULES = Kind(
    "schedules",
    timedelta(minutes=2),
    ngettext_lazy(
        "%(count)d schedule has not started its task.", "%(count)d schedules have not started their tasks.", "count"
    ),
    ["tick"],
)
REPORTS = Kind(
    "reports",
    timedelta(minutes=2),
    ngettext_lazy(
        "%(count)d member’s report has not reached its team.",
        "%(count)d members’ reports have not reached their teams.",
        "count",
    ),
    ["report"],
)
ANSWERS = Kind(
    "answers",
    timedelta(minutes=1),
    ngettext_lazy(
        "%(count)d agent has not been given a person’s question.",
        "%(count)d agents have not been given people’s questions.",
        "count",
    ),
    ["answer_inquiry"],
)
NOTICES = Kind(
    "notices",
    timedelta(minutes=2),
    ngettext_lazy("%(count)d notice has not been sent.", "%(count)d notices have not been sent.", "count"),
    ["notify", "deliver"],
)
LEARNING = Kind(
    "learning",
    timedelta(minutes=15),
    ngettext_lazy("%(count)d learning job has not started.", "%(count)d learning jobs have not started.", "count"),
    ["learn", "reflect"],
)
KINDS = (APPROVED, DEADLINES, QUEUED, RUNNING, THINKING, SCHEDULES, REPORTS, ANSWERS, NOTICES, LEARNING)


@dataclass(frozen=True)
class Late:
    """All that is late of one kind. `since` and `task_id` are those of the oldest."""

    kind: Kind
    count: int
    since: datetime
    task_id: int | None = None
    tools: Sequence[str] = ()
    has_worker: bool = True

    @property
    def words(self) -> str:
        return str(self.kind.words % {"count": self.count})

    @property
    def advice(self) -> str:
        if not self.has_worker:
            command = "taskagent worker" if settings.REDIS_URL else "taskagent serve"
            return _("No worker is alive. Start or restart “%(command)s”.") % {"command": command}
        if self.kind == RUNNING:
            words = _("Check what is behind %(tools)s. Cancelling a task interrupts its call.")
            return words % {"tools": ", ".join(self.tools[:MAX_NAMED])}
        if self.kind == THINKING:
            return _("Check that the model answers, and that its connection allows enough calls at once.")
        if self.kind in (APPROVED, QUEUED):
            return _("The workers are full or stuck. Cancel tasks that hang, or raise TASKAGENT_WORKER_THREADS.")
        if self.kind == NOTICES:
            return _("Check the mail server and the webhooks, and look for errors in the server’s log.")
        return _("The workers are behind or stuck. Look for errors in the server’s log.")


_last_seen: list[Late] = []


def last_seen() -> list[Late]:
    """What was late a few seconds ago. It costs a page no query, since `serve` refreshes it in the background."""
    return _last_seen


def refresh() -> None:
    _last_seen[:] = late_work()


def late_work() -> list[Late]:
    found = [*_late_tasks(Task.objects.all()), *_late_jobs()]
    return sorted(_with_advice(found), key=lambda late: KINDS.index(late.kind))


def lateness_of(task: Task) -> Late | None:
    """How this task is late, if it is. One that was woken a moment ago, or waits for a person, costs no query."""
    if not task.wake_at or timezone.now() - task.wake_at < min(APPROVED.after, RUNNING.after):
        return None
    return next(iter(_with_advice(list(_late_tasks(Task.objects.filter(pk=task.pk))))), None)


def _with_advice(found: list[Late]) -> list[Late]:
    return found if not found or Worker.alive().exists() else [replace(late, has_worker=False) for late in found]


def _late_tasks(among: QuerySet[Task]) -> Iterator[Late]:
    """Of these tasks: those that no worker has taken up, and those that a worker has but gets no further with."""
    # Each of them has been due for a while, and nearly always there is none.
    among = among.filter(wake_at__lte=timezone.now() - min(APPROVED.after, RUNNING.after))
    if not among.exists():
        return
    steps = Step.objects.filter(task=OuterRef("pk"), number__gte=OuterRef("open_from"))
    held = among.filter(lease_until__gte=timezone.now())
    yield from _long_calls(held)
    if Pause.objects.exists():
        return
    resumed_at = AuditEntry.objects.filter(kind="agents.resumed").values_list("at", flat=True).last()
    # A dead worker's task is due from the end of its lease.
    due = (due_tasks() & among).filter(paused_by=None).annotate(since=Coalesce("lease_until", "wake_at"))
    is_approved = Exists(steps.filter(number=OuterRef("open_from"), action__status=Action.Status.APPROVED))
    yield from _tasks_late_for(APPROVED, due.filter(is_approved), resumed_at)
    yield from _tasks_late_for(QUEUED, due.exclude(is_approved), resumed_at)
    last_event = Event.objects.filter(task=OuterRef("pk"), seq=OuterRef("last_seq")).values("created_at")
    thinking = held.exclude(Exists(steps.filter(action__status=Action.Status.RUNNING)))
    yield from _tasks_late_for(THINKING, thinking.annotate(since=Greatest(Subquery(last_event), "wake_at")), resumed_at)


def _tasks_late_for(kind: Kind, tasks: QuerySet[Any], resumed_at: datetime | None) -> Iterator[Late]:
    """`tasks` each have a `since`. The time for which all agents were paused does not count."""
    limit = timezone.now() - kind.after
    if resumed_at and resumed_at > limit:
        return
    late = tasks.filter(since__lte=limit).order_by("since")
    if oldest := late.values_list("since", "pk").first():
        yield Late(kind, late.count(), max(oldest[0], resumed_at or oldest[0]), oldest[1])


def _long_calls(tasks: QuerySet[Task]) -> Iterator[Late]:
    now = timezone.now()
    running = Action.objects.filter(
        status=Action.Status.RUNNING, started_at__lte=now - RUNNING.after, step__task__in=tasks
    )
    calls = list(running.order_by("started_at").values_list("tool", "started_at", "step__task"))
    usual = {tool: _longest_recent_call(tool) for tool in {call[0] for call in calls}}
    if long := [(tool, since, task) for tool, since, task in calls if since and now - since > 2 * usual[tool]]:
        tools = tuple(dict.fromkeys(call[0] for call in long))
        yield Late(RUNNING, len(long), long[0][1], long[0][2], tools)


def _longest_recent_call(tool: str) -> timedelta:
    """How long the slowest of the tool's last good calls took, so that a tool that is always slow is not reported."""
    recent = Action.objects.filter(tool=tool, status=Action.Status.SUCCEEDED).order_by("-pk")[:RECENT_CALLS]
    spans = recent.values_list("started_at", "finished_at")
    return max((end - start for start, end in spans if start and end), default=timedelta())


def _late_jobs() -> Iterator[Late]:
    for kind in KINDS:
        found = [_overdue(job, kind.after) for job in JOBS if job.run.__name__ in kind.jobs]
        if count := sum(one["count"] for one in found):
            yield Late(kind, count, min(one["oldest"] for one in found if one["count"]))


def _overdue(job: Job, after: timedelta) -> Mapping[str, Any]:
    since: Any = F(job.due_since) if isinstance(job.due_since, str) else job.due_since
    rows = job.due().alias(since=since).filter(since__lte=timezone.now() - after)
    return dict(rows.aggregate(count=Count("*"), oldest=Min(since)))
