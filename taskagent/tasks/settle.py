"""Enters a call's outcome in its locked task: it is finished, tried again, or left for a person to settle."""

from datetime import datetime, timedelta
from typing import Any

from django.utils import timezone

from approvals import gate
from approvals.models import Action
from approvals.values import canonical, storable
from taskagent.tasks import questions
from taskagent.tasks.journal import Kind, describe, record
from taskagent.tasks.lifecycle import close, plan_purge, resume, withdraw
from taskagent.tasks.models import Step, Task
from taskagent.tasks.outcomes import Answered, CalledOff, Lost, NotMade, Outcome
from taskagent.tasks.phrases import say
from taskagent.tasks.remembering import recall_lessons
from taskagent.tasks.vault import keep
from taskagent.tasks.working_memory import notes
from taskagent.tasks.working_memory.variables import set_aside

MAX_ATTEMPTS = 4
MAX_BACK_OFF = 3600
JOURNALLED_RESULT_LENGTH = 2000  # a longer one is on its action only


def settle(task: Task, step: Step, outcome: Outcome) -> None:
    keep(task, outcome.secrets)
    action = step.action
    may_retry = action.attempts < MAX_ATTEMPTS and not task.has_ended and not task.is_outside
    if isinstance(outcome, NotMade) and step.events.filter(kind=Kind.UNKNOWN).exists():
        outcome = Lost(outcome.error)  # this attempt did nothing, but an earlier one may have
    match outcome:
        case Answered():
            _finish(task, step, outcome)
        case CalledOff(cause):
            _call_off(task, step, cause)
        case Lost(error) if not action.only_reads:
            _lose(task, step, error, will_retry=may_retry and action.is_repeatable)
        case NotMade() | Lost() if may_retry:
            gate.retry(action)
            _try_later(task, step, outcome.error, outcome.retry_after if isinstance(outcome, NotMade) else None)
        case NotMade(error, is_local=is_local):
            _finish(task, step, Answered(error=error, is_local=is_local))
        case Lost(error):
            _finish(task, step, Answered(error=error))


def settle_late(task: Task, step: Step, outcome: Outcome) -> None:
    """An outcome from a caller that had been given up on."""
    if isinstance(outcome, Lost | CalledOff):
        return
    keep(task, outcome.secrets)
    answer = outcome if isinstance(outcome, Answered) else Answered(error=outcome.error)
    action, said = step.action, say("failed") if answer.error else say("succeeded")
    summary = say("A late answer says that {tool} {failed_or_succeeded}.", tool=action.tool, failed_or_succeeded=said)
    record(task, Kind.LATE, summary, step=step, **_details(answer))
    if action.status in (Action.Status.UNKNOWN, Action.Status.CANCELLED):
        for question in step.questions.filter(action__status=Action.Status.PENDING):
            withdraw(task, question, say("The outcome has arrived."))
        _finish(task, step, answer)
        resume(task)
    elif not action.is_repeatable and action.status == (
        Action.Status.SUCCEEDED if answer.error else Action.Status.FAILED
    ):
        questions.tell_of_contradiction(task, step, said)
        resume(task)


def back_off(attempt: int, retry_after: float | None) -> datetime:
    seconds = max(2 ** (attempt - 1), retry_after or 0)
    return timezone.now() + timedelta(seconds=min(seconds, MAX_BACK_OFF))


def give_up(task: Task, step: Step) -> None:
    """An unknown outcome will not be tried again, so a person has to settle it."""
    step.not_before = None
    step.save(update_fields=["not_before"])
    if step.is_observed:
        close(step)
    else:
        questions.ask_what_happened(task, step)


def _finish(task: Task, step: Step, answer: Answered) -> None:
    action, result = step.action, storable(answer.result)
    gate.finish(action, result=result if task.is_outside else set_aside(step, result), error=answer.error)
    close(step)
    if task.has_ended:
        plan_purge(task)
    details = _details(Answered(action.result, answer.error))
    if answer.error:
        summary = say("{tool} failed: {error}", tool=action.tool, error=answer.error)
        event = record(task, Kind.FAILED, summary, step=step, from_tool=not answer.is_local, **details)
        notes.log_failure(task, event.summary)
        recall_lessons(task, step)
    else:
        event = record(task, Kind.SUCCEEDED, say("{call} succeeded.", call=describe(action)), step=step, **details)
        notes.log_success(task, event.summary, action.tool)


def _call_off(task: Task, step: Step, cause: str) -> None:
    gate.call_off(step.action, cause)
    close(step)
    record(task, Kind.WITHDRAWN, say("{tool} was withdrawn. {cause}", tool=step.action.tool, cause=cause), step=step)


def _try_later(task: Task, step: Step, error: str, retry_after: float | None) -> None:
    step.not_before = back_off(step.action.attempts, retry_after)
    step.save(update_fields=["not_before"])
    summary = say("{tool} will be tried again. {error}", tool=step.action.tool, error=error)
    record(task, Kind.RETRYING, summary, step=step, error=error, at=step.not_before.isoformat())


def _lose(task: Task, step: Step, error: str, *, will_retry: bool) -> None:
    gate.lose(step.action, error)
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
    length = len(canonical(storable(answer.result)))
    return {"result": answer.result} if length <= JOURNALLED_RESULT_LENGTH else {"result_length": length}
