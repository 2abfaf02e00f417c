"""How a memory gains and loses its status. Callers are in a transaction, and have locked it with its rivals."""

from django.db import connection
from django.db.models import QuerySet

from memory import index
from memory.models import Memory
from memory.models.memory import MAX_TEXT
from memory.scope import Scope

FULL_STRENGTH = 3
LEARNING_LOCK = 0x6D656D6F  # "memo"


def take_turn() -> None:
    """For a transaction that will lock several memories in no set order. On SQLite all writers take turns anyway."""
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
    if is_ready and not _active_rivals(memory).filter(pinned=True).exists():
        make_active(memory)


def weaken(memory: Memory) -> None:
    """One exception does not unseat an active memory: it takes as many tasks as it took to learn."""
    if memory.pinned:
        return
    memory.strength = max(memory.strength - 1, 0)
    if memory.strength == 0 and memory.status == Memory.Status.ACTIVE:
        memory.status = Memory.Status.CANDIDATE
        index.remove(memory)
    memory.save()


def make_active(memory: Memory) -> None:
    for rival in _active_rivals(memory):
        make_retired(rival, superseded_by=memory)
    memory.status, memory.strength, memory.superseded_by = Memory.Status.ACTIVE, FULL_STRENGTH, None
    memory.save()
    index.remove(memory)
    index.add(memory)


def reword(memory: Memory, text: str, **fields: object) -> None:
    """Learning's own change. A text that a person wrote stays, and so does a model's wording of this very text."""
    if text not in (memory.text, memory.worded_from) and not memory.is_reworded:
        if memory.text:
            memory.versions.create(fields=memory.snapshot())
        memory.text, memory.worded_from = text[:MAX_TEXT], ""
    for name, value in fields.items():
        setattr(memory, name, value)
    memory.save()
    if memory.status == Memory.Status.ACTIVE:
        index.remove(memory)
        index.add(memory)


def make_retired(memory: Memory, superseded_by: Memory | None = None) -> None:
    """Its strength goes too, so only new evidence can bring it back."""
    memory.status, memory.strength, memory.superseded_by = Memory.Status.RETIRED, 0, superseded_by
    memory.save()
    index.remove(memory)


def _active_rivals(memory: Memory) -> QuerySet[Memory]:
    rivals = Scope.of(memory).own().filter(topic=memory.topic, status=Memory.Status.ACTIVE).exclude(pk=memory.pk)
    return rivals if memory.topic else rivals.none()
