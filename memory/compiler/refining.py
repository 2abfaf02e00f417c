"""Tests a program against all the runs of its wording.

Explanations that a run rules out are dropped. What separates the runs that made a write from those that skipped it
becomes a condition, and what separates the accepted runs from a refused one becomes a guard.
"""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from literals.json_values import Path, alike, flat, is_identifier, is_plain, same
from memory.compiler.evidence import by_task
from memory.compiler.lexicon import Lexicon
from memory.compiler.program import ROWS, TODAY, Line, Program, start_of
from memory.compiler.replay import Options, Outcome, Recording
from memory.compiler.runs import Run, Step
from memory.compiler.terms import (
    MAX_RIVALS,
    Guess,
    NoValue,
    Rank,
    Term,
    Unrecorded,
    Values,
    best,
    call,
    contenders,
    name,
)
from memory.compiler.triggers import is_conditional
from memory.skills.functions import is_moment, is_number

Holes = dict[Path, list[Guess]]
ASKS_FOR_WORDS = (
    r"(?i)\b(?:tell me|let me know|show me|what|which|how m\w+|why|summar\w+|explain|suggest)\b|多少|告诉我"
)
WORKING_DAYS = r"(?i)\b(?:work(?:ing)?|business) ?days?\b|工作日"  # which days those are is not known
Examples = Mapping[Run, Mapping[str, Any]]  # with the parameters that each one's goal gives
MAX_DEPTH = 3
MAX_GUARDS = 3
OPPOSITES = {"<": ">=", ">": "<="}


class Diverged(Exception):
    def __init__(self, outcome: Outcome) -> None:
        self.outcome = outcome


