"""How a memory gains evidence, and with it gains or loses its status.

Whoever changes a memory is in a transaction, and has called `lock` on it.
"""

from dataclasses import dataclass
from typing import Any

from django.db import connection
from django.db.models import QuerySet
from django.utils.text import Truncator

from memory.entries import word_index
from memory.entries.scope import Scope
from memory.models import Evidence, Memory, Spent
from memory.models.memory import MAX_TEXT

MAX_QUOTE = 300
FULL_STRENGTH = 3
LEARNING_LOCK = 0x6D656D6F  # "memo"


@dataclass(frozen=True)
class Citation:
    """An event in a task's journal, and the person behind it."""

    task_id: int
    event_seq: int
    author_id: int | None


def is_cited(citation: Citation, memories: list[Memory]) -> bool:
    return Evidence.objects.filter(memory__in=memories, task_id=citation.task_id, event_seq=citation.event_seq).exists()


def is_spent(key: str, citation: Citation) -> bool:
    """Whether this task taught a memory with this key that has since been deleted."""
    return Spent.objects.filter(key=key, task_id=citation.task_id).exists()


def standing_of(memory: Memory) -> dict[str, Any]:
    """All that evidence can change about it."""
    return {name: getattr(memory, name) for name in ("status", "strength", "taught_by_id", "is_curated")}


def cite(memory: Memory, citation: Citation, quote: str, *, supports: bool) -> bool:
    """Records the evidence, and says whether it counts: a task that repeats itself counts once."""
    previous = memory.evidence.filter(task_id=citation.task_id).last()
    details: dict[str, Any] = {
        "author_id": citation.author_id,
        "quote": Truncator(quote).chars(MAX_QUOTE),
        "supports": supports,
    }
    details["before"] = standing_of(memory)
    _, is_new = memory.evidence.get_or_create(task_id=citation.task_id, event_seq=citation.event_seq, defaults=details)
    return is_new and (previous is None or previous.supports != supports)


def lock_learning() -> None:
    """Takes the lock for a transaction that will lock memories in no set order. SQLite has one writer anyway."""
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute("SELECT pg_advisory_xact_lock(%s)", [LEARNING_LOCK])


def lock_topic(scope: Scope, topic: str) -> list[Memory]:
    return list(scope.own().filter(topic=topic).order_by("id").select_for_update(no_key=True))


def lock(memory: Memory) -> None:
    if memory.topic:
        lock_topic(Scope.of(memory), memory.topic)
    memory.refresh_from_db(from_queryset=Memory.objects.select_for_update(no_key=True))


def strengthen(memory: Memory) -> None:
    memory.strength = min(memory.strength + 1, FULL_STRENGTH)
    if memory.status == Memory.Status.RETIRED and not memory.is_curated:
        memory.status, memory.superseded_by = Memory.Status.CANDIDATE, None
    memory.save()
    is_ready = memory.strength == FULL_STRENGTH and memory.status != Memory.Status.ACTIVE
    if is_ready and not active_rivals(memory).filter(pinned=True).exists():
        make_active(memory)


def weaken(memory: Memory) -> None:
    """Counts one task against it. To unseat an active memory takes as many tasks as it took to learn."""
    if memory.pinned:
        return
    memory.strength = max(memory.strength - 1, 0)
    if memory.strength == 0 and memory.status == Memory.Status.ACTIVE:
        memory.status = Memory.Status.CANDIDATE
        word_index.remove(memory)
    memory.save()


def make_active(memory: Memory) -> None:
    for rival in active_rivals(memory):
        make_retired(rival, superseded_by=memory)
    memory.status, memory.strength, memory.superseded_by = Memory.Status.ACTIVE, FULL_STRENGTH, None
    memory.save()
    word_index.remove(memory)
    word_index.add(memory)


def reword(memory: Memory, text: str, **fields: object) -> None:
    """Changes it for learning. A text that a person wrote stays, and so does a model's wording of this very text."""
    if text not in (memory.text, memory.worded_from) and not memory.is_reworded:
        if memory.text:
            memory.versions.create(fields=memory.snapshot())
        memory.text, memory.worded_from = text[:MAX_TEXT], ""
    for name, value in fields.items():
        setattr(memory, name, value)
    memory.save()
    if memory.status == Memory.Status.ACTIVE:
        word_index.remove(memory)
        word_index.add(memory)


def make_retired(memory: Memory, superseded_by: Memory | None = None) -> None:
    """Retires it. Its strength goes too, so only new evidence can bring it back."""
    memory.status, memory.strength, memory.superseded_by = Memory.Status.RETIRED, 0, superseded_by
    memory.save()
    word_index.remove(memory)


def active_rivals(memory: Memory) -> QuerySet[Memory]:
    rivals = Scope.of(memory).own().filter(topic=memory.topic, status=Memory.Status.ACTIVE).exclude(pk=memory.pk)
    return rivals if memory.topic else rivals.none()
