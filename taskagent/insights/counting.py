"""Keeps the marks in step with the journal, many tasks at a time.

Any change to a task makes it due, in the update that it makes anyway. A counter notes that it has begun, reads with no
lock held, and clears the note only where no change has overwritten it. So the order of commits does not matter, and
a counter that dies leaves its tasks due. Marks are worked out afresh and replace the old, so counting can be repeated.
"""

import time
from collections.abc import Collection, Mapping
from copy import copy
from itertools import accumulate

from django.db import transaction
from django.db.models import F, Max, QuerySet, Value

from taskagent.insights import mistakes, tallies
from taskagent.insights.models import Mark
from taskagent.insights.sources import Subject
from taskagent.insights.step_marks import step_marks
from taskagent.insights.task_marks import task_marks
from taskagent.tasks.models import Event, Task
from taskagent.turns import turn

MAX_TASKS = 300  # in a batch, which holds SQLite's one write lock while it is stored
MAX_EVENTS = 3000
TURN_SECONDS = 2  # the sweep brings the job back every five, so a backlog leaves time for other work


def uncounted() -> QuerySet[Task]:
    return Task.objects.filter(counting__isnull=False).order_by("id")


def next_to_count() -> QuerySet[Task]:
    """One row is enough to wake the job. It stands for all the others, so each sweep's wake-up is a new one."""
    return uncounted().annotate(second=Value(int(time.time())))[:1]


def count(_task_id: int) -> None:
    deadline = time.monotonic() + TURN_SECONDS
    with turn("count", wait=False) as is_ours:
        while is_ours and _count_batch() and time.monotonic() < deadline:
            pass


def count_all() -> None:
    with turn("count", wait=True):
        while _count_batch():
            pass


def _count_batch() -> bool:
    """Says whether it was full, so that more may be due."""
    ids, is_full = _begin()
    tasks = Subject.read(ids)
    steps = _changed_steps(tasks)
    old = [*Mark.objects.filter(task__in=tasks, step_id=None), *Mark.objects.filter(step_id__in=steps)]
    new = [*task_marks(tasks), *step_marks(tasks, steps)]
    for first in set(mistakes.firsts_like(new)) - set(old):
        old.append(first)
        new.append(copy(first))
    mistakes.tell_first_from_repeats(new)
    with transaction.atomic():
        tallies.replace(old, new)
        _finish(tasks)
    return is_full


@transaction.atomic
def _begin() -> tuple[list[int], bool]:
    backlogs = dict(_unlocked(uncounted()).values_list("pk", F("last_seq") - F("counted_seq"))[:MAX_TASKS])
    before = accumulate(backlogs.values(), initial=0)
    ids = [pk for pk, events in zip(backlogs, before, strict=False) if events < MAX_EVENTS]
    Task.objects.filter(pk__in=ids).update(counting=Task.Counting.BEGUN)
    return ids, len(backlogs) == MAX_TASKS or sum(backlogs.values()) >= MAX_EVENTS


def _changed_steps(tasks: Collection[int]) -> dict[int, int]:
    """With the id of each one's latest event. A long task is not read from its start again."""
    cursor = F("task__counted_seq")
    events = Event.objects.filter(task__in=tasks, seq__gt=cursor, seq__lte=cursor + MAX_EVENTS)
    latest = events.order_by().values_list("step").annotate(Max("id"))
    return {step: event for step, event in latest if step}


def _finish(tasks: Mapping[int, Subject]) -> None:
    states = dict(_unlocked(Task.objects.filter(pk__in=tasks)).values_list("pk", "counting"))
    reached = {pk: min(tasks[pk].last_seq, tasks[pk].counted_seq + MAX_EVENTS) for pk in states}
    done = {pk for pk, state in states.items() if state == Task.Counting.BEGUN and reached[pk] == tasks[pk].last_seq}
    Task.objects.filter(pk__in=done).update(counting=None, counted_seq=F("last_seq"))
    for pk in states.keys() - done:
        Task.objects.filter(pk=pk).update(counted_seq=reached[pk])


def _unlocked(tasks: QuerySet[Task]) -> QuerySet[Task]:
    """It never waits for a task, so it needs no order of locks. One that is passed over stays due."""
    return tasks.select_for_update(no_key=True, skip_locked=True)
