"""Consolidation: after every ten tasks of a type, and when an admin asks."""

from collections import Counter

from django.db.models import QuerySet
from django.utils.translation import gettext as _

from approvals.models import Action
from memory.entries import consolidation
from memory.entries.consolidation import RECENT_TASKS, EndedTask
from memory.entries.lifecycle import Citation
from memory.entries.scope import Scope
from memory.models import Memory
from taskagent import live
from taskagent.accounts.models import Account
from taskagent.accounts.permissions import require_admin
from taskagent.tasks.engine.journal import Kind
from taskagent.tasks.engine.task_jobs import LEARN
from taskagent.tasks.learning.compilation import compile_all
from taskagent.tasks.learning.corrections import asked_for
from taskagent.tasks.learning.cursor import learn
from taskagent.tasks.models import Task, TaskType

MAX_PENDING = 1000
MAX_CALLS = 200


def due_types() -> QuerySet[TaskType]:
    return TaskType.objects.filter(ended_since_consolidation__gte=RECENT_TASKS)


def consolidate(type_id: int) -> None:
    """Consolidates a type that is due, and with it the entries of no type, which have no count of their own."""
    if due_types().filter(pk=type_id).update(ended_since_consolidation=0):
        _consolidate({TaskType.objects.get(pk=type_id).name, ""})


def consolidate_all(by: Account) -> str:
    """Does the pending learning, consolidates every type, compiles skills, and says what changed."""
    require_admin(by)
    for task_id in LEARN.pending().values_list("task", flat=True)[:MAX_PENDING]:
        learn(task_id)
    TaskType.objects.exclude(ended_since_consolidation=0).update(ended_since_consolidation=0)
    done = _consolidate(set(Memory.objects.order_by().values_list("task_type", flat=True).distinct()))
    compile_all()
    if not done.total():
        return _("Memory is consolidated. Nothing needed to change.")
    return _("Memory is consolidated: %(promoted)d promoted, %(merged)d merged and %(retired)d retired.") % done


def _consolidate(task_types: set[str]) -> Counter[str]:
    done = sum((consolidation.consolidate(name, _recent_runs) for name in sorted(task_types)), Counter[str]())
    if done.total():
        live.push("memory")
    return done


def _recent_runs(scope: Scope) -> list[EndedTask]:
    of_type = {"type__name": scope.task_type} if scope.task_type else {"type": None}
    ended = Task.objects.filter(requester=scope.owner_id, status__in=Task.ENDED, undo_by=None, **of_type)
    return [_run(task) for task in ended.order_by("-id")[:RECENT_TASKS]]


def _run(task: Task) -> EndedTask:
    steps = task.steps.filter(action__status=Action.Status.SUCCEEDED)
    if task.accepted is False or task.status != Task.Status.SUCCEEDED:
        steps = steps.none()
    elif task.accepted is None:
        steps = steps.filter(events__kind=Kind.APPROVED).distinct()
    calls = [(step.action.tool, step.action.revision.args) for step in steps.with_actions()[:MAX_CALLS]]
    given = {*task.recalled.values_list("key", flat=True), *task.steps.values_list("preferences__key", flat=True)}
    ending = task.events.filter(kind=Kind.ENDED).values_list("seq", flat=True).last()
    return EndedTask(Citation(task.pk, ending or task.last_seq, None), asked_for(task), calls, given)
