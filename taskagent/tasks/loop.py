"""The one loop: next move, gate, tool, journal.

`_advance` is one time round. A step takes two commits: the first stores the move and the intent to run, and the second
stores the outcome. Models and tools are called outside them, with no transaction open.
"""

import logging
import threading
import time
from contextlib import suppress

from django.db import InterfaceError, InternalError, OperationalError, connection
from django.db.models import QuerySet
from django.utils import timezone
from tenacity import retry, retry_if_exception_type, stop_after_attempt, stop_after_delay, wait_fixed

from approvals.models import Action, Pause
from taskagent.compiled import compiled
from taskagent.tasks import guards, model_driver, questions
from taskagent.tasks.accounting import account_for
from taskagent.tasks.clearance import look_before_start
from taskagent.tasks.in_hand import InHand
from taskagent.tasks.journal import Kind, changing, record, recording_together
from taskagent.tasks.lease import Lease, LeaseLost, release
from taskagent.tasks.lifecycle import end
from taskagent.tasks.models import Step, Task
from taskagent.tasks.moves import (
    Again,
    Aided,
    Calls,
    Coordinate,
    End,
    Fold,
    HandOver,
    Move,
    OverBudget,
    SecondLook,
    Stuck,
    TryLater,
)
from taskagent.tasks.outcomes import Lost, Outcome
from taskagent.tasks.perform import perform
from taskagent.tasks.phrases import say
from taskagent.tasks.present import place_of, present, present_turn
from taskagent.tasks.propose import tools_for
from taskagent.tasks.redo import corrected_call
from taskagent.tasks.settle import MAX_ATTEMPTS, back_off, settle, settle_late
from taskagent.tasks.skills import aid as skill_aid
from taskagent.tasks.skills import driver as skill_driver
from taskagent.tasks.skills.pinning import take_aid
from taskagent.tasks.skills.takeover import take_over
from taskagent.tasks.start import start_next_step
from taskagent.tasks.stock_phrases import WORKER_STOPPED
from taskagent.tasks.teamwork import teamwork
from taskagent.tasks.working_memory import notes
from taskagent.tools.scrub import scrubber

TURN_SECONDS = 5  # after this long, a task goes to the back of the queue
STORE_SECONDS = 120  # how long an outcome waits for the database to come back
logger = logging.getLogger(__name__)
stopping = threading.Event()  # set when this process shuts down


def work(task_id: int) -> None:
    lease = None if stopping.is_set() else Lease.claim(task_id)
    if lease is None:
        return
    with lease.renewed(), suppress(LeaseLost):
        try:
            _take_a_turn(lease)
        except LeaseLost:
            raise
        except Exception as error:
            logger.exception("Task %s met a fault of our own", task_id)
            with lease.changing() as task:
                _apply(task, TryLater(scrubber()(f"Something went wrong inside taskagent: {error!r}")))


def _take_a_turn(lease: Lease) -> None:
    if _interrupted(lease.task_id):
        with lease.changing() as task:
            for step in _interrupted(task.pk):
                settle(task, step, Lost(WORKER_STOPPED))
    deadline = time.monotonic() + TURN_SECONDS
    in_hand = InHand(_task(lease.task_id)[0])
    while _advance(lease, in_hand):
        if time.monotonic() > deadline or stopping.is_set():
            with lease.changing() as task:
                release(task, wake_at=timezone.now())
            return


def _advance(lease: Lease, in_hand: InHand) -> bool:
    """Takes the task one step further. False once the lease has been let go."""
    began, seen = time.monotonic(), in_hand.task
    move = _next_move(in_hand)
    with lease.changing() as task, recording_together(task):
        in_hand.catch_up(task)
        task.worked_seconds += time.monotonic() - began
        if move and move.reply:
            account_for(task, move.reply)
        is_current = not task.has_ended and task.nudges == seen.nudges
        presented = _apply(task, move) if move and is_current else []
        in_hand.latest += presented
        step = start_next_step(in_hand, move, presented) if task.lease_until else None
    if step:
        began, in_hand.tools = time.monotonic(), tools_for(task)
        outcome = perform(task, step, in_hand.tools)
        _store(lease, in_hand, step, outcome, time.monotonic() - began)
    return task.lease_until is not None


