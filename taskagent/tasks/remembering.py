"""Where long-term memory reaches into a locked task."""

from datetime import datetime

from django.utils import timezone

from memory import facts, lessons
from memory.likeness import likest_type
from memory.models import Memory
from memory.recall import is_current, pinned
from taskagent.tasks.journal import Kind, record
from taskagent.tasks.models import Step, Task, TaskType

TYPED_GOALS = 200
MAX_RECALLED = 30


def inferred_type(goal: str) -> TaskType | None:
    """Only from types that were given, so that one guess never leads to the next."""
    typed = Task.objects.filter(type__isnull=False, is_type_inferred=False, follows=None).order_by("-id")
    return TaskType.named(likest_type(goal, typed.values_list("goal", "type__name")[:TYPED_GOALS]))


def give(task: Task, memories: list[Memory]) -> None:
    if not memories:
        return
    had = set(task.recalled.values_list("pk", flat=True))
    if new := [memory for memory in memories if memory.pk not in had][: max(MAX_RECALLED - len(had), 0)]:
        task.recalled.add(*new)
        summary = f"Recalled: {' '.join(memory.text for memory in new)}"
        record(task, Kind.RECALLED, summary, memories=[memory.pk for memory in new])


def recall_lessons(task: Task, step: Step) -> None:
    give(task, lessons.for_failure(task.scope, step.action.tool, step.action.error))


def in_mind(task: Task) -> list[Memory]:
    """What the next prompt holds. An entry that is retired or pinned in mid-task goes or comes at once."""
    recalled = filter(is_current, task.recalled.order_by("id"))
    return list(dict.fromkeys([*recalled, *pinned(task.scope)]))


def held_until(task: Task, step: Step) -> datetime | None:
    """If the step's tool is in a window now, the step waits for its end, and the journal says why."""
    closed = facts.closed_until(step.action.tool, task.scope, timezone.now())
    if closed is None:
        return None
    until, fact = closed
    last = step.events.last()
    if last is None or last.kind != Kind.HELD or last.data["at"] != until.isoformat():
        summary = f"{step.action.tool} waits until {until:%H:%M} UTC. {fact.text}"
        record(task, Kind.HELD, summary, step=step, memory=fact.pk, at=until.isoformat(), why=fact.text)
    return until