class Trace:
    """Follows a program through one run, to see which of its explanations fit that run too."""

    def __init__(self, program: Program, run: Run, parameters: Mapping[str, Any]) -> None:
        self.run, self.parameters, self.values = run, parameters, start_of(run, parameters)
        self.fitting: dict[str, Holes] = {}
        self.skipped: set[str] = set()  # writes of which the run has none
        self.unsure: set[str] = set()  # reads that it made in another way, or not at all
        self._program, self._recording, self._failed = program, Recording(run), set[str]()
        self.outcome = self._follow()

    @property
    def is_exact(self) -> bool:
        return not self.unsure & self._program.needed()

    def narrow(self) -> None:
        for line in self._program.lines:
            line.holes |= self.fitting.get(line.id, {})
        if self.run.answer:
            self._program.answer = _fitting(self._program.answer, self.values, self.run.answer.strip())

    def _follow(self) -> Outcome:
        try:
            for line in self._program.lines:
                if line.is_read:
                    (self._read_each if ROWS in line.holes else self._read)(line)
                elif not line.repairs or line.repairs in self._failed:
                    (self._write_each if ROWS in line.holes else self._write)(line)
        except Diverged as diverged:
            return diverged.outcome
        if not self._recording.unmade:
            return Outcome.SAME
        is_new_tool = {step.tool for step in self._recording.unmade} - {line.tool for line in self._program.writes}
        return Outcome.OTHER if self.is_exact or is_new_tool else Outcome.SILENT

    def _read(self, line: Line) -> None:
        found = self._recording.read(line.tool, _options(line.holes, self.values))
        if not found or not found[1] or line.names & self.unsure:
            self.unsure.add(line.id)
        if found:
            self.fitting[line.id] = _narrowed(line.holes, self.values, found[0]) if found[1] else {}
            self.values.named[line.id] = {"args": found[0].args, "result": found[0].result}

    def _read_each(self, line: Line) -> None:
        def made(options: Options) -> Step | None:
            found = self._recording.read(line.tool, options)
            return found[0] if found and found[1] else None

        is_followed = any(self._goes_through(line, lists, made) for lists in self._lists(line))
        if not is_followed or line.names & self.unsure:
            self.unsure.add(line.id)

    def _write(self, line: Line) -> None:
        options = _options(line.holes, self.values)
        if made := self._recording.write(line.tool, options):
            self.fitting[line.id] = _narrowed(line.holes, self.values, made)
            self.values.named[line.id] = {"result": made.result}
        elif line.tolerate:  # The run may have known better than to try.
            self._failed.add(line.id)
            if failed := self._recording.failure(line.tool, options):
                self.fitting[line.id] = _narrowed(line.holes, self.values, failed)
        elif rivals := [step for step in self._recording.unmade if step.tool == line.tool]:
            raise Diverged(self._outcome_of_difference(line.holes, self.values, rivals))
        else:
            self.skipped.add(line.id)

    def _write_each(self, line: Line) -> None:
        before = list(self._recording.unmade)
        is_last = line is [one for one in self._program.writes if one.tool == line.tool][-1]
        for lists in self._lists(line):
            is_followed = self._goes_through(line, lists, lambda options: self._recording.write(line.tool, options))
            if is_followed and not (is_last and any(step.tool == line.tool for step in self._recording.unmade)):
                return
            self._recording.unmade, self.fitting[line.id] = list(before), {}
        if any(step.tool == line.tool for step in before):
            raise Diverged(self._outcome_of_difference({ROWS: line.holes[ROWS]}, self.values, []))
        self.skipped.add(line.id)

    def _lists(self, line: Line) -> list[list[Guess]]:
        """The explanations of a loop's list, grouped by the rows that they give, the most rows first."""
        lists: dict[tuple[int, ...], list[Guess]] = {}
        for guess in line.holes[ROWS]:
            with suppress(NoValue):
                if isinstance(rows := self.values.of(guess.term), list):
                    lists.setdefault(tuple(map(id, rows)), []).append(guess)
        return [lists[rows] for rows in sorted(lists, key=len, reverse=True)]

    def _goes_through(self, line: Line, lists: list[Guess], made: Callable[[Options], Step | None]) -> bool:
        holes, results = {path: hole for path, hole in line.holes.items() if path != ROWS}, []
        for values in self.values.for_each(self.values.of(lists[0].term)):
            if not (step := made(_options(holes, values))):
                return False
            holes = _narrowed(holes, values, step)
            results.append(step.result)
        # A search that was made in another way and found nothing says nothing about the filter.
        self.fitting[line.id] = holes | {ROWS: lists} if results or not line.names & self.unsure else {}
        self.values.named[line.id] = {"result": results}
        return True

    def _outcome_of_difference(self, holes: Holes, values: Values, rivals: Sequence[Step]) -> Outcome:
        """Judges a write that differs from the run's.

        It counts against the program only if the program would have made it from the results that this run got.
        """
        terms = {path: [guess.term for guess in best(hole)] for path, hole in holes.items()}
        try:
            options = {path: [values.of(term) for term in terms[path]] for path in terms}
        except NoValue:
            return Outcome.SILENT
        sure = [path for path in terms if not any(term.names & self.unsure for term in terms[path])]
        if len(sure) == len(terms):
            return Outcome.OTHER
        agrees = (
            all(any(alike(one, flat(step.args).get(path)) for one in options[path]) for path in sure) for step in rivals
        )
        return Outcome.SILENT if any(agrees) or not rivals else Outcome.OTHER


@dataclass(frozen=True)
class Refined:
    program: Program
    traces: list[Trace]  # one for each task that it reproduces

    @property
    def support(self) -> int:
        return len({trace.run.task for trace in self.traces})


def refine(program: Program, examples: Examples, lexicon: Lexicon) -> Refined | None:
    """Narrows the program to what the examples show. None if no explanation is left, or they rest on too little."""
    traces, tasks = [], by_task(examples)
    for task in tasks:
        tried = [Trace(program, run, examples[run]) for run in task if run.accepted]
        if fitting := [trace for trace in tried if _fits(trace, program)]:
            traces.append(min(fitting, key=lambda trace: (len(trace.skipped), len(trace.unsure))))
            traces[-1].narrow()
        elif any(trace.outcome is Outcome.OTHER for trace in tried):
            return None
    refined = Refined(program, traces)
    if not (traces and _set_conditions(refined, lexicon) and _has_enough_evidence(refined)):
        return None
    for task in (task for task in tasks if not any(trace.run in task for trace in traces)):
        _set_guards(refined, [Trace(program, run, examples[run]) for run in task if not run.accepted], lexicon)
    return refined


