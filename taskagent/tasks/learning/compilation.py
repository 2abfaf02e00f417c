"""Compiling skills: soon after runs arrive, and when an admin asks."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from datetime import timedelta

from django.conf import settings
from django.db import connection
from django.db.models import Max, QuerySet
from django.utils import timezone
from filelock import FileLock, Timeout

from memory.compiling import compile_next
from memory.models import Run
from taskagent import live
from taskagent.tasks.models import TaskType

QUIET = timedelta(seconds=2)
LONGEST_WAIT = timedelta(minutes=1)
ADVISORY_LOCK = 0x736B696C  # "skil"


def next_run() -> QuerySet[Run]:
    """One row is enough to wake the job. While runs keep coming, it waits for a lull."""
    now, pending = timezone.now(), Run.objects.pending()
    is_streaming = pending.filter(recorded_at__gt=now - QUIET).exists()
    if is_streaming and not pending.filter(recorded_at__lt=now - LONGEST_WAIT).exists():
        return pending.none()
    return pending.order_by("id")[:1]


def compile_runs(_run_id: int) -> None:
    """One batch. The sweep brings the next, so a backlog never keeps a worker for long."""
    with compilers_turn(wait=False) as is_ours:
        if is_ours and compile_next(Run.objects.pending(), excluded_types()):
            live.push("memory")


def compile_all() -> None:
    """Returns once all that is recorded by now has been compiled, here or by a compiler that was already at it."""
    last = Run.objects.pending().aggregate(last=Max("id"))["last"]
    if last is not None:
        with compilers_turn(wait=True):
            while compile_next(Run.objects.pending().filter(pk__lte=last), excluded_types()):
                live.push("memory")


def excluded_types() -> list[str]:
    return list(TaskType.objects.filter(is_compiled=False).values_list("name", flat=True))


def compilers_turn(*, wait: bool) -> AbstractContextManager[bool]:
    """Gives whether it is ours. It holds across processes, needs no transaction, and ends with its process."""
    return _advisory_lock(wait) if connection.vendor == "postgresql" else _file_lock(wait)


@contextmanager
def _file_lock(wait: bool) -> Iterator[bool]:
    lock = FileLock(settings.HOME / "compile.lock", blocking=wait)
    with suppress(Timeout):
        lock.acquire()
    try:
        yield lock.is_locked
    finally:
        lock.release()


@contextmanager
def _advisory_lock(wait: bool) -> Iterator[bool]:
    with connection.cursor() as cursor:
        query = "SELECT true FROM pg_advisory_lock(%s)" if wait else "SELECT pg_try_advisory_lock(%s)"
        cursor.execute(query, [ADVISORY_LOCK])
        [is_ours] = cursor.fetchone()
        try:
            yield is_ours
        finally:
            if is_ours:
                cursor.execute("SELECT pg_advisory_unlock(%s)", [ADVISORY_LOCK])
