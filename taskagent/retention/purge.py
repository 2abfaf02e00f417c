"""The purge, as a command and as a daily job."""

import logging
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Self

from django.conf import settings
from django.db.models import QuerySet
from django.utils import timezone

from approvals import audit
from taskagent.insights.counting import uncounted
from taskagent.retention.blobs import count_blobs, remove_blobs
from taskagent.retention.learned import remove_learned
from taskagent.retention.leftovers import count_leftovers, remove_leftovers
from taskagent.retention.tasks import count_tasks, remove_tasks
from taskagent.tasks.models import Purge

EVERY = timedelta(days=1)
RETRY_AFTER = timedelta(hours=1)
WAIT_FOR_COUNTING = timedelta(minutes=5)
TURN_SECONDS = 10  # after which the job gives up its worker, and is due again
REST_SECONDS = 0.12  # a writer that waits for SQLite's lock tries again every 0.1 s
ENTRIES = "audit entries"
logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Retention:
    """For how many days ended tasks and audit entries are kept. 0 is for ever."""

    days: int
    audit_days: int

    @classmethod
    def in_force(cls) -> Self:
        return cls(settings.RETENTION_DAYS, settings.AUDIT_RETENTION_DAYS)

    def __bool__(self) -> bool:
        return bool(self.days or self.audit_days)


def foresee(retention: Retention) -> Counter[str]:
    """What a purge would remove. The files of its tasks are not among those counted, as they are still in use."""
    found = Counter[str]()
    if retention.days:
        before = _ago(retention.days)
        found += count_tasks(before) + count_leftovers(before) + count_blobs()
    if retention.audit_days:
        found[ENTRIES] = audit.older_than(_ago(retention.audit_days)).count()
    return +found


def purge(retention: Retention) -> Iterator[Counter[str]]:
    """Yields what each short transaction removed. It can be dropped at any of them, and started anew."""
    for removed in _removals(retention):
        yield removed
        time.sleep(REST_SECONDS)
    Purge.objects.update_or_create(pk=Purge.ONLY, defaults={"ended_at": timezone.now()})


def listed(removed: Counter[str]) -> str:
    return ", ".join(f"{name}: {count:,}" for name, count in removed.items() if count) or "nothing"


def due_purges() -> QuerySet[Purge]:
    return Purge.objects.filter(next_at__lte=timezone.now()) if Retention.in_force() else Purge.objects.none()


def purge_old_data(purge_id: int) -> None:
    if not due_purges().filter(pk=purge_id).update(next_at=timezone.now() + RETRY_AFTER):
        return
    retention = Retention.in_force()
    deadline, removed, wait = time.monotonic() + TURN_SECONDS, Counter[str](), _wait_after(retention)
    for batch in purge(retention):
        removed += batch
        if removed and time.monotonic() > deadline:
            wait = timedelta()
            break
    Purge.objects.filter(pk=purge_id).update(next_at=timezone.now() + wait)
    logger.info("The purge removed %s.", listed(removed))


def _wait_after(retention: Retention) -> timedelta:
    """After an upgrade or a restore, old tasks stay until insights has counted them."""
    is_held_up = retention.days and uncounted().filter(ended_at__lt=_ago(retention.days)).exists()
    return WAIT_FOR_COUNTING if is_held_up else EVERY


def _removals(retention: Retention) -> Iterator[Counter[str]]:
    if retention.days:
        before = _ago(retention.days)
        yield from remove_tasks(before)
        yield from remove_learned()
        yield from remove_leftovers(before)
        yield from remove_blobs()
    if retention.audit_days:
        before = _ago(retention.audit_days)
        while count := audit.trim(before):
            yield Counter({ENTRIES: count})


def _ago(days: int) -> datetime:
    return timezone.now() - timedelta(days=days)
