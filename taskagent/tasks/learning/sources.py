"""Whose a lesson or a procedure is, and what it cites."""

from memory.evidence import Citation
from memory.scope import Scope
from taskagent.accounts.models import Role
from taskagent.tasks.models import Event, Task


def citing(event: Event) -> Citation:
    return Citation(event.task_id, event.seq, event.actor_id)


def shared_scope(task: Task, task_type: str = "") -> Scope:
    """The team's, if a person ran the task here. What an outside agent reports reaches only its own requester."""
    is_ours = not task.is_outside and task.submitter.role != Role.AGENT
    return Scope(None if is_ours else task.requester_id, task_type)
