"""Starts a cleared step, which commits the intent before the call, and then makes the call."""

import logging
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from datetime import timedelta

from django.core.exceptions import ValidationError
from django.utils import timezone

from approvals import gate
from approvals.arguments import conform, with_defaults
from approvals.models import Action, Revision
from approvals.phrases import say
from approvals.undoability import not_at_all
from approvals.values import storable
from taskagent.lanes import waiting
from taskagent.tasks.engine import questions
from taskagent.tasks.engine.drivers import driver_of
from taskagent.tasks.engine.gate.bound import Bound, look_after_rollback
from taskagent.tasks.engine.gate.clearance import Answer, enforce
from taskagent.tasks.engine.gate.propose import folder_for, tools_for
from taskagent.tasks.engine.journal import Kind, record
from taskagent.tasks.engine.lease import release
from taskagent.tasks.engine.moves import Move, SecondLook
from taskagent.tasks.engine.outcomes import Answered, CalledOff, Lost, NotMade, Outcome, RolledBack
from taskagent.tasks.engine.recall import closed_window, wait_for_window
from taskagent.tasks.engine.seen import with_sightings
from taskagent.tasks.engine.settle import MAX_ATTEMPTS
from taskagent.tasks.engine.undo.inverse_record import with_record
from taskagent.tasks.engine.undo.records import Keeper
from taskagent.tasks.engine.vault import Vault, conceal_outcome
from taskagent.tasks.models import LockedTask, Step, Task
from taskagent.tools.config import Config
from taskagent.tools.errors import (
    AnswerTooLarge,
    LocalError,
    NoAnswer,
    NotRecorded,
    ToolError,
    TooManyRows,
    TransientError,
)
from taskagent.tools.interruption import Interrupted, raise_if_interrupted, writing
from taskagent.tools.mcp.pool import why_missing
from taskagent.tools.tool import Grant, Tool
from taskagent.tools.undo.record import PlanChanged

OUTSIDE_PATIENCE = timedelta(hours=1)
logger = logging.getLogger(__name__)


def may_start_at_once(task: Task, tool: str) -> bool:
    """Whether nothing would put off a call of this tool that the gate allowed now."""
    is_paused = task.config.pause or task.paused_by_id
    return not (is_paused or tool in driver_of(task).waiting_tools or closed_window(task, tool))


def start_next_step(task: LockedTask, move: Move | None, presented: Sequence[Step]) -> Step | None:
    """Starts the task's next step and returns it, or lets the task go if it has to wait.

    A step starts only in the transaction that cleared it: it was just `presented`, or the `move` is a second look at
    it. Otherwise nothing starts, and the loop goes round to take that look, which cannot be done under the lock.
    """
    step = next((one for one in presented if one.is_open), None) if presented else task.next_step()
    task.open_from = step.number if step else None
    if step and step in presented and step.action.status == Action.Status.RUNNING:
        _record_start(task, step)
        return step
    if task.config.pause:
        release(task, wake_at=timezone.now())
    elif task.has_ended or task.paused_by_id:
        release(task, wake_at=None)
    elif step and step.is_queued:
        return None  # the loop goes round to inspect it
    elif step and not _park_if_blocked(task, step) and (step in presented or _is_cleared(task, step, move)):
        start(task, step)
        return step
    return None


def start(task: LockedTask, step: Step) -> None:
    """Marks a step that this transaction has cleared as running. Outside agents' claims come through here too."""
    gate.start(step.action, answer_by=timezone.now() + OUTSIDE_PATIENCE if task.is_outside else None)
    _record_start(task, step)


def _record_start(task: LockedTask, step: Step) -> None:
    action = step.action
    record(task, Kind.STARTED, say("{tool} started.", tool=action.tool), step=step, revision=action.revision.number)


def _is_cleared(task: LockedTask, step: Step, move: Move | None) -> bool:
    if not isinstance(move, SecondLook) or move.revision_id != step.action.revision.pk:
        return False
    return enforce(task, step, move.proposal).answer == Answer.YES


def _park_if_blocked(task: LockedTask, step: Step) -> bool:
    """Lets the task go if its step waits for a person, a hold, a back-off, a window's end or a teammate's message."""
    driver = driver_of(task)
    if not step.is_cleared:
        if step.action.status == Action.Status.UNKNOWN and not step.questions.open().exists():
            questions.ask_what_happened(task, step)  # the task was revived after the first question lapsed
        release(task, wake_at=None)
    elif until := step.action.held_until:
        release(task, wake_at=until)
    elif step.not_before and step.not_before > timezone.now():
        release(task, wake_at=step.not_before)
    elif until := wait_for_window(task, step):
        release(task, wake_at=until)
    elif step.action.tool in driver.waiting_tools and driver.must_wait(task, step):
        release(task, wake_at=None)
    else:
        return False
    return True


