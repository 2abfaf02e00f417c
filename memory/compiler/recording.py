"""A recorded run, standing in for the world while a skill is tried against it."""

from collections.abc import Callable, Mapping, Sequence
from enum import Enum, auto
from typing import Any

from memory.compiler.runs import Run, Step
from memory.compiler.shapes import Path, alike, flat, same

Options = Mapping[Path, Sequence[Any]]  # for each argument, the values that it might have


class Outcome(Enum):
    SAME = auto()  # the skill makes the run's writes
    OTHER = auto()  # it makes other writes, or fewer
    SILENT = auto()  # it stops, or the run does not show what it would have found


class Recording:
    def __init__(self, run: Run) -> None:
        self._run = run
        self.unmade = list(run.writes)

    def read(self, tool: str, options: Options) -> tuple[Step, bool] | None:
        """The call most like this one, and whether it is this very call. Runs search in slightly different ways."""
        steps = [step for step in self._run.steps if step.tool == tool and step.read_only and not step.error]
        if exact := next((step for step in steps if _fits(step, options, alike)), None):
            return exact, True
        nearest = max(steps, key=lambda step: _shared(step, options, alike), default=None)
        return (nearest, False) if nearest and (_shared(nearest, options, alike) or not options) else None

    def write(self, tool: str, options: Options) -> Step | None:
        """Each of the run's writes answers once, in any order."""
        steps = [step for step in self.unmade if step.tool == tool]
        made = next((step for equal in (same, alike) for step in steps if _fits(step, options, equal)), None)
        if made:
            self.unmade.remove(made)
        return made

    def failure(self, tool: str, options: Options) -> Step | None:
        failed = (step for step in self._run.steps if step.tool == tool and step.error)
        return next((step for step in failed if _fits(step, options, alike)), None)


def _fits(step: Step, options: Options, equal: Callable[[Any, Any], bool]) -> bool:
    paths = {path for path in {*flat(step.args), *options} if path[0] not in step.preferred}
    return _shared(step, {path: options.get(path, ()) for path in paths}, equal) == len(paths)


def _shared(step: Step, options: Options, equal: Callable[[Any, Any], bool]) -> int:
    given = flat(step.args).items()
    return sum(any(equal(option, value) for option in options.get(path, ())) for path, value in given)