def _next_move(in_hand: InHand) -> Move | None:
    """With no lock held. None if the task may not move, or its next step waits for a person."""
    task = in_hand.task
    if task.has_ended or task.paused_by_id:
        return None
    if step := in_hand.next_step():
        return SecondLook(step.action.revision.pk, look_before_start(step)) if step.is_cleared else None
    if Pause.objects.exists():
        return None
    if task.driver == Task.Driver.TEAM:
        return teamwork().next_move(task)
    if guards.spent(task):
        return OverBudget()
    if correction := corrected_call(task):
        return correction
    if task.driver == Task.Driver.SKILL:
        return skill_driver.next_move(in_hand)
    if task.awaits_aid:
        return skill_aid.next_move(task)
    return model_driver.next_move(in_hand)


def _apply(task: Task, move: Move) -> list[Step]:
    """Returns the steps of the calls that it presented."""
    task.faults = task.faults + 1 if isinstance(move, TryLater) else 0
    for warning in move.warnings:
        record(task, Kind.WARNING, warning)
    match move:
        case Calls(wanted) if guards.spent(task, len(wanted)):
            questions.ask_for_budget(task, len(wanted))
        case Calls(wanted):
            return present_turn(task, wanted)
        case Fold():
            notes.fold(task, move)
        case HandOver():
            take_over(task, move)
        case Again(step_id, proposal):
            failed = task.history().get(pk=step_id)
            return [present(task, proposal, reason=failed.action.reason, **place_of(failed))]
        case Aided(plan):
            take_aid(task, plan)
        case OverBudget():
            questions.ask_for_budget(task)
        case Stuck(trouble):
            questions.ask_for_help(task, trouble)
        case TryLater():
            _try_later(task, move)
        case Coordinate(act):
            act(task)
        case End(Task.Status.SUCCEEDED, output) if task.is_member:
            teamwork().hand_in(task, output)
        case End(status, result):
            end(task, status, result)
    return []


def _try_later(task: Task, move: TryLater) -> None:
    """Once the attempts are used up, a task with work to lose asks a person, and one without it fails."""
    wake_at = None
    if task.faults < MAX_ATTEMPTS:
        wake_at = back_off(task.faults, move.retry_after)
        record(
            task,
            Kind.RETRYING,
            say("The task will try again. {error}", error=move.error),
            error=move.error,
            at=wake_at.isoformat(),
        )
    elif task.step_count and not task.has_ended and not task.next_step():
        task.faults = 0
        questions.ask_for_help(task, move.error)
    elif not task.has_ended:
        end(task, Task.Status.FAILED, move.error)
    release(task, wake_at=wake_at)


@retry(
    # A worker that froze in here wakes to an InternalError, and its time may have run out meanwhile.
    retry=retry_if_exception_type((OperationalError, InterfaceError, InternalError)),
    stop=stop_after_delay(STORE_SECONDS) & stop_after_attempt(2),
    wait=wait_fixed(0.5),
    before_sleep=lambda _: connection.close(),
    reraise=True,
)
def _store(lease: Lease, in_hand: InHand, started: Step, outcome: Outcome, seconds: float) -> None:
    """The one write that a replaced worker may still make, since only it knows what happened."""
    with changing(lease.task_id) as task:
        task.worked_seconds += seconds
        step = started
        # A try that was rolled back has left its changes on the copy in memory.
        if not in_hand.catch_up(task) or step.action.status != Action.Status.RUNNING:
            in_hand.forget()
            step = task.step(started.pk)
        if step.action.status == Action.Status.RUNNING and step.action.attempts == started.action.attempts:
            settle(task, step, outcome)
        else:
            settle_late(task, step, outcome)
    if task.epoch != lease.epoch:
        raise LeaseLost


@compiled
def _task(task_id: int) -> QuerySet[Task]:
    return Task.objects.select_related("agent", "type").filter(pk=task_id)


@compiled
def _interrupted(task_id: int) -> QuerySet[Step]:
    return Step.objects.filter(task=task_id, is_open=True, action__status=Action.Status.RUNNING)
