"""The one loop: next move, gate, tool, journal.

`_advance` is one time round. A step takes two commits: the first stores the move and the intent to run, and the second
stores the outcome. Models and tools are called outside them, with no transaction open.
"""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import NamedTuple

from django.db import InterfaceError, InternalError, OperationalError, connection
from django.utils import timezone
from tenacity import retry, retry_if_exception_type, stop_after_attempt, stop_after_delay, wait_fixed

from approvals.models import Action
from approvals.phrases import say
from taskagent.lanes import is_crowded, stopping, work_clock
from taskagent.tasks.engine import guards, questions
from taskagent.tasks.engine.drivers import Driver, driver_of
from taskagent.tasks.engine.drivers.skill import take_over
from taskagent.tasks.engine.execute import may_start_at_once, perform, start_next_step
from taskagent.tasks.engine.gate.clearance import look_before_start
from taskagent.tasks.engine.gate.dependencies import first_look
from taskagent.tasks.engine.gate.present import admit, place_of, present, present_turn
from taskagent.tasks.engine.gate.propose import folder_for, propose, tools_for
from taskagent.tasks.engine.gate.verdict import judge_ahead
from taskagent.tasks.engine.guards import account_for
from taskagent.tasks.engine.journal import Kind, changing, record, recording_together
from taskagent.tasks.engine.lease import TASKS_WITH_NOTES, Lease, LeaseLost, release
from taskagent.tasks.engine.lifecycle import end
from taskagent.tasks.engine.model_faults import next_attempt_at
from taskagent.tasks.engine.moves import (
    Again,
    Calls,
    Coordinate,
    End,
    FirstLook,
    Fold,
    HandOver,
    Move,
    OverBudget,
    SecondLook,
    SkillChosen,
    Stuck,
    TryLater,
    Wanted,
)
from taskagent.tasks.engine.outcomes import Lost, Outcome
from taskagent.tasks.engine.settle import settle, settle_late
from taskagent.tasks.engine.skills.pinning import take_models_choice
from taskagent.tasks.models import LockedTask, Step, Task
from taskagent.tasks.working_memory import notes
from taskagent.tools.interruption import Interrupted
from taskagent.tools.llm.errors import ReplyInterrupted

SLICE_SECONDS = 5  # after this long, a task gives up its thread if another task waits for one
STORE_SECONDS = 120  # how long an outcome waits for the database to come back
logger = logging.getLogger(__name__)


class Started(NamedTuple):
    step: Step
    is_only_open: bool  # whether no other step of its task was open when it started


def work(task_id: int) -> None:
    """The job that claims a due task, and works on it until it waits, ends or has to make room."""
    _claim(task_id, may_make_moves=True)


def run_approved(task_id: int) -> None:
    """The job for a due task that has open steps. It runs those, and leaves the next move to `work`.

    So it never waits for a model, and no task that does can keep an approved call from starting.
    """
    _claim(task_id, may_make_moves=False)


def _claim(task_id: int, *, may_make_moves: bool) -> None:
    lease = None if stopping.is_set() else Lease.claim(task_id)
    if lease is None:
        return
    with lease.renewed(), suppress(LeaseLost):
        try:
            _work_a_slice(lease, may_make_moves)
        except LeaseLost:
            raise
        except Interrupted as stop:
            with lease.changing() as task:
                if isinstance(stop, ReplyInterrupted):
                    guards.account_for_lost_reply(task, stop.billed)
                release(task, wake_at=timezone.now())
        except Exception as error:
            logger.exception("Task %s met a fault of our own", task_id)
            with lease.changing() as task:
                _apply(task, TryLater(task.config.scrub(f"Something went wrong inside taskagent: {error!r}")))


def _work_a_slice(lease: Lease, may_make_moves: bool) -> None:
    _settle_interrupted(lease)
    deadline = time.monotonic() + SLICE_SECONDS
    drivers: dict[str, Driver] = {}
    while lease.task.lease_until:
        driver = drivers.setdefault(lease.task.driver, driver_of(lease.task))
        _advance(lease, driver if may_make_moves else None)
        has_work = may_make_moves or lease.task.open_from is not None
        must_make_room = stopping.is_set() or (time.monotonic() > deadline and is_crowded())
        is_spent = lease.interruption.is_requested  # it would stop the calls of a task that was revived meanwhile
        if lease.task.lease_until and (must_make_room or is_spent or not has_work):
            with lease.changing() as task:
                release(task, wake_at=timezone.now())


def _settle_interrupted(lease: Lease) -> None:
    """Settles as lost any call that was running when the last worker lost the task."""
    if lease.task.open_steps().filter(action__status=Action.Status.RUNNING).exists():
        with lease.changing() as task:
            for step in task.open_steps().filter(action__status=Action.Status.RUNNING):
                settle(task, step, Lost(say("The worker stopped before the tool answered.")))


def _advance(lease: Lease, driver: Driver | None) -> None:
    """Takes the task one step further, or lets the lease go."""
    if started := _begin_step(lease, driver):
        began = work_clock()
        outcome = perform(lease.task, started.step)
        _finish_step(lease, started, outcome, work_clock() - began)


