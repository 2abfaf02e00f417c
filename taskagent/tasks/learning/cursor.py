"""Learning reads a task's journal from a cursor, so it can be retried and cannot fail the task."""

import logging
from collections.abc import Callable, Iterable
from datetime import timedelta

from django.db.models import F
from django.utils import timezone

from memory import standing
from memory.models import Memory
from memory.wording import needs_wording
from taskagent import live
from taskagent.tasks.journal import TEACHING_KINDS, Kind, changing, record
from taskagent.tasks.learning import capture, corrections, failures, runs
from taskagent.tasks.models import Event, Task
from taskagent.tasks.phrases import say
from taskagent.tasks.skills.judging import judge_skills
from taskagent.tools import llm

SOONEST_RETRY, LATEST_RETRY = timedelta(minutes=1), timedelta(days=1)
logger = logging.getLogger(__name__)

Teacher = Callable[[Task, Event], Iterable[Memory | None]]
TEACHERS: dict[str, list[Teacher]] = {
    Kind.EDITED: [corrections.from_edit],
    Kind.APPROVED: [corrections.from_approval],
    Kind.CORRECTED: [capture.from_second_thoughts, corrections.from_edit, corrections.from_objection],
    Kind.REJECTED: [corrections.from_objection],
    Kind.FAILED: [failures.from_failure],
    Kind.ENDED: [capture.from_second_thoughts, failures.from_ending, runs.from_ending],
    Kind.REVIEWED: [capture.from_review, runs.from_review, corrections.from_objection],
}


def learn(task_id: int) -> None:
    # Every worker's sweep may have sent this wake-up, and learners take turns, so a spare one must not queue for one.
    if not Task.objects.filter(pk=task_id, learn_at__isnull=False).exists():
        return
    try:
        with changing(task_id) as task:
            standing.take_turn()
            # One at a time, since a lesson can add an event that teaches in its turn.
            while event := task.events.filter(seq__gt=task.learned_seq, kind__in=TEACHING_KINDS).first():
                _learn_from(task, event)
                task.learned_seq = event.seq
            judge_skills(task)
            task.learn_at = None
    except Exception:
        logger.exception("Learning from task %s failed, and will be tried again", task_id)
        Task.objects.filter(pk=task_id).update(learn_at=timezone.now() + _back_off(task_id))


def _back_off(task_id: int) -> timedelta:
    """As long again as it has been stuck."""
    unread = Event.objects.filter(task=task_id, seq__gt=F("task__learned_seq"), kind__in=TEACHING_KINDS)
    since = unread.values_list("created_at", flat=True).first() or timezone.now()
    return min(max(timezone.now() - since, SOONEST_RETRY), LATEST_RETRY)


def announce(task: Task, memory: Memory, source: Event) -> None:
    if not task.scope.may_read(memory):  # a merge can pass this task's evidence to another requester's memory
        return
    summary = {
        "active": say("Remembered: {memory}", memory=memory.text),
        "candidate": say("Noted, but not yet in use: {memory}", memory=memory.text),
        "retired": say("No longer in use: {memory}", memory=memory.text),
    }[memory.status]
    record(task, Kind.LEARNED, summary, memory=memory.pk, status=memory.status, source=source.seq)
    live.push("memory")


def _learn_from(task: Task, event: Event) -> None:
    learned = [memory for teacher in TEACHERS[event.kind] for memory in teacher(task, event) if memory]
    for memory in learned:
        announce(task, memory, event)
    if (event.data.get("comment") or any(map(needs_wording, learned))) and llm.has_model():
        task.reflect_at = task.reflect_at or timezone.now()
