"""Removes old tasks, unused uploads and files, and old audit entries, by command or in a daily job."""

import logging
import re
import time
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import accumulate
from typing import Any, Self

from django.conf import settings
from django.contrib.sessions.models import Session
from django.db import transaction
from django.db.models import Exists, OuterRef, QuerySet, TextField
from django.db.models.functions import Cast, Length
from django.utils import timezone

from approvals import audit
from approvals.masking import blanked
from approvals.models import Action, Revision
from memory import erasure
from memory.models import Evidence, Run, SkillUse
from taskagent import live
from taskagent.accounts import throttle
from taskagent.accounts.models import FailedSignIn, Link
from taskagent.insights.counting import uncounted
from taskagent.notices.models import Notice
from taskagent.ops import database
from taskagent.ops.totals import counted
from taskagent.tasks.engine.background import forget_answers
from taskagent.tasks.engine.task_jobs import PURGE_VARIABLES
from taskagent.tasks.engine.undo.records import drop_record, expired_records
from taskagent.tasks.learning.compilation import compiler_lock
from taskagent.tasks.models import BulkRejection, Event, JobState, Purge, Schedule, Step, Task, Template
from taskagent.tasks.verbs.brief import TICKET_LIFE
from taskagent.tools.models import Blob, File, FormerFile, Upload

EVERY = timedelta(days=1)
RETRY_AFTER = timedelta(hours=1)
WAIT_FOR_COUNTING = timedelta(minutes=5)
SLICE_SECONDS = 10  # after which the job gives up its worker, and is due again
REST_SECONDS = 0.12  # a writer that waits for SQLite's lock tries again every 0.1 s
ENTRIES = "audit entries"
UPLOADS = "unused uploads"
RECORDS = "expired records for undo"
BATCH_TASKS = 100
BATCH_EVENTS = 2000
REPORTED = ("tasks", "actions", "events")
BATCH_ERASURES = 100
BATCH_ROWS = 500
BATCH_RECORDS = 50
# Whoever stores a blob or issues a ticket for it renews it, and may name it only later.
BLOB_GRACE = TICKET_LIFE + Blob.RENEWED_EVERY + timedelta(hours=1)
UPLOAD_GRACE = timedelta(minutes=1)  # even when they all go, since a task may be about to start with one
BATCH_BYTES = 50 * 2**20
logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Retention:
    """For how many days ended tasks and audit entries are kept. 0 is for ever."""

    days: int
    audit_days: int
    takes_uploads: bool = False  # all that are unused, and not only those that have expired

    @classmethod
    def in_force(cls) -> Self:
        return cls(settings.RETENTION_DAYS, settings.AUDIT_RETENTION_DAYS)

    def __bool__(self) -> bool:
        return bool(self.days or self.audit_days)


def count_removable(retention: Retention) -> Counter[str]:
    """What a purge would remove. The files of its tasks are not among those counted, as they are still in use."""
    found = Counter[str]()
    if retention.days:
        before = _ago(retention.days)
        found += _count_tasks(before) + Counter({name: rows.count() for name, rows in _leftovers(before).items()})
    uploads = _unused(_idle_uploads()) if retention.takes_uploads else set()
    found.update({UPLOADS: len(uploads), "files": len(_unused_blobs() - uploads), RECORDS: expired_records().count()})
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
    """With no retention, only files go. `next_at` then stays in the past, so a new retention takes effect at once."""
    due = Purge.objects.filter(next_at__lte=timezone.now())
    return due if Retention.in_force() else due.exclude(ended_at__gt=timezone.now() - EVERY)


def purge_old_data(purge_id: int) -> None:
    if not due_purges().filter(pk=purge_id).update(next_at=timezone.now() + RETRY_AFTER):
        return
    retention = Retention.in_force()
    deadline, removed, wait = time.monotonic() + SLICE_SECONDS, Counter[str](), _wait_after(retention)
    for batch in purge(retention):
        removed += batch
        if removed and time.monotonic() > deadline:
            wait = timedelta()
            break
    Purge.objects.filter(pk=purge_id).update(next_at=timezone.now() + wait)
    logger.info("The purge removed %s.", listed(removed))


def remove_tasks(before: datetime) -> Iterator[Counter[str]]:
    """Removes the tasks that ended before then, and yields what each transaction removed."""
    for batch in _batches(before):
        if ids := _removable(_with_related(batch), before):
            yield _remove(ids, before)


def _wait_after(retention: Retention) -> timedelta:
    """The time until the next purge. It is short while old tasks wait for insights to count them."""
    if not retention:
        return timedelta()
    is_held_up = retention.days and uncounted().filter(ended_at__lt=_ago(retention.days)).exists()
    return WAIT_FOR_COUNTING if is_held_up else EVERY


