"""Enters a call's outcome in its task: it is finished, tried again, or left for a person to settle."""

from datetime import datetime, timedelta
from typing import Any

from django.utils import timezone

from approvals import gate
from approvals.models import Action
from approvals.phrases import say
from taskagent.tasks.engine import questions
from taskagent.tasks.engine.find_tools import FindTools
from taskagent.tasks.engine.gate.bound import return_to_gate
from taskagent.tasks.engine.journal import Kind, audit_step, describe, record
from taskagent.tasks.engine.lifecycle import plan_purge, resume, withdraw
from taskagent.tasks.engine.offer import add_found
from taskagent.tasks.engine.outcomes import Answered, CalledOff, Lost, NotMade, Outcome, RolledBack
from taskagent.tasks.engine.recall import recall_lessons
from taskagent.tasks.engine.seen import index_outcome
from taskagent.tasks.engine.undo.records import store
from taskagent.tasks.engine.undo.settling import discard_unless_made, store_late, tell_of_smaller_record
from taskagent.tasks.engine.undo.state import restores, took_effect
from taskagent.tasks.engine.undone import mark_undone
from taskagent.tasks.engine.vault import keep
from taskagent.tasks.models import LockedTask, Step, Task
from taskagent.tasks.working_memory import notes
from taskagent.tasks.working_memory.images import warn_of_unseen
from taskagent.tasks.working_memory.sizes import Sizes
from taskagent.tasks.working_memory.variables import pack, set_aside
from taskagent.tools.images.pictures import as_stored

MAX_ATTEMPTS = 4
MAX_BACK_OFF = 3600
JOURNALLED_RESULT_LENGTH = 2000  # a longer one is on its action only


def settle(task: LockedTask, step: Step, outcome: Outcome) -> None:
    keep(task, outcome.secrets)
    index_outcome(task, step, outcome)
    action = step.action
    may_retry = action.attempts < MAX_ATTEMPTS and not task.has_ended and not task.is_outside
    if isinstance(outcome, NotMade | CalledOff) and step.events.filter(kind=Kind.UNKNOWN).exists():
        # This attempt did nothing, but an earlier one may have.
        outcome = Lost(outcome.error if isinstance(outcome, NotMade) else say("An earlier attempt gave no answer."))
    discard_unless_made(step, outcome)
    match outcome:
        case Answered():
            _finish(task, step, outcome)
        case CalledOff(cause):
            _call_off(task, step, cause)
        case RolledBack(why) if task.has_ended:
            _call_off(task, step, why)
            audit_step(None, "overran", step, why=why)
        case RolledBack(why, look):
            return_to_gate(task, step, look, why)
        case Lost(error) if not action.only_reads:
            _lose(task, step, error, will_retry=may_retry and action.is_repeatable)
        case NotMade() | Lost() if may_retry:
            gate.retry(action)
            _try_later(task, step, outcome.error, outcome.retry_after if isinstance(outcome, NotMade) else None)
        case NotMade(error, is_local=is_local):
            _finish(task, step, Answered(error=error, is_local=is_local))
        case Lost(error):
            _finish(task, step, Answered(error=error))


def settle_late(task: LockedTask, step: Step, outcome: Outcome) -> None:
    """Enters an outcome that arrives after its caller was given up on."""
    if isinstance(outcome, Lost | CalledOff):
        return
    discard_unless_made(step, outcome)
    if isinstance(outcome, RolledBack):
        if _ask_after_all(task, step, outcome):
            return
        audit_step(None, "overran", step, why=outcome.error)
    keep(task, outcome.secrets)
    index_outcome(task, step, outcome)
    answer = outcome if isinstance(outcome, Answered) else Answered(error=outcome.error)
    action, said = step.action, say("failed") if answer.error else say("succeeded")
    summary = say("A late answer says that {tool} {failed_or_succeeded}.", tool=action.tool, failed_or_succeeded=said)
    is_unmade_undo = action.undoes_id and not took_effect(action)
    record(task, Kind.LATE, summary, step=step, **_details(answer))
    if action.status in (Action.Status.UNKNOWN, Action.Status.CANCELLED):
        for question in step.questions.filter(action__status=Action.Status.PENDING):
            withdraw(task, question, say("The outcome has arrived."))
        _finish(task, step, answer)
        resume(task)
        return
    if answer.record:
        store_late(step, answer.record)
    if is_unmade_undo:
        mark_undone(task, step)
    if not action.is_repeatable and action.status == (
        Action.Status.SUCCEEDED if answer.error else Action.Status.FAILED
    ):
        notes.add_blocker(task, f"{notes.CONTRADICTED} about step {step.number}: {summary}")
        questions.tell_of_contradiction(task, step, said)
        resume(task)


