"""Members that all wait for messages."""

from django.db.models import Max

from taskagent.tasks.journal import changing
from taskagent.tasks.lifecycle import end
from taskagent.tasks.models import Step, Task
from taskagent.tasks.phrases import say
from taskagent.teams.board import Board, State
from taskagent.teams.failures import ask_about_failures
from taskagent.teams.mesh import stop
from taskagent.teams.messages import bus
from taskagent.teams.messages.mailbox import has_nothing_to_read
from taskagent.teams.models import Message, Subtask
from taskagent.teams.plan.talk import WAIT
from taskagent.teams.reports import take_report

WARNING = "Everyone who is still at work is waiting, so no message will come. Write to someone, or finish."
CAUSE = say("It went on waiting for a message that nobody was left to send.")


def break_stall(board: Board) -> bool:
    """If all who run are waiting, they are warned, and the next time stopped. True if the parent has more to do."""
    waiting = waiting_members(board)
    if len(waiting) < len(board.having(State.RUNNING)):
        return False
    is_mesh = board.team.shape == "mesh"
    if is_mesh and board.having(State.FAILED):  # it may be the one that they wait for
        ask_about_failures(board)
    elif unwarned := _unwarned(board.parent, waiting):
        for subtask in unwarned:
            bus.announce(board.parent, str(subtask), WARNING)
        return False
    elif is_mesh:
        stop(board, list(waiting.values()), CAUSE)
    else:
        for member_id in waiting:
            _fail(board.parent, member_id)
    return True


def waiting_members(board: Board) -> dict[int, Subtask]:
    """By child task. It stays true while the parent is locked, since no message can be sent."""
    running = {one.child_id: one for one in board.having(State.RUNNING) if one.child_id}
    waits = Step.objects.filter(task__in=running, is_open=True, action__tool=WAIT)
    parked = Task.objects.filter(pk__in=waits.values("task"), wake_at=None, paused_by=None).order_by("pk")
    return {one.pk: running[one.pk] for one in parked if (step := one.next_step()) and has_nothing_to_read(step)}


def _unwarned(parent: Task, waiting: dict[int, Subtask]) -> list[Subtask]:
    last_word = parent.messages.exclude(sender=Message.RUNTIME).aggregate(last=Max("pk", default=0))["last"]
    warned = set(parent.messages.filter(pk__gt=last_word).values_list("read_in__task", flat=True))
    return [subtask for member_id, subtask in waiting.items() if member_id not in warned]


def _fail(parent: Task, member_id: int) -> None:
    with changing(member_id) as member:
        if not member.has_ended:
            end(member, Task.Status.FAILED, CAUSE)
        take_report(parent, member)
