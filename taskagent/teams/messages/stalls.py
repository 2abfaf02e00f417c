"""Members that all wait for each other."""

from django.db.models import Max

from taskagent.tasks.models import Task
from taskagent.teams.messages import bus
from taskagent.teams.messages.mailbox import has_nothing_to_read
from taskagent.teams.models import Message, Subtask
from taskagent.teams.plan.talk import WAIT

WARNING = "Everyone who is still at work is waiting, so no message will come. Write to someone, or finish."
CAUSE = "It went on waiting for a message that nobody was left to send."


def waiting(parent: Task) -> list[Subtask]:
    """The running subtasks that only a message can move. No message can be sent while the parent is locked."""
    running = parent.subtasks.filter(state=Subtask.State.RUNNING, child__steps__is_open=True)
    candidates = running.filter(child__steps__action__tool=WAIT).filter(child__paused_by=None).distinct()
    return [one for one in candidates.select_related("child") if _waits(one.child)]


def break_stall(parent: Task) -> list[Subtask]:
    """For a locked parent that can start nothing more. Warns those who wait, and gives those warned in vain."""
    stalled = waiting(parent)
    if not stalled or len(stalled) < parent.subtasks.filter(state=Subtask.State.RUNNING).count():
        return []
    if parent.messages.filter(awaits_answer=True).exists():
        return []
    last_word = parent.messages.exclude(sender=Message.RUNTIME).aggregate(pk=Max("pk", default=0))["pk"]
    warnings = parent.messages.filter(sender=Message.RUNTIME, pk__gt=last_word)
    unwarned = [one for one in stalled if not warnings.filter(read_in__task=one.child_id).exists()]
    for subtask in unwarned:
        bus.announce(parent, str(subtask), WARNING)
    return [] if unwarned else stalled


def _waits(member: Task | None) -> bool:
    step = member.next_step() if member else None
    return step is not None and has_nothing_to_read(step)
