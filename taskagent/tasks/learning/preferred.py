"""Takes out of a call what a preference put there, so that a skill refers to the preference and never copies it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from approvals.arguments import resolve
from memory.changes import Change
from memory.models import Memory
from memory.one_offs import is_stated
from taskagent.tasks.models import Step
from taskagent.tasks.propose import gets_defaults


def without_preferences(step: Step, in_force: Sequence[Memory], asked: str) -> tuple[dict[str, Any], list[Memory]]:
    """The arguments that are left, and the preferences that were taken out."""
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
    """A call that leaves the argument out is given this before it runs."""
    schema = resolve(root, root)
    for name in path:
        schema = resolve((schema.get("properties") or {}).get(name), root)
    return schema.get("default")
