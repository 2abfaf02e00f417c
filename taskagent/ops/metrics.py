"""Prometheus metrics. They are read from the database, so every process gives the same ones.

Each label's values are fixed in the code, and each series is there from the first scrape.
"""

from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime
from itertools import product
from typing import Any

from django.db.models import Count, Min, Model, QuerySet
from django.utils import timezone
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from approvals.models import Action, Pause
from memory.models import Memory, Skill
from taskagent.insights.counting import uncounted
from taskagent.notices.models import Notice
from taskagent.ops import lateness
from taskagent.ops.database import snapshot
from taskagent.ops.jobs import JOBS
from taskagent.ops.totals import MILLION, totals
from taskagent.tasks.models import Purge, Task, Worker


class Metrics(Collector):
    def collect(self) -> Iterable[Metric]:
        with snapshot():
            return [*_work(), *_jobs(), *_counters(), *_holdings()]


def _work() -> Iterator[Metric]:
    yield _census("tasks", "Tasks that are kept.", Task, "status")
    pending = Action.objects.filter(status=Action.Status.PENDING).aggregate(count=Count("*"), since=Min("created_at"))
    yield _gauge("pending_actions", "Actions that wait for a person.", pending["count"])
    yield _gauge("oldest_pending_action_seconds", "How long the oldest has waited.", _age(pending["since"]))
    unknown = Action.objects.filter(status=Action.Status.UNKNOWN, step__not_before=None)
    yield _gauge("unknown_actions", "Calls whose outcome only a person can settle.", unknown.count())
    yield _gauge("workers", "Worker processes that are alive.", Worker.alive().count())
    yield _gauge("paused", "1 while all agents are paused.", Pause.objects.exists())


def _jobs() -> Iterator[Metric]:
    # Not `job`, which Prometheus keeps for the target.
    due = GaugeMetricFamily("taskagent_due_jobs", "Background jobs that are due.", labels=["kind"])
    lag = GaugeMetricFamily("taskagent_job_lag_seconds", "How long the oldest has been due.", labels=["kind"])
    for job in JOBS:
        due.add_metric([job.run.__name__], job.due().count())
        if job.due_since:
            lag.add_metric([job.run.__name__], _age(job.due().aggregate(since=Min(job.due_since))["since"]))
    late = GaugeMetricFamily("taskagent_late_work", "What `doctor` and the pages report as late.", labels=["kind"])
    counts = {one.kind.name: one.count for one in lateness.last_seen()}
    for kind in lateness.KINDS:
        late.add_metric([kind.name], counts.get(kind.name, 0))
    yield from (due, lag, late)
    yield _gauge("uncounted_tasks", "Tasks with changes that insights has yet to count.", uncounted().count())


def _counters() -> Iterator[Metric]:
    total = totals()
    yield _counter("submitted_tasks", "Tasks submitted, with the members of teams.", total["tasks"])
    yield _counter("actions", "Calls presented at the gate.", total["actions"])
    yield _counter("undos", "Undos that succeeded.", total["undos"])
    yield _counter("events", "Events recorded.", total["events"])
    yield from _usage(total, "", "Replies that tasks had from models.")
    yield from _usage(total, "background_", "Replies that learning had from models, outside any task's usage.")
    decisions = {"approved": total["approvals"], "rejected": total["rejections"]}
    yield _counter_by("verdict", "decisions", "People's votes on actions.", decisions)
    yield _counter("taken_back_approvals", "Those approving votes that were taken back.", total["lapsed_approvals"])


def _usage(total: Mapping[str, int], prefix: str, words: str) -> Iterator[Metric]:
    yield _counter(f"{prefix}model_calls", words, total[f"{prefix}model_calls"])
    dollars = total[f"{prefix}microdollars"] / MILLION
    yield _counter(f"{prefix}cost_dollars", "What those replies cost, where their model had a price.", dollars)
    tokens = {direction: total[f"{prefix}{direction}_tokens"] for direction in ("input", "output")}
    yield _counter_by("direction", f"{prefix}tokens", "The tokens of those requests and replies.", tokens)
    yield _counter(f"{prefix}cached_tokens", "The input that came from a cache.", total[f"{prefix}cached_tokens"])
    yield _counter(f"{prefix}unpriced_tokens", "The tokens that had no price.", total[f"{prefix}unpriced_tokens"])


def _holdings() -> Iterator[Metric]:
    yield _census("memories", "Memories.", Memory, "kind", "status")
    yield _census("skills", "Skills, switched on or off.", Skill, "state")
    yield _census("notices", "Notices in the outbox.", Notice, "status")
    ended_at = Purge.current().ended_at
    yield _gauge(
        "last_purge_timestamp_seconds", "When a purge last ended, or 0.", ended_at.timestamp() if ended_at else 0
    )


def _gauge(name: str, words: str, value: float) -> Metric:
    return GaugeMetricFamily(f"taskagent_{name}", words, value)


def _counter(name: str, words: str, value: float) -> Metric:
    return CounterMetricFamily(f"taskagent_{name}", words, value)


def _counter_by(label: str, name: str, words: str, values: Mapping[str, float]) -> Metric:
    family = CounterMetricFamily(f"taskagent_{name}", words, labels=[label])
    for key, value in values.items():
        family.add_metric([key], value)
    return family


def _census(name: str, words: str, model: type[Model], *columns: str) -> Metric:
    """A model's rows, counted for each combination of these columns' choices."""
    rows: QuerySet[Any] = model._default_manager.order_by()
    counts = {row[:-1]: row[-1] for row in rows.values_list(*columns).annotate(count=Count("*"))}
    choices = {field.name: [value for value, _ in field.flatchoices] for field in model._meta.fields}
    family = GaugeMetricFamily(f"taskagent_{name}", words, labels=columns)
    for key in product(*(choices[column] for column in columns)):
        family.add_metric(key, counts.get(key, 0))
    return family


def _age(moment: datetime | None) -> float:
    return max((timezone.now() - moment).total_seconds(), 0) if moment else 0
