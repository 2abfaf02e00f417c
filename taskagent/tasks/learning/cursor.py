"""Learning reads a task's journal from a cursor, so it can be retried and cannot fail the task."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

from django.db import transaction
from django.utils import timezone

from approvals.phrases import say
from memory.entries import lifecycle
from memory.entries.rewording import needs_wording
from memory.models import Memory
from taskagent import live
from taskagent.tasks.engine.journal import NOTICE_DELAY, TASKS, TEACHING_KINDS, Kind, changing, record
from taskagent.tasks.engine.task_jobs import LEARN, NOTIFY, REFLECT
from taskagent.tasks.learning import capture, corrections, failures, from_now_on, undoing, verdicts
from taskagent.tasks.learning.judging import judge_skills
from taskagent.tasks.learning.verdicts import Learner
from taskagent.tasks.models import Event, LockedTask, Task
from taskagent.tools import llm
from taskagent.tools.config import Config

SOONEST_RETRY, LATEST_RETRY = timedelta(minutes=1), timedelta(days=1)
logger = logging.getLogger(__name__)

# Reading a whole task is slow, so these do it with no lock held. Each returns the learner that stores what it found.
READERS: dict[str, list[Callable[[Task, Event], Learner | None]]] = {
    Kind.ENDED: [verdicts.from_ending],
    Kind.REVIEWED: [capture.from_review, verdicts.from_acceptance],
}
LEARNERS: dict[str, list[Learner]] = {
    Kind.EDITED: [corrections.from_edit],
    Kind.APPROVED: [corrections.from_approval, corrections.from_renewed_edit, from_now_on.from_approval],
    Kind.TAKEN_BACK: [corrections.from_taking_back],
    Kind.CORRECTED: [capture.from_reopening, corrections.from_edit, corrections.from_objection],
    Kind.UNDONE: [undoing.from_undo, corrections.from_objection],
    Kind.REINSTATED: [capture.from_reopening, undoing.from_reinstatement],
    Kind.REJECTED: [corrections.from_objection, from_now_on.from_rejection],
    Kind.REOPENED: [from_now_on.from_reopened],
    Kind.FAILED: [failures.from_failure],
    Kind.ENDED: [capture.from_reopening, failures.from_ending, undoing.from_ending],
    Kind.REVIEWED: [verdicts.from_refusal, corrections.from_objection],
}


def learn(task_id: int) -> None:
    try:
        while _learn_next(task_id):
            pass
    except Exception:
        logger.exception("Learning from task %s failed, and will be tried again", task_id)
        LEARN.postpone(task_id, timezone.now() + _back_off(task_id))


def announce(task: LockedTask, memory: Memory, source: Event) -> None:
    if not task.scope.may_read(memory):  # a merge can pass this task's evidence to another requester's memory
        return
    summary = {
        "active": say("Remembered: {memory}", memory=memory.text),
        "candidate": say("Noted, but not yet in use: {memory}", memory=memory.text),
        "retired": say("No longer in use: {memory}", memory=memory.text),
    }[memory.status]
    record(task, Kind.LEARNED, summary, memory=memory.pk, status=memory.status, source=source.seq)
    if memory.is_new_to_owner:
        NOTIFY.ensure_due(task, timezone.now() + NOTICE_DELAY)
    live.push("memory")


def _learn_next(task_id: int) -> bool:
    """Learns from one event in one transaction, and says whether there is more. A lesson can add an event itself."""
    event = _next_event(task_id)
    seen = TASKS.get(pk=task_id) if event and event.kind in READERS else None
    found = [read(seen, event) for read in READERS[event.kind]] if seen and event else []
    learners = [learner for learner in found if learner]
    with _learning(task_id) as task:
        if _next_event(task_id) != event or (seen and learners and task.last_seq != seen.last_seq):
            return True  # another learner was first, or what was read is out of date
        if event:
            _learn_from(task, event, learners)
            LEARN.advance({task_id: event.seq})
        if _next_event(task_id):
            return True
        judge_skills(task)
        task.counting = Task.Counting.DUE  # insights show the savings that were just judged
        LEARN.finish(task)
    return False


@contextmanager
def _learning(task_id: int) -> Iterator[LockedTask]:
    """Waits for other learners before it locks the task, so that no decision on the task waits for them too."""
    with transaction.atomic():
        lifecycle.lock_learning()
        with changing(task_id) as task:
            yield task


def _next_event(task_id: int) -> Event | None:
    return LEARN.unread().filter(task=task_id, kind__in=TEACHING_KINDS).first()


def _back_off(task_id: int) -> timedelta:
    """How long to wait before another try: as long again as it has been stuck."""
    since = event.created_at if (event := _next_event(task_id)) else timezone.now()
    return min(max(timezone.now() - since, SOONEST_RETRY), LATEST_RETRY)


def _learn_from(task: LockedTask, event: Event, prepared: list[Learner]) -> None:
    if event.was_taken_back:
        return
    learners = [*LEARNERS[event.kind], *prepared]
    learned = [memory for learner in learners for memory in learner(task, event) if memory]
    for memory in learned:
        announce(task, memory, event)
    is_for_model = corrections.may_state_preference(event) or any(map(needs_wording, learned))
    if is_for_model and llm.has_model(Config.current()):
        REFLECT.ensure_due(task)
