"""Which type of task a goal is, judging by the goals that people gave a type."""

import math
from collections.abc import Iterable, Mapping
from functools import lru_cache

from memory.words import terms

MAX_GOAL = 500
LEAST_LIKENESS = 0.6
LEAST_LEAD = 0.1  # over the likest goal of another type


def likest_type(goal: str, typed_goals: Iterable[tuple[str, str]]) -> str:
    """Empty unless one type is plainly the likest."""
    best: dict[str, float] = {}
    for other, task_type in typed_goals:
        best[task_type] = max(best.get(task_type, 0), likeness(goal, other))
    first, second, *_ = [*sorted(best.values(), reverse=True), 0, 0]
    return max(best, key=best.__getitem__) if first >= max(LEAST_LIKENESS, second + LEAST_LEAD) else ""


def likeness(one: str, other: str) -> float:
    """From 0 to 1."""
    first, second = _unit(one[:MAX_GOAL]), _unit(other[:MAX_GOAL])
    return sum(weight * second.get(term, 0) for term, weight in first.items())


@lru_cache(maxsize=2000)
def _unit(text: str) -> Mapping[str, float]:
    weights = terms(text)
    length = math.hypot(*weights.values())
    return {term: weight / length for term, weight in weights.items()}
