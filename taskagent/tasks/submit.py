"""Starting a task."""

from collections.abc import Sequence

from django.core.exceptions import ValidationError
from django.db import transaction
from django.utils.translation import gettext as _

from approvals.values import require_storable
from memory.library import Match, find_skill
from memory.recall import recall
from memory.scope import Scope
from taskagent.accounts.models import Account
from taskagent.tasks.journal import Kind, changing, record
from taskagent.tasks.lifecycle import resume
from taskagent.tasks.models import Agent, Note, Task, TaskType
from taskagent.tools import llm

MAX_GOAL = 20_000
MAX_CONSTRAINTS = 20
MAX_CONSTRAINT = 1000
MAX_TYPE_NAME = 100


def submit(
    by: Account,
    goal: str,
    *,
    constraints: Sequence[str] = (),
    task_type: str = "",
    max_steps: int | None = None,
    driver: str = "",
) -> Task:
    """`driver` is given only for outside agents. Otherwise a skill drives if one fits, and the model if none does."""
    goal, constraints = goal.strip(), [text.strip() for text in constraints if text.strip()]
    _validate(goal, constraints, task_type)
    match = None if driver else find_skill(goal, constraints)
    type_name = " ".join(task_type.split()) or (match.version.definition.task_type if match else "")
    memories = [] if driver == Task.Driver.SINGLE else recall(goal, Scope(by.pk, type_name))
    with transaction.atomic():
        agent = Agent.default()
        created = Task.objects.create(
            goal=goal,
            constraints=constraints,
            requester=by,
            submitter=by,
            agent=agent,
            type=TaskType.objects.get_or_create(name=type_name)[0] if type_name else None,
            driver=driver or Task.Driver.MODEL,
            max_steps=max_steps or agent.max_steps,
        )
        Note.objects.create(task=created)
        with changing(created.pk) as task:
            record(task, Kind.SUBMITTED, f"{by} asked: {goal}", actor=by, goal=goal, constraints=constraints)
            if match:
                _pin(task, match)
            if memories:
                task.recalled.set(memories)
                summary = f"Recalled: {' '.join(memory.text for memory in memories)}"
                record(task, Kind.RECALLED, summary, memories=[memory.pk for memory in memories])
            if task.is_outside:
                task.status = Task.Status.RUNNING
            else:
                resume(task)
    return task


def can_be_worked_on(goal: str, constraints: Sequence[str]) -> bool:
    return llm.has_model() or find_skill(goal.strip(), constraints) is not None


def _pin(task: Task, match: Match) -> None:
    task.driver, task.skill, task.parameters = Task.Driver.SKILL, match.version, match.parameters
    name = match.version.definition.name
    summary = f"The skill {name} takes this task, with no model."
    record(task, Kind.SKILL, summary, skill=name, version=match.version.number, parameters=match.parameters)


def _validate(goal: str, constraints: list[str], task_type: str) -> None:
    if not goal:
        raise ValidationError(_("The goal is empty. Say what should be done."))
    if len(goal) > MAX_GOAL:
        raise ValidationError(_("The goal can have at most %(limit)d characters.") % {"limit": MAX_GOAL})
    if len(constraints) > MAX_CONSTRAINTS or any(len(text) > MAX_CONSTRAINT for text in constraints):
        words = _("A task can have at most %(count)d constraints of %(length)d characters each.")
        raise ValidationError(words % {"count": MAX_CONSTRAINTS, "length": MAX_CONSTRAINT})
    if len(task_type) > MAX_TYPE_NAME:
        raise ValidationError(_("A task type can have at most %(limit)d characters.") % {"limit": MAX_TYPE_NAME})
    for name, value in {"goal": goal, "constraints": constraints, "task_type": task_type}.items():
        require_storable(value, name)
