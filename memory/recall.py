from collections.abc import Iterable

from django.utils import timezone

from memory import index
from memory.models import Memory
from memory.preferences import in_force
from memory.scope import Scope

MAX_GOAL = 4000
MAX_PINNED = 20
BUDGET = 6000  # characters, or about 1,500 tokens
LEAST_SHARE_OF_BEST = 0.25


def recall(goal: str, scope: Scope, limit: int = 8) -> list[Memory]:
    """The task type's procedure, the preferences in force, then the entries related to the goal, best first.

    Preferences and related entries do not crowd each other out. Pinned entries come on top, whatever the limit.
    """
    scores = index.search(goal[:MAX_GOAL], scope)
    procedures = scope.active().filter(kind=Memory.Kind.PROCEDURE, task_type=scope.task_type)
    preferences = sorted(in_force(scope), key=lambda memory: -scores.get(memory.pk, 0))
    standing = [*(procedures[:2] if scope.task_type else ()), *preferences]
    related = _related(scores, scope)
    room = limit - min(len(related), limit // 2)
    chosen = _within_budget(dict.fromkeys([*standing[:room], *related]))[:limit]
    return list(dict.fromkeys([*chosen, *pinned(scope)]))


def pinned(scope: Scope) -> list[Memory]:
    return list(scope.active().filter(pinned=True)[:MAX_PINNED])


def is_current(memory: Memory) -> bool:
    now = timezone.now()
    is_valid = (memory.valid_from or now) <= now and (memory.valid_until is None or now < memory.valid_until)
    return is_valid and memory.status == Memory.Status.ACTIVE


def _within_budget(memories: Iterable[Memory]) -> list[Memory]:
    kept, left = [], BUDGET
    for memory in memories:
        if len(memory.text) <= left:
            kept.append(memory)
            left -= len(memory.text)
    return kept


def _related(scores: dict[int, float], scope: Scope) -> list[Memory]:
    # By id alone: given the scope too, SQLite walks the scope's index in place of these few rows.
    found = [
        memory
        for memory in Memory.objects.filter(pk__in=scores).exclude(kind=Memory.Kind.PREFERENCE)
        if is_current(memory) and Scope.of(memory) in scope.outwards()
    ]
    found.sort(key=lambda memory: (-scores[memory.pk], -memory.pk))
    return [memory for memory in found if scores[memory.pk] >= LEAST_SHARE_OF_BEST * scores[found[0].pk]]
