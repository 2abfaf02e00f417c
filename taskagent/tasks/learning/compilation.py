"""Compiling skills: soon after runs arrive, and when an admin asks."""

from contextlib import AbstractContextManager
from datetime import timedelta

from django.db.models import Max, QuerySet
from django.utils import timezone

from memory.compiling import compile_next
from memory.models import Run
from taskagent import live
from taskagent.tasks.models import TaskType
from taskagent.tasks.skills.trust import audit_endings
from taskagent.turns import turn

QUIET = timedelta(seconds=2)
LONGEST_WAIT = timedelta(minutes=1)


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
            _announce()


def compile_all() -> None:
    """Returns once all that is recorded by now has been compiled, here or by a compiler that was already at it."""
    last = Run.objects.pending().aggregate(last=Max("id"))["last"]
    if last is not None:
        with compilers_turn(wait=True):
            while compile_next(Run.objects.pending().filter(pk__lte=last), excluded_types()):
                _announce()


def excluded_types() -> list[str]:
    return list(TaskType.objects.filter(is_compiled=False).values_list("name", flat=True))


def compilers_turn(*, wait: bool) -> AbstractContextManager[bool]:
    return turn("compile", wait=wait)


def _announce() -> None:
    audit_endings()
    live.push("memory")
