"""The runs that a skill is held against."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import lru_cache

from memory.compiler.parts import parts_of
from memory.compiler.runs import Run
from memory.skills.index import own_words, words_in

MAX_RUNS = 300  # the latest with a trigger's words
MAX_TASKS = 20

_words_in = lru_cache(maxsize=16384)(words_in)


class Evidence:
    def __init__(self, runs: Sequence[Run]) -> None:
        """Oldest first."""
        self._by_word: defaultdict[str, list[Run]] = defaultdict(list)
        for run in (one for whole in runs for one in (whole, *parts_of(whole))):
            for word in _words_in(run.goal) | {""}:
                self._by_word[word].append(run)

    def with_words_of(self, pattern: str) -> list[Run]:
        words = own_words(pattern)
        rarest = min((self._by_word[word] for word in words | {""}), key=len)
        return [run for run in rarest if words <= _words_in(run.goal)][-MAX_RUNS:]


def by_task(runs: Iterable[Run]) -> list[list[Run]]:
    """The runs of the latest tasks, oldest task first. The parts of one task stand alone."""
    tasks: dict[tuple[str, str], list[Run]] = {}
    for run in runs:
        tasks.setdefault((run.task, run.goal), []).append(run)
    return list(tasks.values())[-MAX_TASKS:]