def _removals(retention: Retention) -> Iterator[Counter[str]]:
    if retention.takes_uploads:  # first, since on a full disk nothing else may be possible
        yield from _remove_uploads()
    if retention.days:
        before = _ago(retention.days)
        yield from remove_tasks(before)
        yield from _erase_from_memory()
        yield from _remove_leftovers(before)
    yield from _drop_records()
    forget_answers()
    yield from _remove_blobs()
    if retention.audit_days:
        before = _ago(retention.audit_days)
        while count := audit.trim(before):
            yield Counter({ENTRIES: count})
    Upload.objects.filter(created_at__lt=timezone.now() - BLOB_GRACE).delete()  # no quota counts them any more
    yield from (Counter[str]() for _ in database.return_free_space())


def _ago(days: int) -> datetime:
    return timezone.now() - timedelta(days=days)


def _count_tasks(before: datetime) -> Counter[str]:
    seen: set[int] = set()
    found = Counter[str]()
    for batch in _batches(before):
        fresh = _removable(_with_related(batch - seen), before)
        found += counted(fresh)
        seen |= fresh
    return _reported(found)


def _expired(before: datetime) -> QuerySet[Task]:
    """The tasks that ended before then, and have no job left, no call in flight and no unknown outcome."""
    open_steps = Step.objects.filter(task=OuterRef("pk")).open()
    jobs = JobState.objects.filter(task=OuterRef("pk"), due_at__isnull=False).exclude(job=PURGE_VARIABLES.name)
    return Task.objects.filter(~Exists(open_steps), ~Exists(jobs), ended_at__lt=before, wake_at=None, counting=None)


def _batches(before: datetime) -> Iterator[set[int]]:
    after = 0
    while rows := dict(
        _expired(before).filter(pk__gt=after).order_by("pk").values_list("pk", "last_seq")[:BATCH_TASKS]
    ):
        batch = {pk for pk, events in zip(rows, accumulate(rows.values()), strict=True) if events <= BATCH_EVENTS}
        batch = batch or {min(rows)}
        yield batch
        after = max(batch)


def _with_related(ids: Collection[int]) -> set[int]:
    """These tasks with their parents, children, replies, corrections and undos, which all read each other's rows."""
    found, fresh = set(ids), set(ids)
    while fresh:
        links = Task.objects.values_list("pk", "parent", "follows", "redoes__task")
        ways = (links.filter(**{f"{path}__in": fresh}) for path in ("pk", "parent", "follows", "redoes__task"))
        undos = Action.objects.filter(undoes__isnull=False).values_list("step__task", "undoes__step__task")
        ends = (undos.filter(step__task__in=fresh), undos.filter(undoes__step__task__in=fresh))
        fresh = {pk for way in (*ways, *ends) for row in way for pk in row if pk} - found
        found |= fresh
    return found


def _removable(ids: Collection[int], before: datetime) -> set[int]:
    """Those of these tasks that have expired, and whose related tasks are all among them and have expired too."""
    expired = set(_expired(before).filter(pk__in=ids).values_list("pk", flat=True))
    return expired - _with_related(_with_related(expired) - expired)


@transaction.atomic
def _remove(candidates: set[int], before: datetime) -> Counter[str]:
    """Removes those that are still removable under their locks. It skips a task that someone else has locked."""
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


def _erase_from_memory() -> Iterator[Counter[str]]:
    """Erases what memories, runs and skills quote of purged tasks, also after an earlier purge that was cut short."""
    while ids := _still_quoted():
        with compiler_lock(wait=True):
            erasure.erase(ids, _goal_of)
        live.push("memory")
        yield Counter({"tasks erased from memory": len(ids)})


def _still_quoted() -> list[int]:
    is_gone = ~Exists(Task.objects.filter(pk=OuterRef("task_id")))
    found = {task_id for _, task_id in erasure.runs_in_procedures()}
    found.difference_update(Task.objects.only("pk").in_bulk(found))
    for rows in (Evidence.objects.exclude(quote=""), Run.objects.all(), SkillUse.objects.exclude(why="")):
        left = rows.filter(is_gone, task_id__isnull=False).order_by("task_id")
        found.update(pk for pk in left.values_list("task_id", flat=True).distinct()[:BATCH_ERASURES] if pk)
    return sorted(found)[:BATCH_ERASURES]


def _goal_of(task_id: int, requester_id: int | None) -> str:
    task = Task.objects.filter(pk=task_id, requester=requester_id or 0).only("goal").first()
    return str(blanked(task.goal)) if task else ""


