"""Learns from whole runs. One without errors is not a success: it takes a person or a check to accept it."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

from django.db.models import F, Q

from approvals.arguments import changes
from approvals.masking import MASK, blanked
from approvals.models import Action
from approvals.phrases import say
from memory.changes import MAX_VALUE
from memory.entries import lessons, procedures
from memory.models import Memory
from taskagent.accounts.models import Account
from taskagent.tasks.acceptance import judge
from taskagent.tasks.engine.find_tools import FindTools
from taskagent.tasks.engine.gate.propose import OWN_TOOL_NAMES
from taskagent.tasks.engine.journal import Kind, record
from taskagent.tasks.engine.rights import connection_of
from taskagent.tasks.learning.corrections import citing
from taskagent.tasks.learning.failures import recoveries
from taskagent.tasks.models import Event, LockedTask, Step, Task, TaskType

MAX_STEPS = 200
YEAR = re.compile(r"\b20\d\d\b")  # which marks a date

Learner = Callable[[LockedTask, Event], Iterable[Memory | None]]


def from_ending(task: Task, event: Event) -> Learner | None:
    """Runs the task type's check, and returns the learner that enters its verdict."""
    if (task_type := task.type) is None or task.is_member:
        return None
    is_checked = bool(task_type.acceptance) and task.status == Task.Status.SUCCEEDED and task.accepted is None
    is_checked = is_checked and not task.undone_steps().exists()
    why_not = judge(task_type.acceptance, as_checked(task)) if is_checked else ""

    def enter(task: LockedTask, _event: Event) -> list[Memory]:
        TaskType.objects.filter(pk=task_type.pk).update(ended_since_consolidation=F("ended_since_consolidation") + 1)
        if why_not:
            summary = say(
                "The check of {task_type} leaves the result to a person: {why_not}.",
                task_type=task_type,
                why_not=why_not,
            )
            record(task, Kind.WARNING, summary, unmet=why_not)
        elif is_checked:
            pass_verdict(task, None, accepted=True)
        return []

    return enter


def from_refusal(task: Task, event: Event) -> Iterator[Memory | None]:
    if not event.data["accepted"]:
        involved = Q(given_to=task) | Q(evidence__task_id=task.pk)
        for procedure in task.scope.covering().filter(involved, kind=Memory.Kind.PROCEDURE).distinct():
            yield procedure if procedures.learn_from_refusal(procedure, citing(event)) else None


def from_acceptance(task: Task, event: Event) -> Learner | None:
    """Reads an accepted task's steps, and returns the learner that makes a procedure of them."""
    if not (event.data["accepted"] and task.accepted) or task.is_teamwork or task.is_redone:
        return None
    steps = [procedures.Done(step.action.tool, _details(task, step), connection_of(step)) for step in _work(task)]
    return partial(_learn_procedure, steps)


def pass_verdict(task: LockedTask, by: Account | None, *, accepted: bool, comment: str = "") -> None:
    """Accepts or refuses the result. `by` is None when the task type's check decides."""
    task.accepted = accepted
    who = by or say("The check of {task_type}", task_type=task.type)
    if accepted:
        summary = say("{by} accepted the result. {comment}", by=who, comment=comment)
    else:
        summary = say("{by} refused the result. {comment}", by=who, comment=comment)
    record(task, Kind.REVIEWED, summary, actor=by, accepted=accepted, comment=comment)


def as_checked(task: Task) -> dict[str, Any]:
    """What a task type's check sees. Whether a tool had to be found first depends only on how the goal was worded."""
    history = task.history().exclude(action__tool=FindTools.name)
    actions = [step.action for step in history.with_actions()[:1000].last_attempts()]
    steps = [
        {
            "tool": one.tool,
            "args": one.revision.args,
            "status": one.status,
            "result": one.result,
            "edited": one.is_edited,
        }
        for one in actions
    ]
    return {"goal": task.goal, "result": task.result, "steps": steps}


def _learn_procedure(steps: list[procedures.Done], task: Task, event: Event) -> list[Memory | None]:
    fixed = [recovery for recovery in recoveries(task) if recovery.fix and recovery.is_own]
    for recovery in fixed:
        lessons.confirm_fix(recovery.lesson)
    amendments = [f"If {one.lesson.detail['failure']} then {one.fix}" for one in fixed if one.between]
    given = set(task.recalled.values_list("pk", flat=True))
    return [procedures.learn_from_run(task.scope, blanked(task.goal), steps, amendments, citing(event), given=given)]


def _work(task: Task) -> list[Step]:
    done = task.history().filter(action__status=Action.Status.SUCCEEDED).exclude(action__tool__in=OWN_TOOL_NAMES)
    return list(done.filter(action__undone="").with_actions()[:MAX_STEPS])


def _details(task: Task, step: Step) -> dict[str, Any]:
    """The arguments for a procedure. What the goal said, a person changed or a preference sets is left out."""
    action = step.action
    personal = set(changes(action.revisions.all()[0].args, action.revision.args))
    preferences = Memory.objects.filter(kind=Memory.Kind.PREFERENCE, tool=action.tool, owner=task.requester_id)
    personal |= {detail["path"][0] for detail in preferences.values_list("detail", flat=True) if "path" in detail}
    args = blanked(action.revision.args).items()
    return {name: value for name, value in args if name not in personal and _is_detail(value, task.goal)}


def _is_detail(value: Any, goal: str) -> bool:
    text = str(value)
    is_passing = MASK in text or YEAR.search(text) or text.casefold() in goal.casefold()
    return bool(value) and len(text) <= MAX_VALUE and not is_passing
