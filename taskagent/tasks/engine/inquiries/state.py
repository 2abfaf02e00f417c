"""Who can be asked about a call, and how a question is opened and closed. None of it moves the task."""

from typing import Any

from approvals.masking import masked
from approvals.models import Action
from approvals.phrases import say, wording_of
from approvals.values import storable
from taskagent import live
from taskagent.accounts.models import Account
from taskagent.tasks.engine import guards
from taskagent.tasks.engine.journal import Kind, record
from taskagent.tasks.engine.vault import conceal, secrets_of_call
from taskagent.tasks.models import Inquiry, LockedTask, Step, Task
from taskagent.tools import llm

MAX_ANSWER = 4000
SCANNED = 5 * MAX_ANSWER  # characters: masked before they are cut, so that no credential is cut in two


def why_nobody_answers(step: Step) -> str:
    """Why no question about this call could ever be answered, or ""."""
    if step.purpose:
        return say("This comes from taskagent itself, so there is no agent to ask.")
    if step.task.is_outside:
        return say("An outside agent made this call, and cannot be asked. To tell it something, reject with a reason.")
    if step.skill_id is None and step.task.driver != Task.Driver.MODEL:
        return say("Neither a model nor a skill made this call, so there is no agent to ask.")
    return ""


def obstacle(step: Step) -> str:
    """Why a question about this call cannot be answered now, or "". A paused task can answer: that is no move."""
    task = step.task
    if nobody := why_nobody_answers(step):
        return nobody
    if step.action.status != Action.Status.PENDING:
        return say("The call no longer waits for a decision.")
    if step.skill_id:
        return ""
    if not llm.has_model(config := task.config):
        return say("No model is set, so the agent cannot answer.")
    if config.pause:
        return say("All agents are paused, so no model is asked.")
    if spent := guards.spent(task):
        return say("The task has reached its budget of {limit}, so it cannot answer.", limit=next(iter(spent.values())))
    return ""


def open_inquiry(task: LockedTask, step: Step, by: Account, text: str) -> Inquiry:
    """`text` has been through `without_credentials`."""
    inquiry = task.inquiries.create(
        step=step, revision=step.action.revision.number, asker=by, text=text, is_for_skill=step.skill_id is not None
    )
    task.has_inquiries |= not inquiry.is_for_skill
    summary = say("{by} asked about step {number}: {text}", by=by, number=step.number, text=text)
    _announce(task, inquiry, Kind.QUESTIONED, summary, actor=by, text=text)
    return inquiry


def close_inquiry(task: LockedTask, inquiry: Inquiry, answer: str = "", remark: str = "", **usage: Any) -> None:
    """With no answer, `remark` says why. The event has no actor, since its words are no person's."""
    inquiry.status = Inquiry.Status.ANSWERED if answer else Inquiry.Status.UNANSWERED
    inquiry.answer, inquiry.remark, inquiry.remark_wording = answer, storable(remark), wording_of(remark)
    inquiry.save()
    if not answer:
        summary = say("The question of {by} was not answered. {why}", by=inquiry.asker, why=remark)
    elif inquiry.is_for_skill:
        summary = say("The skill explained its step to {by}.", by=inquiry.asker)
    else:
        summary = say("The agent answered {by}. {remark}", by=inquiry.asker, remark=remark)
    kind = Kind.EXPLAINED if answer else Kind.UNANSWERED
    _announce(task, inquiry, kind, summary, answer=answer, is_skills=inquiry.is_for_skill, **usage)


def without_credentials(step: Step, text: str) -> str:
    """A question or an answer as it is stored. Either may repeat a password from the call. Hold no lock."""
    task, whole = step.task, storable(text[:SCANNED]).strip()
    shown: str = masked(conceal(task, whole), secrets_of_call(task, step.action.revision))
    return shown if len(shown) <= MAX_ANSWER else f"{shown[:MAX_ANSWER]}…"


def _announce(task: LockedTask, inquiry: Inquiry, kind: str, summary: str, **data: Any) -> None:
    """The event names no step, so it has a row of its own in the timeline, and is no part of the step's history."""
    record(task, kind, summary, inquiry=inquiry.pk, about=inquiry.step.action_id, **data)
    live.push("inquiry", action=inquiry.step.action_id)