def _begin_step(lease: Lease, driver: Driver | None) -> Started | None:
    """Works out the next move, and makes the first commit."""
    began, seen = work_clock(), lease.task
    move = _next_move(seen, driver)
    judge_ahead(seen, move.proposals if move else [])
    with _paid_for_if_replaced(lease, move), lease.changing() as task, recording_together(task):
        task.worked_seconds += work_clock() - began
        if move and move.reply:
            account_for(task, move.reply)
        is_current = not task.has_ended and task.move_version == seen.move_version
        presented = _apply(task, move) if move and is_current else []
        if move and move.exchange and not task.has_ended:
            notes.keep_exchange(task, move.exchange, presented[0] if presented else None)
        step = start_next_step(task, move, presented) if task.lease_until else None
    return Started(step, is_only_open=presented == [step]) if step else None


@contextmanager
def _paid_for_if_replaced(lease: Lease, move: Move | None) -> Iterator[None]:
    """A worker that has been replaced makes no move, but the provider charges for its reply all the same."""
    try:
        yield
    except LeaseLost:
        if move and move.reply:
            with changing(lease.task_id) as task:
                account_for(task, move.reply)
        raise


def _next_move(task: Task, driver: Driver | None) -> Move | None:
    """The next move, or None if the task may not move or its next step waits for a person. No lock is held."""
    if task.has_ended or task.paused_by_id:
        return None
    if step := task.next_step():
        if step.is_queued:
            return first_look(task, step)
        return SecondLook(step.action.revision.pk, look_before_start(step)) if step.is_cleared else None
    if task.config.pause or driver is None:
        return None
    return _corrected_call(task) or driver.next_move(task)


def _corrected_call(task: Task) -> Calls | None:
    """The first move of a task that redoes a step with other arguments. It passes the gate like any call."""
    step = task.redoes if task.corrected_args is not None else None
    if step is None or task.step_count >= step.number:
        return None
    proposal = propose(task.config, tools_for(task), step.action.tool, task.corrected_args, folder_for(task))
    proposal = replace(proposal, based_on=step.action.revision)
    is_skills = task.driver == Task.Driver.SKILL
    return Calls([Wanted(proposal, step.label, step.action.reason, skill_id=step.skill_id if is_skills else None)])


def _apply(task: LockedTask, move: Move) -> list[Step]:
    """Makes the move, and returns the steps of any calls that it presented."""
    task.faults = task.faults + 1 if isinstance(move, TryLater) else 0
    for warning in move.warnings:
        record(task, Kind.WARNING, warning)
    if isinstance(move, Calls) and guards.spent(task, len(move.wanted)):
        move = OverBudget(len(move.wanted))
    match move := driver_of(task).adapt(move):
        case Calls(wanted, offer):
            task.offer = task.offer if offer is None else dict(offer)
            may_start = may_start_at_once(task, wanted[0].proposal.call.tool)
            return present_turn(task, wanted, may_start=may_start, exchange=move.exchange)
        case FirstLook(looks):
            admit(task, looks)
        case Fold():
            notes.fold(task, move)
        case HandOver():
            take_over(task, move)
        case Again(step_id, proposal):
            failed = task.history().get(pk=step_id)
            return [present(task, proposal, reason=failed.action.reason, **place_of(failed))]
        case SkillChosen(plan):
            take_models_choice(task, plan)
        case OverBudget(steps_wanted):
            questions.ask_for_budget(task, guards.spent(task, steps_wanted))
        case Stuck(trouble):
            questions.ask_for_help(task, trouble)
        case TryLater():
            _try_later(task, move)
        case Coordinate(act):
            act(task)
        case End(status, result):
            end(task, status, result)
    return []


def _try_later(task: LockedTask, move: TryLater) -> None:
    """Backs off. Once the attempts are used up, a task with work to lose asks a person, and one without it fails."""
    wake_at = None
    if task.faults < move.attempts:
        wake_at = next_attempt_at(task.faults, move.retry_after)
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
def _finish_step(lease: Lease, started: Started, outcome: Outcome, seconds: float) -> None:
    """Makes the second commit. A worker that has been replaced may still do so, since only it knows what happened."""
    step, seen = started.step, lease.task
    with changing(lease.task_id, TASKS_WITH_NOTES) as task:
        # Someone else has changed the task, or a try that was rolled back has changed the step in memory.
        if task.last_seq != seen.last_seq or step.action.status != Action.Status.RUNNING:
            task.refresh_from_db()  # the lock's snapshot may be a moment older than that change, and its note with it
            step = task.step(step.pk)
        task.worked_seconds += seconds
        if step.action.status == Action.Status.RUNNING and step.action.attempts == started.step.action.attempts:
            settle(task, step, outcome)
        else:
            settle_late(task, step, outcome)
        if started.is_only_open and not step.is_open and task.move_version == seen.move_version:
            task.open_from = None
        config = task.config
    if task.epoch != lease.epoch:
        raise LeaseLost
    lease.keep(task, config)
