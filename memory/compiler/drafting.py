"""From one accepted run to the programs that could have made it, with loops over results and over a goal's lists."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any

from literals.json_values import Path, alike, flat, same
from memory.compiler.explain import explain
from memory.compiler.from_results import row_sets
from memory.compiler.lexicon import Lexicon
from memory.compiler.mentions import Mention, mentions_in, with_enumerations
from memory.compiler.program import INDEX, ROWS, Line, Program, Scene, Source, start_of
from memory.compiler.runs import Run, Step
from memory.compiler.terms import PICKS, Guess, NoValue, Rank, Term, Values, best, constant, each, ordered
from memory.skills.triggers import Parameter, joined, sentences

MAX_BODY = 5  # calls for each row
ABOUT_ALL = r"\b(?:all|every|each|any)\b|所有|每个|全部"
MAX_LINES = 40


@dataclass(frozen=True)
class Loop:
    holes: dict[Path, list[Guess]]
    items: list[Any]  # in the order of the calls
    sources: tuple[Source, ...] = ()  # the loops before it, over the same rows


def drafts(run: Run, lexicon: Lexicon) -> Iterator[Program]:
    """The programs that could have made the run: with loops first, then without, since a loop may only seem one."""
    steps, request = _worth_keeping(run.steps), joined(sentences(run.goal))
    singly = mentions_in(request, run, lexicon)
    in_lists = with_enumerations(singly, request)
    may_loop = len({step.tool for step in steps}) < len(steps) or re.search(ABOUT_ALL, request, re.IGNORECASE)
    for has_loops in (True, False) if may_loop or in_lists != singly else (False,):
        mentions = in_lists if has_loops else singly
        values = {mention.name: mention.value(request, run) for mention in mentions}
        draft = Draft(Scene(request, mentions, start_of(run, values), lexicon))
        is_whole = draft.add_all(_grouped_by_tool(steps) if has_loops else steps, has_loops)
        is_looped = mentions != singly or any(ROWS in line.holes for line in draft.lines)
        if is_whole and (is_looped or not has_loops):
            answer = explain(run.answer.strip(), "", draft.scene, is_read=False) if run.answer else []
            if not _is_unrolled_loop(program := Program(run, request, mentions, draft.lines, answer)):
                yield _over_lists(program)


class Draft:
    def __init__(self, scene: Scene) -> None:
        self.scene, self.lines = scene, list[Line]()
        self._failed: Line | None = None
        self._loop: Loop | None = None

    def add_all(self, steps: Sequence[Step], has_loops: bool) -> bool:
        """Adds a line for each call or loop. Returns False if they are too many."""
        for _, group in groupby(steps, key=lambda step: (step.tool, step.error, sorted(flat(step.args)))):
            calls = list(group)
            loop = _loop_of(calls, self.scene, self._loop) if has_loops and not calls[0].error else None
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
            line.tolerate, self._failed = _fixed_part(step.error), line
        elif self._failed and not step.read_only:
            line.repairs = self._failed.id
            self._failed = None if step.tool == self._failed.tool else self._failed
        return line

    def _source(self, line: Line, step: Step) -> Source:
        behind = (source.needs for source in self.scene.sources if source.id in line.names)
        return Source(line.id, step, frozenset(line.names).union(*behind))


def _grouped_by_tool(steps: Sequence[Step]) -> list[Step]:
    """Turns look, pay, look, pay into look, look, pay, pay. Each row's calls keep their order."""
    tools, ordered = [step.tool for step in steps], list[Step]()
    while (at := len(ordered)) < len(steps):
        size, rounds = max(
            ((size, _rounds(tools[at:], size)) for size in range(1, MAX_BODY + 1)),
            key=lambda one: (one[1] > 1) * one[0] * one[1],
        )
        block = steps[at : at + size * rounds]
        ordered += [step for offset in range(size) for step in block[offset::size]]
    return ordered


def _loop_of(calls: Sequence[Step], scene: Scene, earlier: Loop | None) -> Loop | None:
    """The loop that makes these calls, if any. It may reuse the rows and the results of the loop before it."""
    if len(calls) == 1 and not scene.says(ABOUT_ALL):
        return None
    arguments = [flat(one.args) for one in calls]
    for loop in _candidates(arguments, scene, earlier):
        rounds = scene.values.for_each(loop.items)
        inside = replace(scene, values=rounds[0], sources=[*scene.sources, *loop.sources])
        holes = {}
        for path, value in arguments[0].items():
            guesses = explain(value, path[-1], inside, is_read=calls[0].read_only)
            fitting = [one for one in guesses if _fits_all(one, rounds, [each[path] for each in arguments])]
            is_named = any(one.rank == Rank.STATED and not _varies(one) for one in fitting)
            holes[path] = fitting if is_named else [one for one in fitting if _varies(one)] or fitting
        if all(holes.values()) and any(_varies(hole[0]) for hole in holes.values()):
            return replace(loop, holes={ROWS: loop.holes[ROWS]} | holes)
    return None


def _rounds(tools: list[str], size: int) -> int:
    body, rounds = tools[:size], 1
    while len(set(body)) == size and tools[size * rounds : size * (rounds + 1)] == body:
        rounds += 1
    return rounds


def _candidates(arguments: list[dict[Path, Any]], scene: Scene, earlier: Loop | None) -> Iterator[Loop]:
    if earlier and len(earlier.items) == len(arguments):
        yield earlier
    for path in arguments[0]:
        wanted = [one[path] for one in arguments]
        for term, listed in scene.stated("list"):
            if alike(listed, wanted):
                yield Loop({ROWS: [Guess(term, Rank.STATED)]}, listed)
        is_distinct = all(wanted.count(value) == 1 and isinstance(value, str | int) for value in wanted)
        for rows, field in row_sets(wanted, scene) if is_distinct else ():
            by_value = {row if field is None else row[field]: row for row in scene.value(rows[0].term)}
            # A look-up that gave one bare value, such as an address, is no list to go through.
            if len(by_value) == len(wanted) and (field is not None or len(wanted) > 1):
                yield Loop({ROWS: rows}, [by_value[value] for value in wanted])


