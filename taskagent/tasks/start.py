"""Marks a locked task's next step as running, which commits the intent before the call. Or else the task waits."""

from collections.abc import Collection
from datetime import timedelta

from django.utils import timezone

from approvals import gate
from approvals.models import Action, Pause
from taskagent.tasks import questions
from taskagent.tasks.clearance import Answer, enforce
from taskagent.tasks.in_hand import InHand
from taskagent.tasks.journal import Kind, record
from taskagent.tasks.lease import release
from taskagent.tasks.models import Step, Task
from taskagent.tasks.moves import Move, SecondLook
from taskagent.tasks.phrases import say
from taskagent.tasks.remembering import held_until
from taskagent.tasks.teamwork import teamwork

OUTSIDE_PATIENCE = timedelta(hours=1)


def start_next_step(in_hand: InHand, move: Move | None, presented: Collection[Step]) -> Step | None:
    """The step to run now, if there is one. Lets go of the task if it has to wait.

    A step starts only in the transaction that cleared it: as one of those just `presented`, or on a second look.
    Without either the loop goes round, since a look cannot be taken under the lock.
    """
    task = in_hand.task
    if Pause.objects.exists():
        release(task, wake_at=timezone.now())
        return None
    if task.has_ended or task.paused_by_id:
        release(task, wake_at=None)
        return None
    step = in_hand.next_step()
    if step is None or _park_if_blocked(task, step) or not (step in presented or _is_cleared(task, step, move)):
        return None
    start(task, step)
    return step


def start(task: Task, step: Step) -> None:
    """For a step that this transaction has cleared. Outside agents' claims come through here too."""
    action = step.action
    gate.start(action, answer_by=timezone.now() + OUTSIDE_PATIENCE if task.is_outside else None)
    record(task, Kind.STARTED, say("{tool} started.", tool=action.tool), step=step, revision=action.revision.number)


def _is_cleared(task: Task, step: Step, move: Move | None) -> bool:
    if not isinstance(move, SecondLook) or move.revision_id != step.action.revision.pk:
        return False
    return enforce(task, step, move.proposal).answer == Answer.YES


def _park_if_blocked(task: Task, step: Step) -> bool:
    """A step can wait for a person, for its back-off, for its tool's window to end, or for a teammate's message."""
    if not step.is_cleared:
        if step.action.status == Action.Status.UNKNOWN and not step.questions.filter(is_open=True).exists():
            questions.ask_what_happened(task, step)  # the task was revived after the first question lapsed
        release(task, wake_at=None)
    elif step.not_before and step.not_before > timezone.now():
        release(task, wake_at=step.not_before)
    elif until := held_until(task, step):
        release(task, wake_at=until)
    elif task.is_member and teamwork().must_wait(task, step):
        release(task, wake_at=None)
    else:
        return False
    return True
