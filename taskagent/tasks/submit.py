"""Starting a task."""

from collections.abc import Mapping, Sequence
from typing import Any

from django.db import transaction

from memory.library import Match, find_skill
from taskagent.accounts.models import Account
from taskagent.tasks.brief import fields_of, fill_in
from taskagent.tasks.journal import Kind, changing, record
from taskagent.tasks.lifecycle import resume
from taskagent.tasks.models import Brief, Note, Schedule, Task, TaskType
from taskagent.tasks.remembering import inferred_type, recall_for_goal
from taskagent.tasks.working_memory import notes
from taskagent.tools import llm
from taskagent.tools.folder import Folder


@transaction.atomic
def submit(
    by: Account,
    goal: str,
    *,
    requester: Account | None = None,
    max_steps: int | None = None,
    driver: str = "",
    parent: Task | None = None,
    follows: Task | None = None,
    schedule: Schedule | None = None,
    **brief: Any,
) -> Task:
    """`brief` is as for `fill_in`. Unless `driver` is given, a skill drives if one fits, and else the model."""
    new = Task(submitter=by, requester=requester or by, parent=parent, follows=follows, schedule=schedule)
    fill_in(new, goal, **brief)
    new.driver = driver or Task.Driver.MODEL
    for name, limit in (new.agent.limits() | ({"max_steps": max_steps} if max_steps else {})).items():
        setattr(new, name, limit)
    new.save()
    Note.objects.create(task=new)
    Folder(new.pk).place(new.attachments)
    if follows:
        Folder(new.pk).place(dict(follows.files.values_list("name", "blob")))
        notes.hand_on(follows, new)
    with changing(new.pk) as task:
        details = {"goal": task.goal, "constraints": task.constraints, "attachments": list(task.attachments)}
        record(task, Kind.SUBMITTED, f"{'A schedule of ' if schedule else ''}{by} asked: {goal}", actor=by, **details)
        if match := None if driver or follows else _skill_for(task.goal, task.constraints, task.attachments):
            _pin(task, match)
        resume(task)
        if driver != Task.Driver.SINGLE:
            _recall(task)
    return task


def submit_again(brief: Brief, by: Account, **options: Any) -> Task:
    """A reply runs again as a reply to the same task."""
    return submit(by, **fields_of(brief), follows=brief.follows if isinstance(brief, Task) else None, **options)


def can_be_worked_on(goal: str, constraints: Sequence[str], attachments: Mapping[str, str]) -> bool:
    return llm.has_model() or _skill_for(goal, constraints, attachments) is not None


def _skill_for(goal: str, constraints: Sequence[str], attachments: Mapping[str, str]) -> Match | None:
    """Fixed steps would leave attachments unread."""
    return None if attachments else find_skill(goal.strip(), [text for text in constraints if text.strip()])


def _pin(task: Task, match: Match) -> None:
    skill = match.version.definition
    task.driver, task.skill, task.parameters = Task.Driver.SKILL, match.version, match.parameters
    task.type = task.type or TaskType.named(skill.task_type)
    summary = f"The skill {skill.name} takes this task, with no model."
    record(task, Kind.SKILL, summary, skill=skill.name, version=match.version.number, parameters=match.parameters)


def _recall(task: Task) -> None:
    if task.type is None and (likest := inferred_type(task.goal)):
        task.type, task.is_type_inferred = likest, True
    recall_for_goal(task)
