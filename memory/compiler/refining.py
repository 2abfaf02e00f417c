"""Holding a program against all the runs of its wording, until only what they bear out is left."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from memory.compiler import contrast
from memory.compiler.evidence import by_task
from memory.compiler.guesses import MAX_RIVALS, Rank, contenders
from memory.compiler.lexicon import Lexicon
from memory.compiler.narrowing import Trace
from memory.compiler.program import Program
from memory.compiler.recording import Outcome
from memory.compiler.runs import Run
from memory.compiler.wording import is_conditional

ASKS_FOR_WORDS = (
    r"(?i)\b(?:tell me|let me know|show me|what|which|how m\w+|why|summar\w+|explain|suggest)\b|多少|告诉我"
)
WORKING_DAYS = r"(?i)\b(?:work(?:ing)?|business) ?days?\b|工作日"  # which days those are is not known
Examples = Mapping[Run, Mapping[str, Any]]  # with the parameters that each one's goal gives


@dataclass(frozen=True)
class Refined:
    program: Program
    traces: list[Trace]  # one for each task that it reproduces

    @property
    def support(self) -> int:
        return len({trace.run.task for trace in self.traces})


def refine(program: Program, examples: Examples, lexicon: Lexicon) -> Refined | None:
    """None if no explanation is left, or if those left rest on too little."""
    traces, tasks = [], by_task(examples)
    for task in tasks:
        tried = [Trace(program, run, examples[run]) for run in task if run.accepted]
        if fitting := [trace for trace in tried if _fits(trace, program)]:
            traces.append(min(fitting, key=lambda trace: (len(trace.skipped), len(trace.unsure))))
            traces[-1].narrow()
        elif any(trace.outcome is Outcome.OTHER for trace in tried):
            return None
    refined = Refined(program, traces)
    if not (traces and _set_conditions(refined, lexicon) and _is_borne_out(refined)):
        return None
    for task in (task for task in tasks if not any(trace.run in task for trace in traces)):
        _set_guards(refined, [Trace(program, run, examples[run]) for run in task if not run.accepted], lexicon)
    return refined


def _fits(trace: Trace, program: Program) -> bool:
    """A run that looked in another way and then did nothing may only have been lucky."""
    has_looked = any(line.id in trace.values.named for line in program.lines if line.is_read)
    is_telling = trace.is_exact or (is_conditional(program.request) and has_looked)
    return trace.outcome is Outcome.SAME and (is_telling or (bool(trace.run.writes) and not trace.skipped))


def _set_conditions(refined: Refined, lexicon: Lexicon) -> bool:
    """A goal that says "if" must have been seen to go both ways."""
    program = refined.program
    for line in program.writes:
        made = [trace.values for trace in refined.traces if line.id not in trace.skipped]
        if skipped := [trace.values for trace in refined.traces if line.id in trace.skipped]:
            line.when = contrast.condition(program, line, made, skipped, lexicon) if made else []
            if not line.when or len(line.when) > MAX_RIVALS:
                return False
    return not is_conditional(program.request) or any(line.when for line in program.writes)


def _is_borne_out(refined: Refined) -> bool:
    program = refined.program
    answered = {trace.run.task for trace in refined.traces if trace.run.answer}
    if len(answered) < 2 or (program.answer and len(contenders(program.answer)) > MAX_RIVALS):
        program.answer = []
    reads = {line.id for line in program.lines} & program.needed()
    if not program.writes and not reads:
        return False
    if answered and not program.answer and re.search(ASKS_FOR_WORDS, program.request):
        return False
    holes = [hole for line in program.lines if line.id in reads for hole in line.holes.values()]
    if re.search(WORKING_DAYS, program.request) and any(hole[0].term.calls("add_days") for hole in holes if hole):
        return False
    shown = len({trace.run.task for trace in refined.traces if trace.run.writes or not program.writes})
    return all(
        hole and (hole[0].rank < Rank.DOUBTFUL or shown > 1) and len(contenders(hole)) <= MAX_RIVALS for hole in holes
    )


def _set_guards(refined: Refined, refused: Sequence[Trace], lexicon: Lexicon) -> None:
    """Only where the program would have done just what was refused."""
    for line in refined.program.writes[:1]:
        accepted = [trace.values for trace in refined.traces]
        for trace in refused:
            if trace.outcome is Outcome.SAME and trace.is_exact and not trace.skipped:
                found = contrast.guards(refined.program, line, accepted, trace.values, lexicon)
                line.guards += [guard for guard in found if guard not in line.guards]