def _ask_after_all(task: LockedTask, step: Step, outcome: RolledBack) -> bool:
    """Returns a write to the gate if nobody has yet said what became of it. Otherwise it is a late failure."""
    asking = list(step.questions.filter(action__status=Action.Status.PENDING))
    if task.has_ended or step.action.status != Action.Status.UNKNOWN or not asking:
        return False
    for question in asking:
        withdraw(task, question, say("The outcome has arrived."))
    return_to_gate(task, step, outcome.look, outcome.error)
    resume(task)
    return True


def back_off(attempt: int, retry_after: float | None) -> datetime:
    seconds = max(2 ** (attempt - 1), retry_after or 0)
    return timezone.now() + timedelta(seconds=min(seconds, MAX_BACK_OFF))


def give_up(task: LockedTask, step: Step) -> None:
    """Stops retrying a step whose outcome is unknown, and asks a person what happened."""
    step.not_before = None
    step.save(update_fields=["not_before"])
    if not step.is_observed:
        questions.ask_what_happened(task, step)


def _finish(task: LockedTask, step: Step, answer: Answered) -> None:
    action, packed = step.action, answer.packed or pack(answer.result)
    result = answer.result if task.is_outside or restores(action) else set_aside(step, answer.result, packed)
    gate.finish(action, result=result, error=answer.error)
    if answer.images:
        step.images = as_stored(answer.images)
        step.save(update_fields=["images"])
        if task.driver == Task.Driver.MODEL:
            warn_of_unseen(task, [one for one in answer.images if not one.problem], Sizes.of(task))
    if task.has_ended:
        plan_purge(task)
    details = _details(answer if result is answer.result else Answered(result, answer.error))
    if answer.error:
        summary = say("{tool} failed: {error}", tool=action.tool, error=answer.error)
        event = record(task, Kind.FAILED, summary, step=step, from_tool=not answer.is_local, **details)
        notes.add_blocker(task, event.summary)
        recall_lessons(task, step)
    else:
        record(task, Kind.SUCCEEDED, say("{call} succeeded.", call=describe(action)), step=step, **details)
        notes.clear_blockers(task, action.tool)
        if action.tool == FindTools.name and not task.is_outside:
            add_found(task, answer.result["found"], step.number)
        tell_of_smaller_record(task, step, store(step, answer.record) if answer.record else answer.kept)
        mark_undone(task, step)
    for overrun in answer.overruns:
        record(task, Kind.WARNING, overrun, step=step)
        audit_step(None, "overran", step, why=overrun)


def _call_off(task: LockedTask, step: Step, cause: str) -> None:
    gate.cancel_claimed(step.action, cause)
    record(task, Kind.WITHDRAWN, say("{tool} was withdrawn. {cause}", tool=step.action.tool, cause=cause), step=step)


def _try_later(task: LockedTask, step: Step, error: str, retry_after: float | None) -> None:
    step.not_before = back_off(step.action.attempts, retry_after)
    step.save(update_fields=["not_before"])
    summary = say("{tool} will be tried again. {error}", tool=step.action.tool, error=error)
    record(task, Kind.RETRYING, summary, step=step, error=error, at=step.not_before.isoformat())


def _lose(task: LockedTask, step: Step, error: str, *, will_retry: bool) -> None:
    gate.mark_unknown(step.action, error)
    record(
        task,
        Kind.UNKNOWN,
        say("It is unknown whether {tool} took effect. {error}", tool=step.action.tool, error=error),
        step=step,
        error=error,
    )
    if will_retry:
        _try_later(task, step, say("It is idempotent."), None)
    else:
        give_up(task, step)


def _details(answer: Answered) -> dict[str, Any]:
    if answer.error:
        return {"error": answer.error}
    length = (answer.packed or pack(answer.result)).length
    return {"result": answer.result} if length <= JOURNALLED_RESULT_LENGTH else {"result_length": length}