def _options(holes: Holes, values: Values) -> dict[Path, list[Any]]:
    options: dict[Path, list[Any]] = {path: [] for path in holes}
    for path, hole in holes.items():
        for guess in hole:
            with suppress(NoValue):
                options[path].append(values.of(guess.term))
    return options


def _narrowed(holes: Holes, values: Values, step: Step) -> Holes:
    given = flat(step.args)
    return {
        path: hole if path[0] in step.preferred else _fitting(hole, values, given[path]) for path, hole in holes.items()
    }


def _fitting(guesses: list[Guess], values: Values, actual: Any) -> list[Guess]:
    """The guesses that give the actual value. One that needs a call that the run never made is kept unjudged."""
    unjudged, given = [], {}
    for guess in guesses:
        try:
            given[guess] = values.of(guess.term)
        except Unrecorded:
            unjudged.append(guess)
        except NoValue:
            continue
    right = [guess for guess in given if alike(given[guess], actual)]
    exact = [guess for guess in right if same(given[guess], actual)]
    kept = {*unjudged, *(exact if exact and exact[0].rank == right[0].rank else right)}
    return [guess for guess in guesses if guess in kept]


def _fits(trace: Trace, program: Program) -> bool:
    """Whether the run supports the program.

    A run that made other reads and wrote nothing does not, since it may agree with the program only by chance.
    """
    has_looked = any(line.id in trace.values.named for line in program.lines if line.is_read)
    is_telling = trace.is_exact or (is_conditional(program.request) and has_looked)
    return trace.outcome is Outcome.SAME and (is_telling or (bool(trace.run.writes) and not trace.skipped))


def _set_conditions(refined: Refined, lexicon: Lexicon) -> bool:
    """Gives each skipped write a condition, or returns False. A goal with "if" must have gone both ways."""
    program = refined.program
    for line in program.writes:
        made = [trace.values for trace in refined.traces if line.id not in trace.skipped]
        if skipped := [trace.values for trace in refined.traces if line.id in trace.skipped]:
            line.when = _separating_condition(program, line, made, skipped, lexicon) if made else []
            if not line.when or len(line.when) > MAX_RIVALS:
                return False
    return not is_conditional(program.request) or any(line.when for line in program.writes)


def _has_enough_evidence(refined: Refined) -> bool:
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
    """Guards the first write against each refused run in which the program would have done the same."""
    for line in refined.program.writes[:1]:
        accepted = [trace.values for trace in refined.traces]
        for trace in refused:
            if trace.outcome is Outcome.SAME and trace.is_exact and not trace.skipped:
                found = _separating_guards(refined.program, line, accepted, trace.values, lexicon)
                line.guards += [guard for guard in found if guard not in line.guards]


def _separating_condition(
    program: Program, line: Line, made: Sequence[Values], skipped: Sequence[Values], lexicon: Lexicon
) -> list[Term]:
    """Tests that tell when the write is made. They must agree, so a new kind of case goes to the model."""
    for features in _features(program, line, made[0], lexicon):
        tests = [test for feature in features for test in _separating(feature, made, skipped)]
        if tests:
            return tests
    return []


def _separating_guards(
    program: Program, line: Line, accepted: Sequence[Values], refused: Values, lexicon: Lexicon
) -> list[Term]:
    """What held in every accepted run and not in the refused one."""
    for features in _features(program, line, accepted[0], lexicon):
        tests = [test for feature in features for test in _separating(feature, accepted, [refused])[:1]]
        if tests:
            return tests[:MAX_GUARDS]
    _, _, states, *_ = _features(program, line, accepted[0], lexicon)
    return [test for state in states for test in _unseen_state(state, accepted, refused)][:MAX_GUARDS]


