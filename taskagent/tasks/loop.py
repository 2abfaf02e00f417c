"""The one loop: next move, gate, tool, journal.

A step takes two commits. The first stores the move and the intent to run; the second stores the outcome.
Models and tools are called between them, with no transaction open.
"""

import logging
import threading
import time
from contextlib import suppress
from typing import Any

from django.db import InterfaceError, OperationalError, connection
from django.utils import timezone
from tenacity import retry, retry_if_exception_type, stop_after_delay, wait_fixed

from approvals.models import Action, Pause
from taskagent.tasks import drift, model_driver, outcomes, questions, skill_driver
from taskagent.tasks.journal import Kind, changing, one_line, record
from taskagent.tasks.lease import Lease, LeaseLost, release
from taskagent.tasks.lifecycle import end
from taskagent.tasks.models import Step, Task
from taskagent.tasks.moves import Calls, End, HandOver, Move, SecondLook, TryLater
from taskagent.tasks.perform import perform
from taskagent.tasks.present import present
from taskagent.tasks.propose import look_again
from taskagent.tools.llm.conversation import Reply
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
    if interrupted := Step.objects.filter(task=lease.task_id, is_open=True, action__status=Action.Status.RUNNING):
        with lease.changing() as task:
            for step in interrupted.all():
                outcomes.settle(task, step, outcomes.Lost("The worker stopped before the tool answered."))
    deadline = time.monotonic() + TURN_SECONDS
    while _advance(lease):
        if time.monotonic() > deadline or stopping.is_set():
            with lease.changing() as task:
                release(task, wake_at=timezone.now())
            return


def _advance(lease: Lease) -> bool:
    """Takes the task one step further. False once the lease has been let go."""
    seen = Task.objects.select_related("agent", "type", "skill").get(pk=lease.task_id)
    move = _next_move(seen)
    with lease.changing() as task:
        if isinstance(move, Calls | End) and move.reply:
            for warning in move.warnings:
                record(task, Kind.WARNING, warning)
            _account_for(task, move.reply)
        if move and not task.has_ended and task.nudges == seen.nudges:
            _apply(task, move)
        step = _start_next_step(task, move) if task.lease_until else None
    if step:
        _store(lease, step, perform(task, step))
    return task.lease_until is not None


def _next_move(task: Task) -> Move | None:
    if task.has_ended:
        return None
    if step := task.next_step():
        return SecondLook(step.pk, look_again(step)) if drift.is_possible(step) else None
    if Pause.objects.exists():
        return None
    if task.driver == Task.Driver.SKILL and task.skill:
        return skill_driver.next_move(task, task.skill)
    return model_driver.next_move(task)


def _apply(task: Task, move: Move) -> None:
    task.faults = task.faults + 1 if isinstance(move, TryLater) else 0
    match move:
        case SecondLook(step_id, proposal):
            drift.compare(task, task.steps.with_actions().get(pk=step_id), proposal)
        case Calls(wanted) if task.step_count + len(wanted) > task.max_steps:
            questions.ask_for_more_steps(task)
        case Calls(wanted):
            turn, skill_id = task.step_count + 1, task.skill_id if task.driver == Task.Driver.SKILL else None
            for call in wanted:
                step = present(task, call.proposal, reason=call.reason, label=call.label, turn=turn, skill_id=skill_id)
                step.preferences.add(*call.preferences)
        case End(status, result):
            end(task, status, result)
        case HandOver(reason):
            task.driver = Task.Driver.MODEL
            record(task, Kind.HANDED_OVER, f"The model takes over from the skill. {reason}", reason=reason)
        case TryLater(error) if task.faults >= outcomes.MAX_ATTEMPTS:
            if not task.has_ended:
                end(task, Task.Status.FAILED, error)
            release(task, wake_at=None)
        case TryLater(error, retry_after):
            at = outcomes.back_off(task.faults, retry_after)
            record(task, Kind.RETRYING, f"The task will try again. {error}", error=error, at=at.isoformat())
            release(task, wake_at=at)


def _start_next_step(task: Task, move: Move | None) -> Step | None:
    """The step to run now, if there is one. Lets go of the task if it has to wait."""
    if Pause.objects.exists():
        release(task, wake_at=timezone.now())
        return None
    while not task.has_ended and (step := task.next_step()):
        if not step.is_cleared:
            release(task, wake_at=None)
            return None
        if step.not_before and step.not_before > timezone.now():
            release(task, wake_at=step.not_before)
            return None
        if drift.is_possible(step) and not (isinstance(move, SecondLook) and move.step_id == step.pk):
            return None
        if outcomes.start(task, step):
            return step
    if task.has_ended:
        release(task, wake_at=None)
    return None


@retry(
    retry=retry_if_exception_type((OperationalError, InterfaceError)),
    stop=stop_after_delay(STORE_SECONDS),
    wait=wait_fixed(0.5),
    before_sleep=lambda _: connection.close(),
    reraise=True,
)
def _store(lease: Lease, started: Step, outcome: outcomes.Outcome) -> None:
    """The one write that a replaced worker may still make, since only it knows what happened."""
    with changing(lease.task_id) as task:
        step = task.steps.with_actions().get(pk=started.pk)
        if step.action.status == Action.Status.RUNNING and step.action.attempts == started.action.attempts:
            outcomes.settle(task, step, outcome)
        else:
            outcomes.settle_late(task, step, outcome)
    if task.epoch != lease.epoch:
        raise LeaseLost


def _account_for(task: Task, reply: Reply) -> None:
    task.model_calls += 1
    task.input_tokens += reply.input_tokens
    task.output_tokens += reply.output_tokens
    task.cost += reply.cost
    wanted = ", ".join(call.tool for call in reply.calls)
    summary = f"The model wants to call {wanted}." if wanted else "The model gave its result."
    usage: dict[str, Any] = {
        "input_tokens": reply.input_tokens,
        "output_tokens": reply.output_tokens,
        "cost": float(reply.cost),
    }
    record(task, Kind.REPLIED, summary, model=reply.model, reasoning=one_line(reply.reasoning[:2000]), **usage)
