"""Where long-term memory reaches into a locked task."""

from collections.abc import Collection
from datetime import datetime, timedelta
from fnmatch import fnmatchcase

from django.db import transaction
from django.utils import timezone

from approvals.rulebook import Rulebook
from memory import facts, lessons
from memory.likeness import likest_type
from memory.meaning import Embedder
from memory.models import Memory
from memory.recall import pinned, recall
from taskagent.accounts.models import Account
from taskagent.embeddings.embedder import GOAL_SECONDS, for_goals
from taskagent.tasks.journal import Kind, changing, record
from taskagent.tasks.lifecycle import resume
from taskagent.tasks.models import Step, Task, TaskType
from taskagent.tasks.phrases import say
from taskagent.tasks.reach import confined_to, connection_of, reach_of, reach_with

TYPED_GOALS = 200
MAX_RECALLED = 30
WAIT_FOR_MEANING = timedelta(seconds=GOAL_SECONDS + 3)


def inferred_type(goal: str, submitter: Account, requester: Account) -> TaskType | None:
    """Only from types that were given, so that one guess never leads to the next.

    A guess shows a type's name, and that a goal like this one had it. So an agent's is from its requester's tasks.
    """
    typed = Task.objects.filter(type__isnull=False, is_type_inferred=False, follows=None, rights=None).order_by("-id")
    if requester_id := confined_to(submitter, requester):
        typed = typed.filter(requester=requester_id)
    return TaskType.named(likest_type(goal, typed.values_list("goal", "type__name")[:TYPED_GOALS]))


def give(task: Task, memories: list[Memory]) -> None:
    if not (memories := _not_from_teammates(task, memories)):
        return
    had = set(task.recalled.values_list("pk", flat=True))
    if new := [memory for memory in memories if memory.pk not in had][: max(MAX_RECALLED - len(had), 0)]:
        task.recalled.add(*new)
        summary = say("Recalled: {memory}", memory=" · ".join(memory.text for memory in new))
        record(task, Kind.RECALLED, summary, memories=[memory.pk for memory in new])


def recall_for_goal(task: Task) -> None:
    """The goal can only be embedded after the commit. Should the process die first, the words' findings stand."""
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


def recall_lessons(task: Task, step: Step) -> None:
    failure = lessons.Failure(step.action.tool, step.action.error, connection_of(step))
    give(task, lessons.for_failure(task.scope, failure, reach_of(task)))


def in_mind(task: Task, tools: Collection[str]) -> list[Memory]:
    """What the next prompt holds. An entry that is retired, narrowed or pinned in mid-task goes or comes at once."""
    recalled = filter(task.scope.admits, task.recalled.order_by("id"))
    return _not_from_teammates(task, reach_with(task, tools).within(dict.fromkeys([*recalled, *pinned(task.scope)])))


def _not_from_teammates(task: Task, memories: list[Memory]) -> list[Memory]:
    """A lesson or a procedure retells steps, and a member must not hear of another's."""
    if not (memories and task.is_member):
        return memories
    retold = Memory.objects.filter(kind__in=[Memory.Kind.LESSON, Memory.Kind.PROCEDURE])
    theirs = set(retold.filter(evidence__task_id__in=task.teammates).values_list("pk", flat=True))
    return [memory for memory in memories if memory.pk not in theirs]


def held_until(task: Task, step: Step) -> datetime | None:
    """If the step's tool is in a window now, the step waits for its end, and the journal says why."""
    windows = facts.closed_now(task.scope, timezone.now())
    closed = next(((until, fact) for until, fact in windows if _is_about(fact, step.action.tool)), None)
    if closed is None:
        return None
    until, fact = closed
    last = step.events.last()
    if last is None or last.kind != Kind.HELD or last.data["at"] != until.isoformat():
        summary = say("{tool} waits until {time}. {why}", tool=step.action.tool, time=until, why=fact.text)
        record(task, Kind.HELD, summary, step=step, memory=fact.pk, at=until.isoformat(), why=fact.text)
    return until


def _is_about(fact: Memory, tool: str) -> bool:
    """Like a rule that asks, a window holds under each name that the tool's server has had."""
    return any(fnmatchcase(name, fact.tool) for name in (tool, *Rulebook.current().other_names(tool)))
