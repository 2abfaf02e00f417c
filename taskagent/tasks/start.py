"""Marks a locked task's next step as running, which commits the intent before the call. Or else the task waits."""

from datetime import timedelta

from django.utils import timezone

from approvals import gate
from approvals.models import Action, Pause
from taskagent.tasks import drift, questions
from taskagent.tasks.in_hand import InHand
from taskagent.tasks.journal import Kind, describe, record
from taskagent.tasks.lease import release
from taskagent.tasks.lifecycle import close
from taskagent.tasks.models import Step, Task
from taskagent.tasks.moves import Move, SecondLook
from taskagent.tasks.phrases import say
from taskagent.tasks.remembering import held_until
from taskagent.tasks.settle import give_up
from taskagent.tasks.stock_phrases import recognised
from taskagent.tasks.teamwork import teamwork

OUTSIDE_PATIENCE = timedelta(hours=1)


def start_next_step(in_hand: InHand, move: Move | None) -> Step | None:
    """The step to run now, if there is one. Lets go of the task if it has to wait."""
    task = in_hand.task
    if Pause.objects.exists():
        release(task, wake_at=timezone.now())
        return None
    if task.has_ended or task.paused_by_id:
        release(task, wake_at=None)
        return None
    while step := in_hand.next_step():
        if _park_if_blocked(task, step) or _needs_second_look(step, move):
            return None
        if start(task, step):
            return step
    return None


def start(task: Task, step: Step) -> bool:
    """False if a rule has come to deny it. Outside agents' claims come through here too."""
    action = step.action
    why = "" if step.is_observed else gate.denial(action)
    if not why:
        gate.start(action, answer_by=timezone.now() + OUTSIDE_PATIENCE if task.is_outside else None)
        record(task, Kind.STARTED, say("{tool} started.", tool=action.tool), step=step, revision=action.revision.number)
    elif action.status == Action.Status.UNKNOWN:
        give_up(task, step)
    else:
        gate.deny(action, why)
        close(step)
        record(
            task,
            Kind.DENIED,
            say("{call} is now denied. {why}", call=describe(action), why=recognised(why)),
            step=step,
            why=why,
        )
    return not why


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


def _needs_second_look(step: Step, move: Move | None) -> bool:
    """Its preview cannot be made under the lock, so that is the loop's next move."""
    return drift.is_possible(step) and not (isinstance(move, SecondLook) and move.step_id == step.pk)