def _unseen_state(state: Term, accepted: Sequence[Values], refused: Values) -> list[Term]:
    """Guards against a value that the refused run had and no accepted run did.

    A field that differs in every accepted run gets no guard, since it is a name or an id rather than a state.
    """
    these = _seen(state, accepted)
    is_state = any(these.count(value) > 1 for value in these)
    return [call("!=", state, value) for value in _seen(state, [refused]) if is_state and value not in these]


def _features(program: Program, line: Line, values: Values, lexicon: Lexicon) -> list[list[Term]]:
    """What to test, likeliest first: a limit in the goal, whether anything was found, a state, an amount, a day."""
    earlier = [one for one in program.lines[: program.lines.index(line)] if one.id in values.named]
    mentions = (one for one in program.mentions if one.parameter.type == "number" and one.name in values.named)
    numbers = [one.term for one in mentions if not program.request[one.end :].lstrip().startswith(("%", "percent"))]
    limits, counts, states, amounts = list[Term](), list[Term](), list[Term](), list(numbers)
    days = list[Term]()
    for one in (one for one in earlier if ROWS not in one.holes):
        result = name(one.id)["result"]
        if isinstance(values.of(result), list) or values.of(result) in lexicon.nothing_found(one.tool):
            counts.append(call(">", call("size", call("listed", result, *lexicon.nothing_found(one.tool))), 0))
        for field, term in _fields(result, values):
            value = values.of(term)
            if isinstance(value, list) and term != result:
                counts.append(call(">", call("size", term), 0))
            elif isinstance(value, bool) or (is_plain(value) and not is_identifier(field)):
                states.append(term)
            elif is_number(value) and not is_identifier(field):
                amounts.append(call("times", term))
                limits += [call(sign, call("times", term), limit) for sign in "<>" for limit in numbers]
            elif is_moment(value):
                days.append(call("<", term, TODAY))
            elif _is_series(value):
                beyond = (call(side, call("values", term), limit) for side in ("below", "above") for limit in numbers)
                limits += [call(">", call("size", one), 0) for one in beyond]
    return [limits, counts, states, amounts, days]


def _fields(term: Term, values: Values, field: str = "", depth: int = 0) -> Iterator[tuple[str, Term]]:
    value = values.of(term)
    yield field, term
    if isinstance(value, dict) and depth < MAX_DEPTH and not _is_series(value):
        for key in value:
            yield from _fields(term[key], values, key, depth + 1)
    elif isinstance(value, list) and len(value) == 1 and depth < MAX_DEPTH:
        yield from _fields(call("only", term), values, field, depth + 1)


def _is_series(value: Any) -> bool:
    """Whether it is an object of numbers by day, or by id."""
    is_numbers = isinstance(value, dict) and bool(value) and all(map(is_number, value.values()))
    return is_numbers and all(any(map(str.isdigit, key)) for key in value)


def _separating(feature: Term, yes: Sequence[Values], no: Sequence[Values]) -> list[Term]:
    """The strictest and the most lenient test of the feature that hold for all of `yes` and none of `no`."""
    these, those = _seen(feature, yes), _seen(feature, no)
    if not these or len(those) < len(no) or any(value in those for value in these):
        return []
    if all(isinstance(value, bool) for value in (*these, *those)):
        if feature.kind == "call" and feature.label in OPPOSITES:
            return [feature if these[0] else call(OPPOSITES[feature.label], *feature.parts)]
        return [call("==", feature, these[0])]
    if all(type(value) in (int, float) for value in (*these, *those)):
        if max(these) < min(those):
            return [call("<=", feature, max(these)), call("<", feature, min(those))]
        return [call(">=", feature, min(these)), call(">", feature, max(those))] if min(these) > max(those) else []
    if any(value != these[0] for value in these):
        return []
    return [call("==", feature, these[0]), call("!=", feature, those[0])]


def _seen(feature: Term, runs: Sequence[Values]) -> list[Any]:
    seen = []
    for values in runs:
        with suppress(NoValue):
            seen.append(values.of(feature))
    return seen
