"""A run that did several things, asked for in sentences of their own, is also a run of each."""

from dataclasses import replace
from itertools import pairwise
from weakref import WeakKeyDictionary

from memory.compiler.runs import Run, Step
from memory.compiler.shapes import leaves, occurrences
from memory.compiler.wording import is_conditional
from memory.skills.index import MAX_PARTS, MAX_SENTENCES
from memory.skills.sentences import sentences

_parts: WeakKeyDictionary[Run, list[Run]] = WeakKeyDictionary()


def parts_of(run: Run) -> list[Run]:
    """Empty unless each write has its own stretch of the goal. What comes before the first goes with every part."""
    if run not in _parts:
        _parts[run] = _split(run)
    return _parts[run]


def _split(run: Run) -> list[Run]:
    pieces = sentences(run.goal)
    if not run.accepted or not 1 < len(run.writes) <= min(MAX_PARTS, len(pieces)) or len(pieces) > MAX_SENTENCES:
        return []
    starts, free = [], 0
    for write in run.writes:
        if (stretch := _stretch(write, pieces, free)) is None or is_conditional(run.goal):
            return []
        starts.append(stretch[0])
        free = stretch[1]
    goals = ["".join(pieces[: starts[0]] + pieces[start:end]) for start, end in pairwise([*starts, len(pieces)])]
    return [
        replace(
            run,
            goal=goal,
            steps=(*(one for one in run.steps[: run.steps.index(write)] if one.read_only), write),
            answer="",
        )
        for goal, write in zip(goals, run.writes, strict=True)
    ]


def _stretch(write: Step, pieces: tuple[str, ...], free: int) -> tuple[int, int] | None:
    """The earliest and shortest run of unclaimed sentences that holds all that the write took from the goal."""
    stated = {str(value) for _, value in leaves(write.args) if isinstance(value, str | int) and len(str(value)) > 1}
    places = [found for value in stated if (found := [at for at, one in enumerate(pieces) if occurrences(value, one)])]
    if not places or any(found[-1] < free for found in places):
        return None
    last = max(next(at for at in found if at >= free) for found in places)
    return min(max(at for at in found if at <= last) for found in places), last + 1
