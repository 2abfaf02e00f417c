from dataclasses import dataclass

from django.utils.text import Truncator

from memory.models import Evidence, Memory, Spent

MAX_QUOTE = 300


@dataclass(frozen=True)
class Citation:
    """An event in a task's journal, and the person behind it."""

    task_id: int
    event_seq: int
    author_id: int | None


def is_cited(citation: Citation, memories: list[Memory]) -> bool:
    return Evidence.objects.filter(memory__in=memories, task_id=citation.task_id, event_seq=citation.event_seq).exists()


def is_spent(key: str, citation: Citation) -> bool:
    return Spent.objects.filter(key=key, task_id=citation.task_id).exists()


def cite(memory: Memory, citation: Citation, quote: str, *, supports: bool) -> bool:
    """Record the evidence, and say whether it counts: a task that repeats itself is heard once."""
    previous = memory.evidence.filter(task_id=citation.task_id).last()
    details = {"author_id": citation.author_id, "quote": Truncator(quote).chars(MAX_QUOTE), "supports": supports}
    _, is_new = memory.evidence.get_or_create(task_id=citation.task_id, event_seq=citation.event_seq, defaults=details)
    return is_new and (previous is None or previous.supports != supports)
