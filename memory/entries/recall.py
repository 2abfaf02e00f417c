"""Which memories a task is given: for its goal, because they are pinned, or because their window is open now."""

from collections.abc import Iterable
from datetime import datetime

from django.db.models import Q
from django.utils import timezone

from memory.entries import vectors, word_index
from memory.entries.preferences import in_force
from memory.entries.scope import ANYTHING, Reach, Scope
from memory.entries.vectors import Embedder
from memory.models import Memory
from memory.models.memory import Window

MAX_GOAL = 4000
MAX_PINNED = 20
MAX_PROCEDURES = 20  # of a type, from which those within reach are taken
BUDGET = 6000  # characters, or about 1,500 tokens
LEAST_SHARE_OF_BEST = 0.25
RANK_OFFSET = 10  # the higher, the more it counts that both searches found an entry

Scores = dict[int, float]


def recall(
    goal: str, scope: Scope, limit: int = 8, embedder: Embedder | None = None, reach: Reach = ANYTHING
) -> list[Memory]:
    """The task type's procedure, the preferences in force, then the entries related to the goal, best first.

    Preferences and related entries do not crowd each other out. Entries that a person asked for from now on, and
    pinned ones, come on top, whatever the limit.
    """
    by_words = word_index.search(goal[:MAX_GOAL], scope)
    by_meaning = vectors.search(goal, scope, embedder) if embedder else {}
    scores = _fused([by_words, by_meaning])
    procedures = scope.active().filter(kind=Memory.Kind.PROCEDURE, task_type=scope.task_type)
    preferences = sorted(in_force(scope), key=lambda memory: -scores.get(memory.pk, 0))
    taught, learned = (
        [one for one in preferences if one.taught_by_id],
        [one for one in preferences if not one.taught_by_id],
    )
    general = [*(reach.within(procedures[:MAX_PROCEDURES])[:2] if scope.task_type else ()), *learned]
    related = _related([by_words, by_meaning], scope, reach, 2 * limit)  # with spares for those over the budget
    room = limit - min(len(related), limit // 2)
    chosen = _within_budget(dict.fromkeys([*general[:room], *related]))[:limit]
    return list(dict.fromkeys([*taught, *chosen, *reach.within(pinned(scope))]))


def pinned(scope: Scope) -> list[Memory]:
    return list(scope.active().filter(pinned=True)[:MAX_PINNED])


def closed_now(scope: Scope, now: datetime) -> list[tuple[datetime, Memory]]:
    """The facts that say that some tools are not to be called now, each with its window's end. The longest is first."""
    facts = scope.active().filter(window__isnull=False).order_by()
    closed = [(until, fact) for fact in facts if (until := Window.from_json(fact.window).closes_at(now))]
    return sorted(closed, key=lambda pair: pair[0], reverse=True)


def _within_budget(memories: Iterable[Memory]) -> list[Memory]:
    kept, left = [], BUDGET
    for memory in memories:
        if len(memory.text) <= left:
            kept.append(memory)
            left -= len(memory.text)
    return kept


def _related(searches: list[Scores], scope: Scope, reach: Reach, most: int) -> list[Memory]:
    if not any(searches):
        return []
    # By id alone: given the scope too, SQLite walks the scope's index in place of these few rows.
    now, rows = timezone.now(), Memory.objects.filter(pk__in=set().union(*searches)).order_by()
    unfit = Q(kind=Memory.Kind.PREFERENCE) | Q(valid_from__gt=now) | Q(valid_until__lte=now)
    about = rows.exclude(unfit).values_list("pk", "kind", "tool", "needs")
    fit = {pk for pk, kind, tool, needs in about if reach.suffices(kind, tool, needs)}
    best = _ranked(_fused(_near_best({pk: scores[pk] for pk in scores if pk in fit}) for scores in searches))[:most]
    found = sorted(Memory.objects.filter(pk__in=best), key=lambda memory: best.index(memory.pk))
    return list(filter(scope.admits, found))


def _near_best(scores: Scores) -> Scores:
    least = LEAST_SHARE_OF_BEST * max(scores.values(), default=0)
    return {pk: score for pk, score in scores.items() if score >= least}


def _fused(searches: Iterable[Scores]) -> Scores:
    """Joins the searches by reciprocal rank fusion, since the scores of words and of meaning share no scale."""
    fused: Scores = {}
    for scores in searches:
        for rank, pk in enumerate(_ranked(scores)):
            fused[pk] = fused.get(pk, 0) + 1 / (RANK_OFFSET + rank)
    return fused


def _ranked(scores: Scores) -> list[int]:
    return sorted(scores, key=lambda pk: (-scores[pk], -pk))
