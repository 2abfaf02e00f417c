"""What a decision has left in memory, for the answer to whoever made it."""

from typing import NamedTuple

from approvals.models import Action
from memory.entries.teaching import Teaching
from memory.models import Memory
from taskagent.tasks.learning.cursor import learn
from taskagent.tasks.learning.from_now_on import memories_from, request_in, teachings_in
from taskagent.tasks.models import Step


class Remembered(NamedTuple):
    memories: list[Memory]
    missing: list[Teaching]  # asked for, and not in force: the call still waits for votes, or the timeline says why


def remembered_from(step: Step) -> Remembered:
    """Call it after the decision's commit. It does the task's learning now, so that the next task has the memory."""
    is_corrected = step.action.is_edited or step.action.status == Action.Status.REJECTED
    if not (request := request_in(step) if is_corrected else None):
        return Remembered([], [])
    if step.action.status == Action.Status.PENDING:
        return Remembered([], teachings_in(request))
    learn(step.task_id)
    memories = memories_from(request)
    keys = {memory.key for memory in memories}
    return Remembered(memories, [one for one in teachings_in(request) if one.key not in keys])
