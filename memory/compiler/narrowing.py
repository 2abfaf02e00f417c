"""Following a program through another run, to see which of its explanations fit that one too."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any

from memory.compiler.guesses import Guess, best
from memory.compiler.program import ROWS, Line, Program
from memory.compiler.recording import Options, Outcome, Recording
from memory.compiler.runs import Run, Step
from memory.compiler.scene import start_of
from memory.compiler.shapes import Path, alike, flat, same
from memory.compiler.terms import NoValue, Unrecorded, Values

Holes = dict[Path, list[Guess]]


class Parted(Exception):
    def __init__(self, outcome: Outcome) -> None:
        self.outcome = outcome


class Trace:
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
        except Parted as parted:
            return parted.outcome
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
            raise Parted(self._blame(line.holes, self.values, rivals))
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
            raise Parted(self._blame({ROWS: line.holes[ROWS]}, self.values, []))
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

    def _blame(self, holes: Holes, values: Values, rivals: Sequence[Step]) -> Outcome:
        """A difference only counts where the skill would have gone on, from what this run really found."""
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
    """A guess that rests on a call that the run never made cannot be judged, and stays."""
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