def perform(task: Task, step: Step) -> Outcome:
    """Calls the tool of a step that has started. No transaction is open."""
    known = list(Vault(task).secrets.values())  # read first, so that no query stands between the call and its outcome
    tools: Mapping[str, Tool] = {}
    keeper = Keeper(step)
    try:
        with nullcontext() if step.action.only_reads else writing():
            tools = tools_for(task)
            outcome = _call(task, step, tools, keeper)
    except Interrupted as stop:
        outcome = _after_interruption(step.action, stop)
    outcome = conceal_outcome(replace(outcome, kept=keeper.kept), known, step.action.revision)
    tool = tools.get(step.action.tool)
    return with_sightings(task, step, with_record(step, outcome, tool), tool)


def _after_interruption(action: Action, stop: Interrupted) -> Outcome:
    if action.only_reads:
        return CalledOff(say("It was stopped when the task was cancelled."))
    if stop.may_have_acted:
        return Lost(say("It was under way when the task was cancelled, and was interrupted."))
    return CalledOff(say("It was stopped when the task was cancelled, and changed nothing."))


def _call(task: Task, step: Step, tools: Mapping[str, Tool], keeper: Keeper) -> Outcome:
    name, revision, scrub = step.action.tool, step.action.revision.exact, task.config.scrub
    tool = tools.get(name)
    if tool is None:
        return _without_tool(task.config, name)
    if tool.schema != revision.schema and not _means_the_same(revision, tool):
        changed = f"The tool {name} has changed since the call was approved. Make the call again."
        return Answered(error=changed, is_local=True)
    try:
        if (to := tool.destination(revision.args)) and revision.destination not in (None, to.as_json()):
            return NotMade("Its connection was changed just as it was to run.", is_local=True)
        grant = Grant(folder_for(task, revision.files), revision.facts, revision.preview, step.pk, keep=keeper)
        if bound := Bound.of(task, step):
            grant = replace(grant, permits=bound.permits)
        raise_if_interrupted()
        with waiting():
            result = tool.run(revision.args, grant)
        images = [replace(one, name=scrub(one.name)) for one in grant.images]
        return Answered(scrub(storable(result)), images=images, overruns=grant.overruns)
    except TooManyRows as overrun:
        return RolledBack(overrun.args[0], look_after_rollback(step, overrun.found))
    except NotRecorded as error:
        if error.may_work_later and step.action.attempts < MAX_ATTEMPTS:
            return NotMade(error.args[0], is_local=True)
        return RolledBack(error.args[0], look_after_rollback(step, {}).promising(not_at_all(error.reason)))
    except PlanChanged:
        if (look := look_after_rollback(step, {})).problem:
            return Answered(error=look.problem, is_local=True)
        return RolledBack(say("What it would change is no longer what was approved."), look)
    except TransientError as fault:
        return NotMade(scrub(str(fault)), fault.retry_after)
    except AnswerTooLarge as error:
        return Answered(error=scrub(str(error))) if step.action.only_reads else Lost(scrub(str(error)))
    except NoAnswer as error:
        return Lost(scrub(str(error)))
    except ToolError as error:
        return Answered(error=scrub(str(error)) or "The tool gave no reason.", is_local=isinstance(error, LocalError))
    except Exception as error:
        logger.exception("The tool %s broke", name)
        return Lost(scrub(f"The tool broke: {error!r}"))


def _without_tool(config: Config, name: str) -> Outcome:
    fault = why_missing(name) or TransientError(f"The tool {name} is not available to this agent now.")
    words = config.scrub(str(fault))
    if isinstance(fault, TransientError):
        return NotMade(words, fault.retry_after, is_local=True)
    return Answered(error=words, is_local=True)


def _means_the_same(approved: Revision, tool: Tool) -> bool:
    """Whether the approved arguments still fit the tool's schema, and leave nothing to a new default."""
    try:
        fits = conform(approved.args, tool.schema) == approved.args
        return fits and with_defaults(approved.args, tool.schema) == approved.judged_args
    except ValidationError:
        return False
