"""The test that every learned skill must pass: run against recorded runs, it does what they did."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from enum import Enum, auto
from types import MappingProxyType
from typing import Any

from literals.json_values import Path, alike, flat, same
from memory.compiler.evidence import Evidence, by_task
from memory.compiler.runs import Run, Step, completed
from memory.skills.definition import Definition
from memory.skills.run import Call, Done, Finished, Walk
from memory.skills.triggers import joined, sentences

Options = Mapping[Path, Sequence[Any]]  # for each argument, the values that it might have
MAX_CALLS = 400
ACCEPTED_PER_REFUSAL = 4  # one refusal that nothing explains does not outweigh this many tasks
Skills = Mapping[str, Definition]


class Outcome(Enum):
    SAME = auto()  # the skill makes the run's writes
    OTHER = auto()  # it makes other writes, or fewer
    SILENT = auto()  # it stops, or the run does not show what it would have found


class Recording:
    """A recorded run, which stands in for the world while a skill is tried against it."""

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
        """Uses up the run's write that fits this call. Each answers once, in any order."""
        steps = [step for step in self.unmade if step.tool == tool]
        made = next((step for equal in (same, alike) for step in steps if _fits(step, options, equal)), None)
        if made:
            self.unmade.remove(made)
        return made

    def failure(self, tool: str, options: Options) -> Step | None:
        failed = (step for step in self._run.steps if step.tool == tool and step.error)
        return next((step for step in failed if _fits(step, options, alike)), None)


def sources_of(
    skill: Definition, evidence: Sequence[Run], skills: Skills = MappingProxyType({})
) -> frozenset[int] | None:
    """The accepted runs that it reproduces. None if it goes against one, or repeats what was refused."""
    indexed = Evidence(evidence)
    runs = dict.fromkeys(run for one in skill.triggers for run in indexed.with_words_of(joined(sentences(one))))
    found = reproduced(skill, sorted(runs, key=lambda run: run.id), skills)
    return None if found is None else frozenset(run.id for run in found)


def reproduced(skill: Definition, runs: Iterable[Run], skills: Skills = MappingProxyType({})) -> list[Run] | None:
    """The runs that it reproduces, or None. Of a task's several accepted runs, one will do."""
    sources: list[Run] = []
    refusals = 0
    fitting = (run for run in runs if skill.heeds(run.constraints) and skill.match(run.goal) is not None)
    for task in by_task(fitting):
        outcomes = {run: _replay(skill, run, skills) for run in task}
        same = [run for run in task if run.accepted and outcomes[run] is Outcome.SAME]
        if not same and any(run.accepted and outcomes[run] is Outcome.OTHER for run in task):
            return None
        refusals += not same and Outcome.SAME in outcomes.values()
        sources += same
    return None if refusals * ACCEPTED_PER_REFUSAL > len({run.task for run in sources}) else sources


def _fits(step: Step, options: Options, equal: Callable[[Any, Any], bool]) -> bool:
    paths = {path for path in {*flat(step.args), *options} if path[0] not in step.preferred}
    return _shared(step, {path: options.get(path, ()) for path in paths}, equal) == len(paths)


def _shared(step: Step, options: Options, equal: Callable[[Any, Any], bool]) -> int:
    given = flat(step.args).items()
    return sum(any(equal(option, value) for option in options.get(path, ())) for path, value in given)


def _replay(skill: Definition, run: Run, skills: Skills) -> Outcome:
    walk, recording = Walk(skill, skill.match(run.goal) or {}, [], run.now, skills), Recording(run)
    is_exact, defaults = True, {step.tool: step.defaults for step in run.steps}
    while isinstance(move := walk.move, Call) and len(walk.done) < MAX_CALLS:
        args = completed(move.args, defaults.get(move.tool, {}))
        options = {path: [value] for path, value in flat(args).items()}
        step = recording.write(move.tool, options)
        if not step and (found := recording.read(move.tool, options)):
            step, is_exact = found[0], is_exact and found[1]
        if step := step or recording.failure(move.tool, options):
            walk.advance(Done(move.tool, args, step.result, step.error))
        elif error := _tolerated(skill, move):
            walk.advance(Done(move.tool, args, None, error))
        else:
            return Outcome.OTHER if is_exact and _is_write(move.tool, run) else Outcome.SILENT
    if not isinstance(move, Finished) or not (is_exact or (run.accepted and run.writes and not recording.unmade)):
        return Outcome.SILENT
    is_answered = bool(run.writes) or not run.answer or _has_writes(skill, run) or move.result == run.answer.strip()
    return Outcome.SAME if not recording.unmade and is_answered else Outcome.OTHER


def _tolerated(skill: Definition, call: Call) -> str:
    """The error that the step tolerates. If the run never made the call, replay pretends that it failed so."""
    return next((step.tolerate for step in skill.steps if step.id == call.step_id), "")


def _is_write(tool: str, run: Run) -> bool:
    """Whether the run wrote with this tool. If not, the skill may only have wanted to look."""
    return any(step.tool == tool for step in run.writes)


def _has_writes(skill: Definition, run: Run) -> bool:
    return bool(skill.calls or skill.tool_names - {step.tool for step in run.steps if step.read_only})