def _remove_leftovers(before: datetime) -> Iterator[Counter[str]]:
    for name, rows in _leftovers(before).items():
        while batch := list(rows.values_list("pk", flat=True)[:BATCH_ROWS]):
            yield Counter({name: rows.filter(pk__in=batch).delete()[0]})


def _leftovers(before: datetime) -> dict[str, QuerySet[Any]]:
    """Rows that have served their purpose, and belong to no task."""
    now = timezone.now()
    return {
        "notices": Notice.objects.filter(created_at__lt=before, send_at=None),
        "bulk rejections": BulkRejection.objects.filter(created_at__lt=before, due_at=None),
        "expired sign-ins": Session.objects.filter(expire_date__lt=now),
        "expired links": Link.objects.filter(expires_at__lt=before),
        "failed sign-ins": FailedSignIn.objects.filter(at__lt=now - timedelta(minutes=throttle.MINUTES)),
    }


def _drop_records() -> Iterator[Counter[str]]:
    """A worker does this as each expires. It is here for an installation whose worker is not running."""
    while ids := list(expired_records().values_list("pk", flat=True)[:BATCH_RECORDS]):
        for step_id in ids:
            drop_record(step_id)
        yield Counter({RECORDS: len(ids)})


def _remove_blobs() -> Iterator[Counter[str]]:
    for batch in _in_batches(_unused_blobs()):
        with transaction.atomic():
            count = _delete_if_free(_idle_blobs().filter(pk__in=batch))
        yield Counter(files=count)


def _remove_uploads() -> Iterator[Counter[str]]:
    """An upload that is wanted meanwhile keeps its row, and with it its blob."""
    wanted_before = timezone.now() - UPLOAD_GRACE
    for batch in _in_batches(_unused(_idle_uploads())):
        with database.deleting_without_erasing(), transaction.atomic():
            Upload.objects.filter(blob__in=batch, wanted_at__lt=wanted_before).delete()
            is_wanted = Exists(Upload.objects.filter(blob=OuterRef("pk")))
            count = _delete_if_free(_unfiled_blobs().filter(~is_wanted, pk__in=batch))
        yield Counter({UPLOADS: count})


def _in_batches(hashes: set[str]) -> Iterator[list[str]]:
    """Each has as many of these blobs as make a short write."""
    batch, total = list[str](), 0
    for sha256, size in list(Blob.objects.values_list("pk", Length("content")) if hashes else ()):
        if sha256 in hashes:
            batch.append(sha256)
            total += size
            if total >= BATCH_BYTES or len(batch) == BATCH_ROWS:
                yield batch
                batch, total = [], 0
    if batch:
        yield batch


def _delete_if_free(blobs: QuerySet[Blob]) -> int:
    locked = list(blobs.select_for_update(skip_locked=True).values_list("pk", flat=True))
    Blob.objects.filter(pk__in=locked).only("pk").delete()
    return len(locked)


def _unfiled_blobs() -> QuerySet[Blob]:
    in_a_folder = Exists(File.objects.filter(blob=OuterRef("pk")))
    was_in_a_folder = Exists(FormerFile.objects.filter(blob=OuterRef("pk")))
    return Blob.objects.filter(~in_a_folder, ~was_in_a_folder)


def _idle_blobs() -> QuerySet[Blob]:
    return _unfiled_blobs().filter(renewed_at__lt=timezone.now() - BLOB_GRACE)


def _idle_uploads() -> QuerySet[Blob]:
    uploads = Upload.objects.filter(blob=OuterRef("pk"))
    is_wanted = Exists(uploads.filter(wanted_at__gte=timezone.now() - UPLOAD_GRACE))
    return _unfiled_blobs().filter(Exists(uploads), ~is_wanted)


def _unused_blobs() -> set[str]:
    return _unused(_idle_blobs())


def _unused(blobs: QuerySet[Blob]) -> set[str]:
    hashes = set(blobs.values_list("pk", flat=True))
    return hashes and hashes.difference(_mentioned_blobs())


def _mentioned_blobs() -> Iterator[str]:
    """The hashes of blobs that are named in JSON columns, where no foreign key protects them."""
    for brief in (Task, Template, Schedule):
        yield from _hashes(brief._default_manager.all(), "attachments", having=":")
    for rows in (Task.objects.all(), Step.objects.all()):
        yield from _hashes(rows, "images", having='"sha256"')
    yield from _hashes(Revision.objects.all(), "files", having=":")
    yield from _hashes(Revision.objects.all(), "preview", having='"sha256"')


def _hashes(rows: QuerySet[Any], column: str, *, having: str) -> Iterator[str]:
    texts = rows.order_by().annotate(json=Cast(column, TextField())).filter(json__contains=having)
    for text in texts.values_list("json", flat=True).iterator():
        yield from re.findall(r'"([0-9a-f]{64})"', text)
