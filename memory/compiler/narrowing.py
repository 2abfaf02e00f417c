"""Following a program through another run, to see which of its explanations fit that one too."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from copy import copy
from typing import Any

from memory.compiler.guesses import Guess, best
from memory.compiler.program import ROWS, Line, Program
from memory.compiler.recording import Outcome, Recording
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
                    self._read(line)
                elif not line.repairs or line.repairs in self._failed:
                    (self._loop if ROWS in line.holes else self._write)(line)
        except Parted as parted:
            return parted.outcome
        if not self._recording.unmade:
            return Outcome.SAME
        is_new_tool = {step.tool for step in self._recording.unmade} - {line.tool for line in self._program.writes}
        return Outcome.OTHER if self.is_exact or is_new_tool else Outcome.SILENT

    def _read(self, line: Line) -> None:
        holes, results = _arguments(line), []
        rounds = [self.values]
        if ROWS in line.holes:
            rounds = [self.values.at(at) for at in range(len(self.values.of(line.holes[ROWS][0].term)))]
        for values in rounds:
            found = self._recording.read(line.tool, _options(holes, values))
            if not found or not found[1] or line.names & self.unsure:
                self.unsure.add(line.id)
            if not found:
                return
            if found[1]:
                holes = _narrowed(holes, values, found[0])
            results.append(found[0].result)
            args = found[0].args
        self.fitting[line.id] = holes
        self.values.named[line.id] = {"result": results} if ROWS in line.holes else {"args": args, "result": results[0]}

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

    def _loop(self, line: Line) -> None:
        """The explanations of the list that stay are those whose rows account for the most of the run's writes."""
        lists: dict[frozenset[int], list[Guess]] = {}
        for guess in line.holes[ROWS]:
            with suppress(NoValue):
                lists.setdefault(frozenset(map(id, self.values.of(guess.term))), []).append(guess)
        for rows in sorted(lists, key=len, reverse=True):
            if self._goes_through(line, lists[rows]):
                return
        if any(step.tool == line.tool for step in self._recording.unmade):
            raise Parted(self._blame({ROWS: line.holes[ROWS]}, self.values, []))
        self.skipped.add(line.id)

    def _goes_through(self, line: Line, lists: list[Guess]) -> bool:
        holes, trial = _arguments(line), copy(self._recording)
        trial.unmade = list(trial.unmade)
        for item in self.values.of(lists[0].term):
            values = self.values.with_item(item)
            if not (made := trial.write(line.tool, _options(holes, values))):
                return False
            holes = _narrowed(holes, values, made)
        is_last = line is [one for one in self._program.writes if one.tool == line.tool][-1]
        if is_last and any(step.tool == line.tool for step in trial.unmade):
            return False
        # A search that was made in another way and found nothing says nothing about the filter.
        is_telling = self.values.of(lists[0].term) or not line.names & self.unsure
        self._recording, self.fitting[line.id] = trial, holes | {ROWS: lists} if is_telling else {}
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


def _arguments(line: Line) -> Holes:
    return {path: hole for path, hole in line.holes.items() if path != ROWS}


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