def _varies(guess: Guess) -> bool:
    return bool(guess.term.names & {"item", "index"})


def _fits_all(guess: Guess, rounds: list[Values], wanted: list[Any]) -> bool:
    try:
        return all(same(values.of(guess.term), value) for values, value in zip(rounds, wanted, strict=True))
    except NoValue:
        return False


def _doubt_shared_numbers(line: Line, args: Mapping[Path, Any]) -> None:
    """Adds a constant as a rival where a goal's number fits two arguments: one may equal it by chance."""
    for path, value in args.items():
        if type(value) is int and list(args.values()).count(value) > 1 and line.holes[path][0].rank == Rank.STATED:
            line.holes[path] = ordered([*line.holes[path], Guess(constant(value), Rank.STATED)])


def _is_unrolled_loop(program: Program) -> bool:
    """Whether it makes the same call for the first row and for the last: a loop that was not understood."""
    picks: defaultdict[tuple[str, frozenset[str]], set[Term]] = defaultdict(set)
    for line in (line for line in program.lines if line.id in program.needed() and ROWS not in line.holes):
        for pick in (pick for hole in line.holes.values() for pick in hole[0].term.calls(*PICKS)[:1]):
            picks[line.tool, pick.names].add(pick)
    repeated = [line.tool for line in program.lines]
    return any(len(ways) > 1 and repeated.count(tool) > 1 for (tool, _), ways in picks.items())


def _worth_keeping(steps: Sequence[Step]) -> list[Step]:
    """Drops repeated reads and failed calls. The first failure is kept if later writes repaired it."""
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
    return (
        not failed.read_only
        and failed.tool in writes[1:]
        and failed.tool != writes[0]
        and bool(_fixed_part(failed.error))
    )


def _fixed_part(error: str) -> str:
    """The longest part of an error message that has no number, path, address or quotation."""
    stretches = re.split(r"""\S*[0-9_/@]\S*|\S+\.\w\S*|"[^"]*"|'[^']*'|[\n.,:;()]""", error[:1000])
    return max((stretch.strip() for stretch in stretches), key=len)[:100]


def _over_lists(program: Program) -> Program:
    """Lets a list argument with one item, which the goal described, take as many as a goal describes.

    The program stays as it was, unless the words for that item stand together and nothing else needs them.
    """
    guesses = [guess for line in program.writes for hole in line.holes.values() for guess in best(hole)]
    in_lists = {
        name for guess in guesses if _is_single(guess) and guess.rank == Rank.STATED for name in guess.term.names
    }
    fields = [mention for mention in program.mentions if mention.name in in_lists]
    entries = _as_list(fields, program) if fields and not any(ROWS in line.holes for line in program.lines) else None
    if entries is None:
        return program
    names = {field.name for field in fields}
    looped = {line.id for line in program.lines if line.is_read and line.names & names}
    looped |= {line.id for line in program.lines if line.is_read and line.names & looped}
    if any(guess.term.names & (names | looped) for guess in guesses if not _is_single(guess)):
        return program
    entry = entries.term[INDEX]
    places = {
        field.term: entry[key] if len(fields) > 1 else entry
        for field, key in zip(fields, entries.parameter.fields, strict=True)
    }
    places |= {Term("name", step)["result"]: Term("name", step)["result"][INDEX] for step in looped}
    others = [mention for mention in program.mentions if mention.end <= entries.start or entries.end <= mention.start]
    lines = [_lifted(line, entries.term, places, line.id in looped) for line in program.lines]
    answer = [guess for guess in program.answer if not guess.term.names & (names | looped)]
    return replace(program, mentions=sorted([*others, entries], key=lambda one: one.start), lines=lines, answer=answer)


def _is_single(guess: Guess) -> bool:
    return guess.term.kind == "list" and len(guess.term.parts) == 1


def _as_list(fields: list[Mention], program: Program) -> Mention | None:
    start, end = fields[0].start, fields[-1].end
    if any(start < mention.start < end and mention not in fields for mention in program.mentions):
        return None
    item, parameters = "", {}
    for position, field in enumerate(fields):
        key = "_".join(filter(str.isidentifier, [field.hint])) or field.parameter.type
        key += str(position + 1) * (key in parameters)
        words = program.request[field.start : field.end]
        is_name = field.parameter.type in ("text", "label") and not field.parameter.choices and words[0].isupper()
        parameters[key] = Parameter(type="name") if is_name else field.parameter
        item += (program.request[fields[position - 1].end : field.start] if position else "") + f"{{{key}}}"
    try:
        entries = Mention(start, end, Parameter(type="list", item=item, fields=parameters), "items")
        return entries if len(entries.value(program.request, program.seed)) == 1 else None
    except ValueError:
        return None


def _lifted(line: Line, entries: Term, places: dict[Term, Term], is_looped: bool) -> Line:
    def lift(guess: Guess) -> Guess | None:
        term = guess.term.rewritten(lambda one: places.get(one, one))
        if term == guess.term or is_looped:
            return replace(guess, term=term)
        if not _is_single(guess):
            return None
        return replace(guess, term=entries if term.parts[0] == entries[INDEX] else each(entries, term.parts[0]))

    holes = {path: [lifted for guess in hole if (lifted := lift(guess))] for path, hole in line.holes.items()}
    return replace(line, holes={ROWS: [Guess(entries, Rank.STATED)]} | holes if is_looped else holes)
