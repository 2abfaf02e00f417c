"""The gate fills in a built-in tool's defaults, and a run from elsewhere leaves them out. Both mean the same call.

For an MCP server's tool they do not, so a skill must send only what its runs were given.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from memory.compiler.runs import Defaults, Run, Step


def with_defaults(runs: Sequence[Run]) -> list[Run]:
    """Oldest first. A step that does not know its tool's defaults takes them from those that do."""
    known: defaultdict[str, dict[tuple[str | None, ...], Any]] = defaultdict(dict)
    for step in (step for run in runs for step in run.steps if step.defaults):
        known[step.tool].update(step.defaults)
    return [_completed_run(run, known) for run in runs]


def completed(args: Mapping[str, Any], defaults: Defaults) -> Mapping[str, Any]:
    for path, default in defaults.items():
        args = _filled(args, path, default)
    return args


def as_given(step: Step, is_asked_for: Callable[[Any], bool]) -> Step:
    """A step that was recorded with its server's defaults filled in, without those that its goal did not ask for."""
    args = step.args
    for path, default in sorted(step.defaults.items(), key=lambda item: -len(item[0])):
        if not is_asked_for(default):
            args = _without(args, path, default)
    return replace(step, args=args, defaults={})


def _without(value: Any, path: Sequence[str | None], default: Any) -> Any:
    match path, value:
        case [None, *rest], list():
            return [_without(item, rest, default) for item in value]
        case [str(name)], dict():
            return {other: item for other, item in value.items() if (other, item) != (name, default)}
        case [str(name), *rest], dict() if name in value:
            return value | {name: _without(value[name], rest, default)}
    return value


def _completed_run(run: Run, known: Mapping[str, Defaults]) -> Run:
    steps = tuple(_completed_step(step, known.get(step.tool, {})) for step in run.steps)
    return run if steps == run.steps else replace(run, steps=steps)


def _completed_step(step: Step, defaults: Defaults) -> Step:
    if step.defaults or not defaults:
        return step
    return replace(step, args=completed(step.args, defaults), defaults=defaults)


def _filled(value: Any, path: Sequence[str | None], default: Any) -> Any:
    match path, value:
        case [None, *rest], list():
            return [_filled(item, rest, default) for item in value]
        case [str(name)], dict() if name not in value:
            return value | {name: default}
        case [str(name), *rest], dict() if name in value:
            return value | {name: _filled(value[name], rest, default)}
    return value
