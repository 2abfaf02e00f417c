"""The test that every skill must pass, whoever wrote it: run against recorded runs, it does what they did."""

from collections.abc import Iterable, Mapping, Sequence
from types import MappingProxyType

from memory.compiler.defaults import completed
from memory.compiler.evidence import Evidence, by_task
from memory.compiler.recording import Outcome, Recording
from memory.compiler.runs import Run
from memory.compiler.shapes import flat
from memory.skills.definition import Definition
from memory.skills.run import Call, Done, Finished, next_move
from memory.skills.sentences import joined, sentences

MAX_CALLS = 400
ACCEPTED_PER_REFUSAL = 4  # one refusal that nothing explains does not outweigh this many tasks
Skills = Mapping[str, Definition]


def sources_of(
    skill: Definition, evidence: Sequence[Run], skills: Skills = MappingProxyType({})
) -> frozenset[int] | None:
    """The accepted runs that it reproduces. None if it goes against one, or repeats what was refused."""
    indexed = Evidence(evidence)
    runs = dict.fromkeys(run for one in skill.triggers for run in indexed.with_words_of(joined(sentences(one))))
    found = reproduced(skill, sorted(runs, key=lambda run: run.id), skills)
    return None if found is None else frozenset(run.id for run in found)


def reproduced(skill: Definition, runs: Iterable[Run], skills: Skills = MappingProxyType({})) -> list[Run] | None:
    """A task may have been done rightly in several ways, and one of them will do."""
    sources: list[Run] = []
    refusals = 0
    fitting = (run for run in runs if skill.heeds(run.constraints) and skill.match(run.goal) is not None)
    for task in by_task(fitting):
        outcomes = {run: replay(skill, run, skills) for run in task}
        same = [run for run in task if run.accepted and outcomes[run] is Outcome.SAME]
        if not same and any(run.accepted and outcomes[run] is Outcome.OTHER for run in task):
            return None
        refusals += not same and Outcome.SAME in outcomes.values()
        sources += same
    return None if refusals * ACCEPTED_PER_REFUSAL > len({run.task for run in sources}) else sources


def replay(skill: Definition, run: Run, skills: Skills) -> Outcome:
    parameters, recording, done = skill.match(run.goal) or {}, Recording(run), list[Done]()
    is_exact, defaults = True, {step.tool: step.defaults for step in run.steps}
    while isinstance(move := next_move(skill, parameters, done, run.now, skills), Call) and len(done) < MAX_CALLS:
        args = completed(move.args, defaults.get(move.tool, {}))
        options = {path: [value] for path, value in flat(args).items()}
        step = recording.write(move.tool, options)
        if not step and (found := recording.read(move.tool, options)):
            step, is_exact = found[0], is_exact and found[1]
        if step := step or recording.failure(move.tool, options):
            done.append(Done(move.tool, args, step.result, step.error))
        elif error := _tolerated(skill, move):
            done.append(Done(move.tool, args, None, error))
        else:
            return Outcome.OTHER if is_exact and _is_write(move.tool, run) else Outcome.SILENT
    if not isinstance(move, Finished) or not (is_exact or (run.accepted and run.writes and not recording.unmade)):
        return Outcome.SILENT
    is_answered = bool(run.writes) or not run.answer or _has_writes(skill, run) or move.result == run.answer.strip()
    return Outcome.SAME if not recording.unmade and is_answered else Outcome.OTHER


def _tolerated(skill: Definition, call: Call) -> str:
    """A run that knew better than to try stands for one that tried and failed."""
    return next((step.tolerate for step in skill.steps if step.id == call.step_id), "")


def _is_write(tool: str, run: Run) -> bool:
    """The run made another call of this tool in its place. Without one, the skill may only have wanted to look."""
    return any(step.tool == tool for step in run.writes)


def _has_writes(skill: Definition, run: Run) -> bool:
    return bool(skill.calls or skill.tool_names - {step.tool for step in run.steps if step.read_only})
