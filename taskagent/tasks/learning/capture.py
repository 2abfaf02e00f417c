"""Stores a task that has a verdict as a run, for the compiler: within limits, and without secrets or preferences."""

import json
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from approvals.arguments import defaults_for, resolve
from approvals.masking import MASK, blanked, concealed, secrets_in
from approvals.models import Action
from approvals.values import storable
from memory.changes import Change, is_stated
from memory.digests import digest, schema_fingerprint
from memory.entries import preferences
from memory.library import corpus
from memory.models import Evidence, Memory, Run
from taskagent.tasks.engine.gate.propose import OWN_TOOL_NAMES, gets_defaults
from taskagent.tasks.engine.journal import Kind
from taskagent.tasks.engine.skills.fit import remember_schema
from taskagent.tasks.engine.task_jobs import LEARN
from taskagent.tasks.learning.corrections import asked_for
from taskagent.tasks.models import Event, Step, Task
from taskagent.tasks.working_memory.variables import as_text, result_of
from taskagent.tools.config import Config
from taskagent.tools.errors import ToolError

MAX_RECAPTURED = 10
MADE = (Action.Status.SUCCEEDED, Action.Status.FAILED)
MAX_STEPS = 500
MAX_SIZE = 2_000_000  # characters, as JSON


@dataclass(frozen=True)
class Capture:
    """A task's run, as yet unsaved."""

    task: Task
    run: Run
    preferences: set[Memory]  # that it rests on
    lacks_steps: bool  # they can no longer all be had, so an earlier capture is better

    def store(self) -> None:
        stored = Run.objects.filter(task_id=self.task.pk).defer("content")
        if self.lacks_steps and (whole := stored.filter(obstacle__in=["", Run.Obstacle.UNREVIEWED]).first()):
            corpus.revise(whole, accepted=self.task.accepted, obstacle=_obstacle(self.task))
        else:
            corpus.record([self.run])
            stored.get().preferences.set(Memory.objects.filter(pk__in=[one.pk for one in self.preferences]))


def from_review(task: Task, event: Event) -> Callable[[Task, Event], list[Memory]] | None:
    """Makes the run, unless a skill could not repeat it, and returns the learner that stores it.

    A skill sees neither attachments nor an earlier task, and a lone outside call has no goal. Nor is teamwork a run:
    a member's goal stands for a whole contract, and its parent makes no calls.
    """
    if task.is_teamwork or task.accepted is None or not task.has_goal or task.attachments or task.follows_id:
        return None
    own = _capture(task)
    captures = [own, *map(_capture, _stale_sources(own.preferences))]

    def store(_task: Task, _event: Event) -> list[Memory]:
        for capture in captures:
            if Task.objects.filter(pk=capture.task.pk, last_seq=capture.task.last_seq).exists():
                capture.store()
        return []

    return store


def from_reopening(task: Task, event: Event) -> list[Memory]:
    """Withdraws a task's run when the task is corrected or goes on again."""
    if task.accepted is None or event.kind == Kind.CORRECTED:
        for run in Run.objects.filter(task_id=task.pk).defer("content").exclude(obstacle=Run.Obstacle.SUPERSEDED):
            corpus.revise(run, obstacle=Run.Obstacle.SUPERSEDED)
    return []


def as_record(
    goal: str, steps: Sequence[dict[str, Any]], *, now: datetime, answer: str, constraints: Sequence[str], **fields: Any
) -> Run:
    """An unsaved run, ours or imported. A step has the fields of the compiler's `Step`, and may have `schema`."""
    asked = [goal, *constraints, *(step["args"] for step in steps)]
    echoes = secrets_in(asked)
    parts = {"constraints": constraints, "steps": steps, "answer": answer}
    whole = storable([goal, parts], depth=-4)  # the wrapping is not nesting
    goal, content = blanked(concealed(whole, Config.current().credentials)[0], echoes)
    content["now"] = now.isoformat()
    run = Run(goal=goal, content=_as_text(content), **fields)
    if len(steps) > MAX_STEPS or len(run.content) > MAX_SIZE:
        run.content, run.obstacle = _as_text(content | {"steps": [], "answer": ""}), Run.Obstacle.TOO_LARGE
    elif MASK in _as_text([run.goal, content["constraints"], [step["args"] for step in content["steps"]]]):
        run.obstacle = Run.Obstacle.SECRET
    run.size = len(run.content)
    return run


