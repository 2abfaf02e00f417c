"""Which ended tasks may go, and their removal."""

from collections import Counter
from collections.abc import Collection, Iterator
from datetime import datetime
from itertools import accumulate

from django.db import transaction
from django.db.models import Exists, OuterRef, QuerySet

from approvals import audit
from approvals.models import Action
from taskagent.monitoring.totals import counted
from taskagent.tasks.models import Event, Purge, Step, Task

BATCH_TASKS = 100
BATCH_EVENTS = 2000
ERRANDS = ("wake_at", "learn_at", "reflect_at", "notify_at", "report_at", "counting")  # each is a job yet to run
REPORTED = ("tasks", "actions", "events")


def count_tasks(before: datetime) -> Counter[str]:
    seen: set[int] = set()
    found = Counter[str]()
    for batch in _batches(before):
        fresh = _removable(_with_kin(batch - seen), before)
        found += counted(fresh)
        seen |= fresh
    return _reported(found)


def remove_tasks(before: datetime) -> Iterator[Counter[str]]:
    """Yields after each transaction."""
    for batch in _batches(before):
        if ids := _removable(_with_kin(batch), before):
            yield _remove(ids, before)


def _expired(before: datetime) -> QuerySet[Task]:
    """An open step of an ended task is a call in flight, an unknown outcome, or the question about one."""
    open_steps = Step.objects.filter(task=OuterRef("pk"), is_open=True)
    return Task.objects.filter(~Exists(open_steps), ended_at__lt=before, **dict.fromkeys(ERRANDS))


def _batches(before: datetime) -> Iterator[set[int]]:
    after = 0
    while rows := dict(
        _expired(before).filter(pk__gt=after).order_by("pk").values_list("pk", "last_seq")[:BATCH_TASKS]
    ):
        batch = {pk for pk, events in zip(rows, accumulate(rows.values()), strict=True) if events <= BATCH_EVENTS}
        batch = batch or {min(rows)}
        yield batch
        after = max(batch)


def _with_kin(ids: Collection[int]) -> set[int]:
    """Parents and children, replies and corrections read each other's steps, files and rejections."""
    found, fresh = set(ids), set(ids)
    while fresh:
        links = Task.objects.values_list("pk", "parent", "follows", "redoes__task")
        ways = (links.filter(**{f"{path}__in": fresh}) for path in ("pk", "parent", "follows", "redoes__task"))
        fresh = {pk for way in ways for row in way for pk in row if pk} - found
        found |= fresh
    return found


def _removable(ids: Collection[int], before: datetime) -> set[int]:
    """Kin go together or not at all, so one that is not among these keeps the others."""
    expired = set(_expired(before).filter(pk__in=ids).values_list("pk", flat=True))
    return expired - _with_kin(_with_kin(expired) - expired)


@transaction.atomic
def _remove(candidates: set[int], before: datetime) -> Counter[str]:
    """It looks again under the tasks' locks, and waits for none: a task that someone else has locked is in use."""
    purge = Purge.objects.select_for_update().get_or_create(pk=Purge.ONLY)[0]
    locked = Task.objects.filter(pk__in=candidates).select_for_update(skip_locked=True).values_list("pk", flat=True)
    if not (ids := _removable(list(locked), before)):
        return Counter()
    gone = counted(ids)
    actions = list(Step.objects.filter(task__in=ids).values_list("action", flat=True))
    Event.objects.filter(task__in=ids).delete()
    Task.objects.filter(pk__in=ids).only("pk").delete()
    for start in range(0, len(actions), BATCH_EVENTS):
        Action.objects.filter(pk__in=actions[start : start + BATCH_EVENTS]).only("pk").delete()
    purge.totals, purge.horizon = Counter(purge.totals) + gone, max(before, purge.horizon or before)
    purge.save(update_fields=["totals", "horizon"])
    subject = f"Tasks that ended before {before:%Y-%m-%d %H:%M} UTC"
    audit.append(None, "tasks.purged", subject, ids=sorted(ids), **_reported(gone))
    return _reported(gone)


def _reported(totals: Counter[str]) -> Counter[str]:
    return Counter({name: totals[name] for name in REPORTED})
