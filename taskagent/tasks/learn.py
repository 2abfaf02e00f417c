"""Turns a task's journal into memory. It reads from a cursor, so it can be retried and cannot fail the task."""

import logging
from datetime import timedelta

from django.utils import timezone

from memory.evidence import Citation
from memory.models import Memory
from memory.preferences import learn_from_edit
from memory.scope import Scope
from taskagent import live
from taskagent.tasks.journal import TEACHING_KINDS, Kind, changing, record
from taskagent.tasks.models import Event, Task

RETRY_AFTER = timedelta(minutes=1)
logger = logging.getLogger(__name__)


def learn(task_id: int) -> None:
    try:
        with changing(task_id) as task:
            for event in task.events.filter(seq__gt=task.learned_seq, kind__in=TEACHING_KINDS):
                for memory in _learn_from(task, event):
                    summary = f"Remembered, as {memory.status}: {memory.text}"
                    record(task, Kind.LEARNED, summary, memory=memory.pk, status=memory.status, source=event.seq)
                    live.push("memory")
            task.learned_seq, task.learn_at = task.last_seq, None
    except Exception:
        logger.exception("Learning from task %s failed, and will be tried again", task_id)
        Task.objects.filter(pk=task_id).update(learn_at=timezone.now() + RETRY_AFTER)


def _learn_from(task: Task, event: Event) -> list[Memory]:
    scope, citation = Scope(task.requester_id, task.type_name), Citation(task.pk, event.seq, event.actor_id)
    return learn_from_edit(scope, event.data["tool"], event.data["before"], event.data["after"], citation)
