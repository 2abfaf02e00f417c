"""What a task is given from long-term memory, and the time windows in which its calls wait."""

from collections.abc import Collection
from datetime import datetime, timedelta
from fnmatch import fnmatchcase

from django.db import transaction
from django.db.models import Value
from django.utils import timezone

from approvals.phrases import say
from memory.entries import lessons
from memory.entries.recall import MAX_PINNED, closed_now, recall
from memory.entries.vectors import Embedder
from memory.models import Memory
from memory.words import closest_type
from taskagent.accounts.models import Account
from taskagent.embeddings import GOAL_SECONDS, for_goals
from taskagent.tasks.engine.journal import Kind, changing, record
from taskagent.tasks.engine.lifecycle import resume
from taskagent.tasks.engine.rights import confined_to, connection_of, reach_of, reach_with
from taskagent.tasks.models import LockedTask, Step, Task, TaskType

TYPED_GOALS = 200
MAX_RECALLED = 50
FOR_PROMPTS = Memory.objects.order_by().only(
    "kind", "text", "pinned", "status", "valid_from", "valid_until", "owner", "task_type", "tool", "needs"
)
PINNED = FOR_PROMPTS.filter(status=Memory.Status.ACTIVE, pinned=True).annotate(is_recalled=Value(False))
WAIT_FOR_MEANING = timedelta(seconds=GOAL_SECONDS + 3)


def inferred_type(goal: str, submitter: Account, requester: Account) -> TaskType | None:
    """Guesses a goal's task type from earlier tasks whose type was given, so that no guess leads to the next.

    The guess reveals a type's name, and that a similar goal had it. So for an agent's token, only its requester's tasks
    count.
    """
    typed = Task.objects.filter(type__isnull=False, is_type_inferred=False, follows=None, rights=None)
    typed = typed.filter(undo_by=None).order_by("-id")
    if requester_id := confined_to(submitter, requester):
        typed = typed.filter(requester=requester_id)
    return TaskType.named(closest_type(goal, typed.values_list("goal", "type__name")[:TYPED_GOALS]))


def give(task: LockedTask, memories: list[Memory]) -> None:
    """Adds the memories that the task does not have yet, and says so in its journal."""
    if not (memories := _not_from_teammates(task, memories)):
        return
    had = set(task.recalled.values_list("pk", flat=True))
    if new := [memory for memory in memories if memory.pk not in had][: max(MAX_RECALLED - len(had), 0)]:
        task.recalled.add(*new)
        summary = say("Recalled: {memory}", memory=" · ".join(memory.text for memory in new))
        record(task, Kind.RECALLED, summary, memories=[memory.pk for memory in new])


def recall_for_goal(task: LockedTask) -> None:
    """Gives a new task the memories for its goal.

    It searches by words at once, and by meaning after the commit, since embedding the goal is slow. If the process dies
    in between, the task keeps what the words found.
    """
    by_words = recall(task.goal, task.scope, reach=reach_of(task))
    if (embedder := for_goals()) is None:
        give(task, by_words)
        return
    task.recalled.set(by_words)
    if task.wake_at:
        task.wake_at += WAIT_FOR_MEANING
    transaction.on_commit(lambda: _recall_with_meaning(task, embedder), robust=True)


def _recall_with_meaning(new: Task, embedder: Embedder) -> None:
    memories = recall(new.goal, new.scope, embedder=embedder, reach=reach_of(new))
    with changing(new.pk) as task:
        task.recalled.clear()
        give(task, memories)
        if task.wake_at == new.wake_at:
            resume(task)


def recall_lessons(task: LockedTask, step: Step) -> None:
    failure = lessons.Failure(step.action.tool, step.action.error, connection_of(step))
    if not task.is_undo:
        give(task, lessons.for_failure(task.scope, failure, reach_of(task)))


def memories_for_prompt(task: Task, tools: Collection[str]) -> list[Memory]:
    """The recalled and the pinned memories, as they are now. So one that is retired in mid-task goes at once."""
    rows = FOR_PROMPTS.filter(given_to=task).annotate(is_recalled=Value(True)).union(PINNED, all=True)
    found = sorted((one for one in rows if task.scope.admits(one)), key=lambda memory: memory.pk)
    pinned = [one for one in reversed(found) if not one.is_recalled][:MAX_PINNED]
    chosen = dict.fromkeys([*(one for one in found if one.is_recalled), *pinned])
    return _not_from_teammates(task, reach_with(task, tools).within(chosen))


def _not_from_teammates(task: Task, memories: list[Memory]) -> list[Memory]:
    """Leaves out the lessons and procedures that would tell a member of a teammate's steps."""
    if not (memories and task.is_member):
        return memories
    retold = Memory.objects.filter(kind__in=[Memory.Kind.LESSON, Memory.Kind.PROCEDURE])
    theirs = set(retold.filter(evidence__task_id__in=task.teammates).values_list("pk", flat=True))
    return [memory for memory in memories if memory.pk not in theirs]


def closed_window(task: Task, tool: str) -> tuple[datetime, Memory] | None:
    """The end of the window in which calls of the tool wait now, if any, and the fact that sets it."""
    windows = closed_now(task.scope, timezone.now()) if task.has_windows else ()
    return next(((until, fact) for until, fact in windows if _is_about(task, fact, tool)), None)


def wait_for_window(task: LockedTask, step: Step) -> datetime | None:
    """When the step's window ends, if it is in one now. The journal then says why the step waits."""
    closed = closed_window(task, step.action.tool)
    if closed is None:
        return None
    until, fact = closed
    last = step.events.last()
    if last is None or last.kind != Kind.HELD or last.data["at"] != until.isoformat():
        summary = say("{tool} waits until {time}. {why}", tool=step.action.tool, time=until, why=fact.text)
        record(task, Kind.HELD, summary, step=step, memory=fact.pk, at=until.isoformat(), why=fact.text)
    return until


def _is_about(task: Task, fact: Memory, tool: str) -> bool:
    """Whether the fact names the tool, under any name that the tool's server has had."""
    return any(fnmatchcase(name, fact.tool) for name in (tool, *task.config.rulebook.other_names(tool)))
