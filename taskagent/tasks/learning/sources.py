"""What a memory cites."""

from memory.evidence import Citation
from taskagent.tasks.models import Event


def citing(event: Event) -> Citation:
    return Citation(event.task_id, event.seq, event.actor_id)
