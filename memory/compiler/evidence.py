"""The runs that a skill is tested against. A run that did several things is also a run of each."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import pairwise
from weakref import WeakKeyDictionary

from literals.json_values import leaves, occurrences
from memory.compiler.runs import Run, Step
from memory.compiler.triggers import is_conditional
from memory.skills.matching import MAX_PARTS, MAX_SENTENCES, own_words, words_in
from memory.skills.triggers import sentences

MAX_RUNS = 300  # the latest with a trigger's words
MAX_TASKS = 20

_words_in = lru_cache(maxsize=16384)(words_in)
_parts: WeakKeyDictionary[Run, list[Run]] = WeakKeyDictionary()


class Evidence:
    def __init__(self, runs: Sequence[Run]) -> None:
        """Indexes the runs, which are oldest first, by the words of their goals."""
        self._by_word: defaultdict[str, list[Run]] = defaultdict(list)
        for run in (one for whole in runs for one in (whole, *parts_of(whole))):
            for word in _words_in(run.goal) | {""}:
                self._by_word[word].append(run)

    def with_words_of(self, pattern: str) -> list[Run]:
        words = own_words(pattern)
        rarest = min((self._by_word[word] for word in words | {""}), key=len)
        return [run for run in rarest if words <= _words_in(run.goal)][-MAX_RUNS:]


def by_task(runs: Iterable[Run]) -> list[list[Run]]:
    """Groups the runs by task and goal, and returns the latest groups, oldest first."""
    tasks: dict[tuple[str, str], list[Run]] = {}
    for run in runs:
        tasks.setdefault((run.task, run.goal), []).append(run)
    return list(tasks.values())[-MAX_TASKS:]


def parts_of(run: Run) -> list[Run]:
    """Splits a run into one for each write, if each write has its own sentences in the goal.

    The sentences that come before those are kept in every part.
    """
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
