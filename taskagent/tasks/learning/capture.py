"""Stores a task that has a verdict as a run, for the compiler."""

from collections.abc import Collection
from typing import Any

from approvals.arguments import defaults_for
from approvals.models import Action
from memory import preferences, recording
from memory.fingerprints import schema_fingerprint
from memory.keys import digest
from memory.models import Evidence, Memory, Run
from taskagent.tasks.journal import Kind
from taskagent.tasks.learning.corrections import asked_for
from taskagent.tasks.learning.preferred import without_preferences
from taskagent.tasks.learning.records import MAX_SIZE, MAX_STEPS, as_record
from taskagent.tasks.models import Event, Step, Task
from taskagent.tasks.propose import OWN_TOOL_NAMES, gets_defaults
from taskagent.tasks.working_memory.recent import standing
from taskagent.tasks.working_memory.variables import as_text, result_of
from taskagent.tools.errors import ToolError

MAX_RESTATED = 10
MADE = (Action.Status.SUCCEEDED, Action.Status.FAILED)


def from_review(task: Task, event: Event) -> list[Memory]:
    """A skill could see neither attachments nor an earlier task, and a lone outside call has no goal.

    Nor is teamwork a run: a member's goal stands for a whole contract, and its parent makes no calls.
    """
    if task.is_teamwork:
        return []
    if task.accepted is not None and task.has_goal and not (task.attachments or task.follows_id):
        _restate_teachers(_capture(task))
    return []


def from_second_thoughts(task: Task, event: Event) -> list[Memory]:
    """A verdict lapses when its task is corrected, or goes on again."""
    if task.accepted is None or event.kind == Kind.CORRECTED:
        for run in Run.objects.filter(task_id=task.pk).exclude(obstacle=Run.Obstacle.SUPERSEDED):
            recording.revise(run, obstacle=Run.Obstacle.SUPERSEDED)
    return []


def _capture(task: Task) -> set[Memory]:
    """Returns the preferences that the run rests on."""
    obstacle = _obstacle(task)
    try:
        steps, used = _steps(task)
    except ToolError:
        if whole := Run.objects.filter(task_id=task.pk, obstacle__in=["", Run.Obstacle.UNREVIEWED]).first():
            recording.revise(whole, accepted=task.accepted, obstacle=obstacle)
            return set()
        steps, used, obstacle = [], set(), Run.Obstacle.TOO_LARGE
    recording.record([_as_record(task, steps, obstacle)])
    Run.objects.get(task_id=task.pk).preferences.set(used)
    return used


def _restate_teachers(used: Collection[Memory]) -> None:
    """The edits that taught a preference came before it was in force, so their runs still hold it as a constant."""
    for preference in used:
        teachers = Evidence.objects.filter(memory=preference, supports=True).values("task_id")
        stale = Run.objects.usable().filter(task_id__in=teachers).exclude(preferences=preference)
        tasks = Task.objects.filter(pk__in=stale.values("task_id"), accepted__isnull=False, learn_at=None)
        for task in tasks.exclude(events__kind=Kind.PURGED)[:MAX_RESTATED]:
            _capture(task)


def _obstacle(task: Task) -> str:
    if task.is_redone:
        return Run.Obstacle.SUPERSEDED
    if Event.objects.filter(task__in=task.lineage, kind__in=[Kind.ANSWERED, Kind.INSTRUCTED]).exists():
        return Run.Obstacle.GUIDED
    is_reviewed = task.events.filter(kind=Kind.REVIEWED, actor__isnull=False).exists()
    return Run.Obstacle.UNREVIEWED if task.driver == Task.Driver.SKILL and not is_reviewed else ""


def _steps(task: Task) -> tuple[list[dict[str, Any]], set[Memory]]:
    """Raises ToolError if they cannot all be had."""
    history = task.history().exclude(action__tool__in=OWN_TOOL_NAMES).with_actions().prefetch_related("preferences")
    if history.count() > MAX_STEPS:
        raise ToolError("The run has too many steps.")
    in_force, room = preferences.in_force(task.scope), MAX_SIZE
    steps, used = [], set[Memory]()
    for step in (step for step in standing(history) if step.action.status in MADE):
        args, taken_out = without_preferences(step, in_force, asked_for(task))
        steps.append(_step(step, args, taken_out))
        used.update(taken_out)
        if (room := room - len(as_text(steps[-1]["result"]))) < 0:
            raise ToolError("The run's results are too large.")
    return steps, used


def _step(step: Step, args: dict[str, Any], taken_out: list[Memory]) -> dict[str, Any]:
    action, revision = step.action, step.action.revision
    # The schema of a call that never started may be a broken one.
    has_defaults = action.started_at and gets_defaults(action.tool, is_outside=step.caller_id is not None)
    defaults = defaults_for(revision.args, revision.schema) if revision.schema and has_defaults else {}
    return {
        "tool": action.tool,
        "args": args,
        "result": result_of(step),
        "error": (action.error or action.comment or "It failed.") if action.status == Action.Status.FAILED else "",
        "read_only": revision.facts["read_only"],
        "preferred": sorted({preference.detail["path"][0] for preference in taken_out}),
        "schema": schema_fingerprint(revision.schema) if revision.schema else "",
        "defaults": list(defaults.items()),
    }


def _as_record(task: Task, steps: list[dict[str, Any]], obstacle: str) -> Run:
    return as_record(
        task.goal,
        steps,
        now=task.local_now,
        answer=task.result,
        constraints=task.constraints,
        key=digest("task", task.pk),
        task_id=task.pk,
        requester_id=task.requester_id,
        task_key=digest("task", task.lineage[-1] if task.redoes_id else task.pk),
        task_type=task.type_name,
        accepted=task.accepted,
        obstacle=obstacle,
        model_calls=task.model_calls,
        input_tokens=task.input_tokens,
        output_tokens=task.output_tokens,
    )
