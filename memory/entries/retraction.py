"""Retracts evidence, which leaves each memory as it would stand had that never been given.

What other tasks have shown since still counts, and an admin's later word stands.
"""

from collections.abc import Collection, Sequence

from memory.entries import lifecycle, word_index
from memory.entries.lifecycle import FULL_STRENGTH, Citation
from memory.entries.scope import Scope
from memory.entries.teaching import ASKED
from memory.models import Evidence, Memory

Status = Memory.Status
RETRACTED = "The approval that this was learned from was taken back."


def retract(scope: Scope, event_seqs: Collection[int], cause: Citation, why: str = RETRACTED) -> list[Memory]:
    """Drops what cites these events of the cause's task, and returns the memories whose status that changed.

    Call it in a transaction that has `lock_learning`.
    """
    cited = Evidence.objects.filter(task_id=cause.task_id, event_seq__in=event_seqs)
    memories = list(Memory.objects.filter(pk__in=cited.values("memory")).order_by("topic", "id"))
    for memory in memories:
        lifecycle.lock(memory)
    statuses = {memory: memory.status for memory in memories}
    # What is active goes first, to make room for the rival that it replaced.
    for memory in sorted(memories, key=lambda one: one.status != Status.ACTIVE):
        first = cited.filter(memory=memory).earliest("id")
        cited.filter(memory=memory).delete()
        later = list(memory.evidence.filter(pk__gt=first.pk))
        if later:  # should that be retracted too, it must not bring back what this did
            Evidence.objects.filter(pk=later[0].pk).update(before=first.before)
        if first.before and Scope.of(memory) == scope and not _is_settled(memory, first, later):
            _recount(memory, first, later)
            if not (memory.strength or memory.is_curated or memory.evidence.exists()):
                lifecycle.make_retired(memory)
                lifecycle.cite(memory, cause, why, supports=False)
    return [memory for memory in memories if memory.status != statuses[memory]]


def _is_settled(memory: Memory, first: Evidence, later: Sequence[Evidence]) -> bool:
    """Whether something that outranks a count has happened since: an admin's word, a request, or a merge."""
    is_reviewed = memory.reviewed_at is not None and memory.reviewed_at > first.created_at
    is_merged = memory.superseded_by_id is not None and not memory.topic
    has_word = any(one.task_id is None or one.quote.startswith(ASKED) for one in later)
    return memory.pinned or is_reviewed or is_merged or has_word


def _recount(memory: Memory, first: Evidence, later: Sequence[Evidence]) -> None:
    """Starts from the standing before `first`, and counts the later evidence again."""
    for name, value in (first.before or {}).items():
        setattr(memory, name, value)
    last_said = dict(memory.evidence.filter(pk__lt=first.pk).values_list("task_id", "supports"))
    for one in later:
        one.before = lifecycle.standing_of(memory)
        one.save(update_fields=["before"])
        if last_said.get(one.task_id) != one.supports:
            _count(memory, supports=one.supports)
        last_said[one.task_id] = one.supports
    if memory.status != Status.ACTIVE:
        memory.superseded_by_id = memory.superseded_by_id if memory.status == Status.RETIRED else None
        memory.save()
        word_index.remove(memory)
    elif rival := lifecycle.active_rivals(memory).first():
        lifecycle.make_retired(memory, superseded_by=rival)
    else:
        strength = memory.strength
        lifecycle.make_active(memory)
        memory.strength = strength
        memory.save()


def _count(memory: Memory, *, supports: bool) -> None:
    """As `strengthen` and `weaken`, but it stores nothing and unseats no rival."""
    memory.strength = min(max(memory.strength + (1 if supports else -1), 0), FULL_STRENGTH)
    is_revived = supports and memory.status == Status.RETIRED and not memory.is_curated
    if memory.strength == FULL_STRENGTH:
        memory.status = Status.ACTIVE
    elif is_revived or (memory.strength == 0 and memory.status == Status.ACTIVE):
        memory.status = Status.CANDIDATE
