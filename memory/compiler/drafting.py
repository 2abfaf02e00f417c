"""From one accepted run to the programs that could have made it."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any

from memory.compiler.enumerations import with_enumerations
from memory.compiler.explain import explain
from memory.compiler.guesses import PICKS, Guess, Rank, ordered
from memory.compiler.lexicon import Lexicon
from memory.compiler.lifting import over_lists
from memory.compiler.loops import ABOUT_ALL, Loop, loop_of, unbraided
from memory.compiler.mentions import mentions_in
from memory.compiler.program import ROWS, Line, Program
from memory.compiler.runs import Run, Step
from memory.compiler.scene import Scene, Source, start_of
from memory.compiler.shapes import Path, flat
from memory.compiler.terms import Term, constant
from memory.skills.sentences import joined, sentences

MAX_LINES = 40


def drafts(run: Run, lexicon: Lexicon) -> Iterator[Program]:
    """The likelier first: what looks like a loop may be none."""
    steps, request = _worth_keeping(run.steps), joined(sentences(run.goal))
    singly = mentions_in(request, run, lexicon)
    in_lists = with_enumerations(singly, request)
    may_loop = len({step.tool for step in steps}) < len(steps) or re.search(ABOUT_ALL, request, re.IGNORECASE)
    for has_loops in (True, False) if may_loop or in_lists != singly else (False,):
        mentions = in_lists if has_loops else singly
        values = {mention.name: mention.value(request, run) for mention in mentions}
        draft = Draft(Scene(request, mentions, start_of(run, values), lexicon))
        is_whole = draft.add_all(unbraided(steps) if has_loops else steps, has_loops)
        is_looped = mentions != singly or any(ROWS in line.holes for line in draft.lines)
        if is_whole and (is_looped or not has_loops):
            answer = explain(run.answer.strip(), "", draft.scene, is_read=False) if run.answer else []
            if not _counts_rows_out(program := Program(run, request, mentions, draft.lines, answer)):
                yield over_lists(program)


class Draft:
    def __init__(self, scene: Scene) -> None:
        self.scene, self.lines = scene, list[Line]()
        self._failed: Line | None = None
        self._loop: Loop | None = None

    def add_all(self, steps: Sequence[Step], has_loops: bool) -> bool:
        """False if they are too many."""
        for _, group in groupby(steps, key=lambda step: (step.tool, step.error, sorted(flat(step.args)))):
            calls = list(group)
            loop = loop_of(calls, self.scene, self._loop) if has_loops and not calls[0].error else None
            if len(self.lines) + (1 if loop else len(calls)) > MAX_LINES:
                return False
            if loop:
                self._add_loop(calls, loop)
            for step in () if loop else calls:
                self._add_call(step)
        return True

    def _add_call(self, step: Step) -> None:
        line = self._line(step)
        for path, value in flat(step.args).items():
            line.holes[path] = explain(value, path[-1], self.scene, is_read=step.read_only)
        _doubt_shared_numbers(line, flat(step.args))
        is_guesswork = step.read_only and any(hole[0].rank == Rank.DOUBTFUL for hole in line.holes.values())
        if not (step.error or is_guesswork):
            self.scene.sources.append(self._source(line, step))
            self.scene.values.named[line.id] = {"args": step.args, "result": step.result}

    def _add_loop(self, calls: list[Step], loop: Loop) -> None:
        line = self._line(calls[0])
        line.holes = dict(loop.holes)
        self._loop = replace(loop, sources=(*loop.sources, replace(self._source(line, calls[0]), is_per_item=True)))
        self.scene.values.named[line.id] = {"result": [step.result for step in calls]}

    def _line(self, step: Step) -> Line:
        self.lines.append(line := Line(f"_step{len(self.lines)}", step.tool, step.read_only, {}, step.preferred))
        if step.error:
            line.tolerate, self._failed = _gist(step.error), line
        elif self._failed and not step.read_only:
            line.repairs = self._failed.id
            self._failed = None if step.tool == self._failed.tool else self._failed
        return line

    def _source(self, line: Line, step: Step) -> Source:
        behind = (source.needs for source in self.scene.sources if source.id in line.names)
        return Source(line.id, step, frozenset(line.names).union(*behind))


def _doubt_shared_numbers(line: Line, args: Mapping[Path, Any]) -> None:
    """Where a goal's one number fits two arguments, either may be a constant that it happened to equal."""
    for path, value in args.items():
        if type(value) is int and list(args.values()).count(value) > 1 and line.holes[path][0].rank == Rank.STATED:
            line.holes[path] = ordered([*line.holes[path], Guess(constant(value), Rank.STATED)])


def _counts_rows_out(program: Program) -> bool:
    """The same call for the first row and for the last is a loop that was not understood."""
    picks: defaultdict[tuple[str, frozenset[str]], set[Term]] = defaultdict(set)
    for line in (line for line in program.lines if line.id in program.needed() and ROWS not in line.holes):
        for pick in (pick for hole in line.holes.values() for pick in hole[0].term.calls(*PICKS)[:1]):
            picks[line.tool, pick.names].add(pick)
    repeated = [line.tool for line in program.lines]
    return any(len(ways) > 1 and repeated.count(tool) > 1 for (tool, _), ways in picks.items())


def _worth_keeping(steps: Sequence[Step]) -> list[Step]:
    """Without repeated reads, and without failures, but for one that other writes then put right."""
    kept: list[Step] = []
    for position, step in enumerate(steps):
        is_repeat = step.read_only and any(
            (one.tool, one.args, one.result) == (step.tool, step.args, step.result) for one in kept
        )
        is_first_failure = not any(one.error for one in kept)
        if not is_repeat and (not step.error or (is_first_failure and _is_repaired(step, steps[position + 1 :]))):
            kept.append(step)
    return kept


def _is_repaired(failed: Step, later: Sequence[Step]) -> bool:
    writes = [step.tool for step in later if not step.read_only and not step.error]
    return not failed.read_only and failed.tool in writes[1:] and failed.tool != writes[0] and bool(_gist(failed.error))


def _gist(error: str) -> str:
    """The longest stretch of an error that has no particulars."""
    stretches = re.split(r"""\S*[0-9_/@]\S*|\S+\.\w\S*|"[^"]*"|'[^']*'|[\n.,:;()]""", error)
    return max((stretch.strip() for stretch in stretches), key=len)[:100]
