from memory import index
from memory.models import Memory
from memory.preferences import in_force
from memory.scope import Scope

MAX_GOAL = 4000
LEAST_SHARE_OF_BEST = 0.25


def recall(goal: str, scope: Scope, limit: int = 8) -> list[Memory]:
    """The preferences in force, then the entries related to the goal, best first. Neither crowds the other out."""
    scores = index.search(goal[:MAX_GOAL], scope)
    preferences = sorted(in_force(scope), key=lambda memory: -scores.get(memory.pk, 0))
    related = _related(scores, scope)
    room = limit - min(len(related), limit // 2)
    return [*preferences[:room], *related][:limit]


def _related(scores: dict[int, float], scope: Scope) -> list[Memory]:
    # By id alone: given the scope too, SQLite walks the scope's index in place of these few rows.
    found = [
        memory
        for memory in Memory.objects.filter(pk__in=scores).exclude(kind=Memory.Kind.PREFERENCE)
        if memory.status == Memory.Status.ACTIVE and Scope.of(memory) in scope.outwards()
    ]
    found.sort(key=lambda memory: (-scores[memory.pk], -memory.pk))
    return [memory for memory in found if scores[memory.pk] >= LEAST_SHARE_OF_BEST * scores[found[0].pk]]
