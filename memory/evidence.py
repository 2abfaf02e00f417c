from dataclasses import asdict, dataclass

from django.utils.text import Truncator

from memory.models import Evidence, Memory

MAX_QUOTE = 300


@dataclass(frozen=True)
class Citation:
    """An event in a task's journal, and the person behind it."""

    task_id: int
    event_seq: int
    author_id: int | None


def is_cited(citation: Citation, memories: list[Memory]) -> bool:
    return Evidence.objects.filter(memory__in=memories, task_id=citation.task_id, event_seq=citation.event_seq).exists()


def cite(memory: Memory, citation: Citation, quote: str, *, supports: bool) -> bool:
    """Record the evidence, and say whether it counts: a task that repeats itself is heard once."""
    previous = memory.evidence.filter(task_id=citation.task_id).last()
    memory.evidence.create(**asdict(citation), quote=Truncator(quote).chars(MAX_QUOTE), supports=supports)
    return previous is None or previous.supports != supports