def _capture(task: Task) -> Capture:
    try:
        steps, used = _steps(task)
    except ToolError:
        return Capture(task, _as_record(task, [], Run.Obstacle.TOO_LARGE), set(), lacks_steps=True)
    return Capture(task, _as_record(task, steps, _obstacle(task)), used, lacks_steps=False)


def _stale_sources(used: Collection[Memory]) -> set[Task]:
    """The tasks that taught these preferences, whose runs still hold them as constants."""
    found = set[Task]()
    for preference in used:
        sources = Evidence.objects.filter(memory=preference, supports=True).values("task_id")
        stale = Run.objects.usable().filter(task_id__in=sources).exclude(preferences=preference)
        tasks = Task.objects.filter(pk__in=stale.values("task_id"), accepted__isnull=False)
        tasks = tasks.exclude(pk__in=LEARN.pending().values("task"))
        found.update(tasks.exclude(events__kind=Kind.PURGED)[:MAX_RECAPTURED])
    return found


def _obstacle(task: Task) -> str:
    if task.is_redone or (task.accepted and task.undone_steps().exists()):
        return Run.Obstacle.SUPERSEDED
    if Event.objects.filter(task__in=task.lineage, kind__in=[Kind.ANSWERED, Kind.INSTRUCTED]).exists():
        return Run.Obstacle.GUIDED
    reviews = task.events.filter(kind=Kind.REVIEWED, actor__isnull=False)
    is_reviewed = any(not (task.accepted and review.data.get("by_undo")) for review in reviews)
    return Run.Obstacle.UNREVIEWED if task.driver == Task.Driver.SKILL and not is_reviewed else ""


def _steps(task: Task) -> tuple[list[dict[str, Any]], set[Memory]]:
    """The steps to store, and the preferences taken out of them. Raises ToolError if they cannot all be had."""
    history = task.history().exclude(action__tool__in=OWN_TOOL_NAMES).with_actions().prefetch_related("preferences")
    if history.count() > MAX_STEPS:
        raise ToolError("The run has too many steps.")
    in_force, room = preferences.in_force(task.scope), MAX_SIZE
    steps, used = [], set[Memory]()
    for step in (step for step in history.last_attempts() if step.action.status in MADE):
        args, taken_out = _without_preferences(step, in_force, asked_for(task))
        steps.append(_step(step, args, taken_out))
        used.update(taken_out)
        if step.action.revision.schema and not task.is_outside:
            remember_schema(step.action.tool, step.action.revision.schema)
        if (room := room - len(as_text(steps[-1]["result"])) - len(_as_text(args))) < 0:
            raise ToolError("The run is too large.")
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


def _without_preferences(step: Step, in_force: Sequence[Memory], asked: str) -> tuple[dict[str, Any], list[Memory]]:
    """Takes out of a call what preferences put there, so that a skill refers to them and never copies them.

    Returns the arguments that are left, and those preferences.
    """
    args, used = step.action.revision.args, []
    has_defaults = gets_defaults(step.action.tool, is_outside=step.caller_id is not None)
    schema = (has_defaults and step.action.revision.schema) or {}
    filled_in = list(step.preferences.all())
    for preference in dict.fromkeys([*filled_in, *in_force]):
        change = preference.change
        if change is None or preference.tool != step.action.tool or not change.is_in(args):
            continue
        # A model reads preferences in its prompt, so only the value shows that it followed one.
        was_followed = change.verb in ("set", "add") and not is_stated(change.value, asked)
        if was_followed or preference in filled_in:
            args = _undone(change, args, schema)
            used.append(preference)
    return args, used


def _undone(change: Change, args: dict[str, Any], schema: dict[str, Any]) -> dict[str, Any]:
    if change.verb in ("add", "remove"):
        args = replace(change, verb="remove" if change.verb == "add" else "add").apply(args)
        if change.found_in(args):
            return args
    args = Change("unset", change.path, None).apply(args)
    default = _default(schema, change.path)
    return args if default is None else Change("set", change.path, default).apply(args)


def _default(root: dict[str, Any], path: Sequence[str]) -> Any:
    """The schema's default for an argument, which a call that leaves it out is given before it runs."""
    schema = resolve(root, root)
    for name in path:
        schema = resolve((schema.get("properties") or {}).get(name), root)
    return schema.get("default")


def _as_text(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))
