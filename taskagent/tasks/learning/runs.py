"""What whole runs teach. One without errors is not a success: it takes a person or a check to accept it."""

import re
from collections.abc import Iterator
from typing import Any

from django.db.models import F, Q

from approvals.arguments import changes
from approvals.masking import MASK, blanked
from approvals.models import Action
from memory import lessons, procedures
from memory.changes import MAX_VALUE
from memory.models import Memory
from taskagent.tasks.acceptance import judge
from taskagent.tasks.journal import Kind, record
from taskagent.tasks.learning.failures import recoveries
from taskagent.tasks.learning.sources import citing
from taskagent.tasks.models import Event, Step, Task, TaskType
from taskagent.tasks.phrases import say
from taskagent.tasks.propose import OWN_TOOL_NAMES
from taskagent.tasks.reach import connection_of
from taskagent.tasks.review import pass_verdict
from taskagent.tasks.working_memory.recent import standing

MAX_STEPS = 200
YEAR = re.compile(r"\b20\d\d\b")  # which marks a date


def from_ending(task: Task, event: Event) -> list[Memory]:
    if task.type is None or task.is_member:
        return []
    TaskType.objects.filter(pk=task.type.pk).update(ended_since_consolidation=F("ended_since_consolidation") + 1)
    if task.type.acceptance and task.status == Task.Status.SUCCEEDED and task.accepted is None:
        if why_not := judge(task.type.acceptance, as_checked(task)):
            record(
                task,
                Kind.WARNING,
                say(
                    "The check of {task_type} leaves the result to a person: {why_not}.",
                    task_type=task.type,
                    why_not=why_not,
                ),
                unmet=why_not,
            )
        else:
            pass_verdict(task, None, accepted=True)
    return []


def from_review(task: Task, event: Event) -> Iterator[Memory | None]:
    if not event.data["accepted"]:
        involved = Q(given_to=task) | Q(evidence__task_id=task.pk)
        for procedure in task.scope.covering().filter(involved, kind=Memory.Kind.PROCEDURE).distinct():
            yield procedure if procedures.learn_from_refusal(procedure, citing(event)) else None
    elif task.accepted and not task.is_teamwork and not task.is_redone:
        fixed = [recovery for recovery in recoveries(task) if recovery.fix and recovery.is_own]
        for recovery in fixed:
            lessons.confirm_fix(recovery.lesson)
        steps = [procedures.Done(step.action.tool, _details(task, step), connection_of(step)) for step in _work(task)]
        amendments = [f"If {one.lesson.detail['failure']} then {one.fix}" for one in fixed if one.between]
        given = set(task.recalled.values_list("pk", flat=True))
        yield procedures.learn_from_run(task.scope, blanked(task.goal), steps, amendments, citing(event), given=given)


def as_checked(task: Task) -> dict[str, Any]:
    """What a task type's check sees."""
    actions = [step.action for step in standing(task.history().with_actions()[:1000])]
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


def _work(task: Task) -> list[Step]:
    done = task.history().filter(action__status=Action.Status.SUCCEEDED).exclude(action__tool__in=OWN_TOOL_NAMES)
    return list(done.with_actions()[:MAX_STEPS])


def _details(task: Task, step: Step) -> dict[str, Any]:
    """Not what the goal said, a person changed or a preference is about: those belong to one task or one requester."""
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
