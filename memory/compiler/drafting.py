"""From one accepted run to the programs that could have made it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby

from memory.compiler.explain import explain
from memory.compiler.from_results import row_sets
from memory.compiler.guesses import Guess, Rank, best
from memory.compiler.lexicon import Lexicon
from memory.compiler.lifting import over_lists
from memory.compiler.mentions import mentions_in
from memory.compiler.program import ROWS, Line, Program
from memory.compiler.runs import Run, Step
from memory.compiler.scene import Scene, Source, start_of
from memory.compiler.shapes import Path, flat, same
from memory.compiler.terms import NoValue
from memory.skills.sentences import joined, sentences

MAX_STEPS = 60
ABOUT_ALL = r"\b(?:all|every|each|any)\b|所有|每个|全部"


def drafts(run: Run, lexicon: Lexicon) -> Iterator[Program]:
    """The likelier first. One write may be a loop that had one row, and several alike may be no loop."""
    steps = _worth_keeping(run.steps)
    if len(steps) > MAX_STEPS and len({step.tool for step in steps}) > MAX_STEPS // 10:
        return
    request = joined(sentences(run.goal))
    mentions = mentions_in(request, run, lexicon)
    values = {mention.name: mention.value(request, run) for mention in mentions}
    for has_loops in (True, False):
        scene = Scene(request, mentions, start_of(run, values), lexicon)
        lines = list(_lines(steps, scene, has_loops))
        if len(lines) <= MAX_STEPS:
            answer = explain(run.answer, "", scene, is_read=False) if run.answer else []
            yield over_lists(Program(run, request, mentions, lines, answer))
        if not any(ROWS in line.holes for line in lines):
            return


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


def _lines(steps: Sequence[Step], scene: Scene, has_loops: bool) -> Iterator[Line]:
    failed: Line | None = None
    count = 0
    for _, group in groupby(steps, key=lambda step: (step.tool, step.error, sorted(flat(step.args)))):
        alike = list(group)
        loop = _loop(alike, scene) if has_loops and not alike[0].read_only and not alike[0].error else None
        for step in alike[:1] if loop else alike[: MAX_STEPS + 1]:
            count += 1
            line = Line(f"_step{count}", step.tool, step.read_only, loop or _holes(step, scene), step.preferred)
            if step.error:
                line.tolerate, failed = _gist(step.error), line
            elif failed and not step.read_only:
                line.repairs, failed = failed.id, None if step.tool == failed.tool else failed
            if (
                not loop
                and not step.error
                and all(guesses[0].rank < Rank.DOUBTFUL or not step.read_only for guesses in line.holes.values())
            ):
                _remember(line, step, scene)
            yield line


def _holes(step: Step, scene: Scene) -> dict[Path, list[Guess]]:
    return {path: explain(value, path[-1], scene, is_read=step.read_only) for path, value in flat(step.args).items()}


def _remember(line: Line, step: Step, scene: Scene) -> None:
    behind = (source.needs for source in scene.sources if source.id in line.names)
    scene.sources.append(Source(line.id, step, frozenset(line.names).union(*behind)))
    scene.values.named[line.id] = {"args": step.args, "result": step.result}


def _loop(calls: list[Step], scene: Scene) -> dict[Path, list[Guess]] | None:
    """The holes of one call that stands for all, if some argument runs through the rows of a result."""
    if len(calls) == 1 and not scene.says(ABOUT_ALL):
        return None
    arguments = [flat(one.args) for one in calls]
    for path in arguments[0]:
        wanted = [one[path] for one in arguments]
        is_distinct = all(wanted.count(value) == 1 and isinstance(value, str | int) for value in wanted)
        for rows, field in row_sets(wanted, scene) if is_distinct else ():
            items = sorted(
                scene.value(rows[0].term), key=lambda row: wanted.index(row if field is None else row[field])
            )
            scenes = [replace(scene, values=scene.values.with_item(item)) for item in items]
            holes = _holes(calls[0], scenes[0])
            holes = {at: [one for one in holes[at] if _fits_all(one, at, scenes, arguments)] for at in holes}
            if all(holes.values()) and (own := [one for one in holes[path] if "item" in one.term.names]):
                if len(calls) > 1 or not any(one.rank == Rank.STATED for one in best(holes[path])):
                    return {ROWS: rows} | holes | {path: own}
    return None


def _fits_all(guess: Guess, path: Path, scenes: list[Scene], arguments: list[dict[Path, object]]) -> bool:
    try:
        return all(same(scene.values.of(guess.term), one[path]) for scene, one in zip(scenes, arguments, strict=True))
    except NoValue:
        return False
