"""The job in which a task's model answers people's questions, one at a time, so that each can follow up on the last.

It takes no lease on the task, and holds its lock only to store, so no decision waits for it. An answer and its cost
are stored in one transaction. Only a request that brought no reply is sent again.
"""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime, timedelta
from typing import Any

from django.conf import settings
from django.db import connection
from django.db.models import F
from django.utils import timezone

from approvals.arguments import changes
from approvals.phrases import say
from taskagent.lanes import stopping, work_clock
from taskagent.tasks.engine.drivers import driver_of
from taskagent.tasks.engine.drivers.model import ModelDriver
from taskagent.tasks.engine.gate.propose import tools_for
from taskagent.tasks.engine.guards import book, usage_data
from taskagent.tasks.engine.inquiries.state import close_inquiry, obstacle, without_credentials
from taskagent.tasks.engine.journal import changing
from taskagent.tasks.engine.lease import TASKS_WITH_NOTES, WATCH_SECONDS
from taskagent.tasks.engine.model_faults import LONGEST_WAIT, next_attempt_at
from taskagent.tasks.engine.offer import offer_to
from taskagent.tasks.engine.rights import Rights
from taskagent.tasks.engine.task_jobs import ANSWER
from taskagent.tasks.models import Inquiry, Step, Task
from taskagent.tasks.working_memory.history import History, Situation
from taskagent.tasks.working_memory.notes import note_of
from taskagent.tasks.working_memory.notices import Notice, Topic, worded
from taskagent.tasks.working_memory.recent import turns_after
from taskagent.tasks.working_memory.text import as_json, cut, paragraphs
from taskagent.tools import llm
from taskagent.tools.errors import ToolError, TransientError
from taskagent.tools.interruption import Interrupted, Interruption, interrupted_by
from taskagent.tools.llm.errors import ReplyInterrupted

ATTEMPTS = 2
HOW_TO_ANSWER = """\
Answer that question now, in a few plain sentences, in its language. This reply is not your result, and does not end \
the task. Make no call: none would run. Use only what you have seen here. Say which step, or whose words, each value \
came from, and say so plainly if you guessed, do not know, or now think that the call is wrong."""
logger = logging.getLogger(__name__)


def answer_inquiry(task_id: int) -> None:
    """Answers the task's oldest waiting question. The claim runs out, so a run that dies is taken up again."""
    if stopping.is_set() or not ANSWER.claim(task_id, until=_claim_ends()):
        return
    waiting = Inquiry.objects.filter(task=task_id, status=Inquiry.Status.WAITING).select_related("asker")
    retry_at = None
    if inquiry := waiting.first():
        with _watched(task_id):
            retry_at = _attempt(inquiry)
    with changing(task_id) as task:
        if waiting.exists():
            ANSWER.set_due(task, retry_at)
        else:
            ANSWER.finish(task)


def _attempt(inquiry: Inquiry) -> datetime | None:
    """Closes the question, or returns when to try again."""
    task = TASKS_WITH_NOTES.get(pk=inquiry.task_id)
    inquiry.step = step = task.step(inquiry.step_id)
    is_given_up = inquiry.attempts >= ATTEMPTS
    if why := obstacle(step) or (say("The worker stopped before the model answered.") if is_given_up else ""):
        _close(inquiry, remark=why)
        return None
    Inquiry.objects.filter(pk=inquiry.pk).update(attempts=F("attempts") + 1)
    inquiry.attempts, began = inquiry.attempts + 1, work_clock()
    try:
        reply = llm.ask(task.config, _prompt(task, step, inquiry), Rights.of(task).tier, task.requester_id)
    except ToolError as error:
        billed = llm.billed_for(error)
        if isinstance(error, TransientError) and not billed and inquiry.attempts < ATTEMPTS:
            return next_attempt_at(ATTEMPTS, min(error.retry_after or 0, LONGEST_WAIT))
        _close(inquiry, remark=without_credentials(step, str(error)), reply=billed)
    except Interrupted as stop:
        billed = stop.billed if isinstance(stop, ReplyInterrupted) else None
        if not billed and inquiry.attempts < ATTEMPTS:
            return timezone.now()  # for the next worker, unless the task was cancelled
        _close(inquiry, remark=say("The model call was interrupted."), reply=billed)
    else:
        answer = without_credentials(step, reply.text)
        _close(inquiry, answer, _remark_on(reply, answer), reply, work_clock() - began)
    return None


def _prompt(task: Task, step: Step, inquiry: Inquiry) -> llm.Prompt:
    """The request that made the call, with its reply and the question. Nothing of it enters the stored history.

    The tools stay, and are not forbidden, since either change would cost the provider's cache.
    """
    driver, note = driver_of(task), note_of(task)
    assert isinstance(driver, ModelDriver), "Only a task that a model drives has no obstacle."
    turns, offer = turns_after(task, note.folded_through), offer_to(task, tools_for(task))
    now = Situation(task, note, turns, offer, driver.briefing(task))
    prompt = (History.continued(now) or History.begun(now)).prompt
    asked = paragraphs([worded([Notice(Topic.PEOPLE, line) for line in _lines(now, step, inquiry)]), HOW_TO_ANSWER])
    if not prompt.turns:  # a call that is run again may have been folded
        return replace(prompt, opening=paragraphs([prompt.opening, asked]))
    *earlier, last = prompt.turns
    return replace(prompt, turns=[*earlier, replace(last, said=paragraphs([last.said, asked]))])


def _lines(now: Situation, step: Step, inquiry: Inquiry) -> Iterator[str]:
    own = [one for steps in now.turns if steps[0].turn == step.turn for one in steps]
    place = f", call {step.number - step.turn + 1} of that reply" if len(own) > 1 else ""
    about = f"step {step.number} ({as_json(step.action.tool)[1:-1]}{place})"
    for one in own:
        if one.pk == step.pk and step.action.is_edited:
            edits = cut(as_json(changes(one.first_args, one.args)), now.sizes.result())
            yield f"A person has edited {about}. What changed: {edits}"
    yield f"{inquiry.asker} has yet to decide {about}, and asks: {as_json(inquiry.text)}"


def _remark_on(reply: llm.Reply, answer: str) -> str:
    if reply.calls and answer:
        return say("It also tried to make a call, which did not run.")
    if reply.calls:
        return say("The agent tried to make a call instead of answering. Nothing ran.")
    return "" if answer else say("The model's reply was empty.")


def _close(
    inquiry: Inquiry, answer: str = "", remark: str = "", reply: llm.Reply | None = None, seconds: float = 0
) -> None:
    """A reply is booked even if a worker that took over has closed the question, as the provider charges for both."""
    with changing(inquiry.task_id) as task:
        usage: dict[str, Any] = {}
        task.worked_seconds += seconds
        if reply:
            book(task, reply)
            usage = usage_data(reply)
        if task.inquiries.filter(pk=inquiry.pk, status=Inquiry.Status.WAITING).exists():
            close_inquiry(task, inquiry, answer, remark, **usage)


@contextmanager
def _watched(task_id: int) -> Iterator[None]:
    """Keeps the job's claim through a slow reply, and interrupts that if the task is cancelled."""
    interruption, is_over = Interruption(), threading.Event()
    watcher = threading.Thread(target=_watch, args=[task_id, interruption, is_over], name="inquiry", daemon=True)
    watcher.start()
    try:
        with interrupted_by(interruption):
            yield
    finally:
        is_over.set()
        watcher.join()  # or a last renewal could put off the next question


def _watch(task_id: int, interruption: Interruption, is_over: threading.Event) -> None:
    renewed = timezone.now()
    while not is_over.wait(min(WATCH_SECONDS, settings.LEASE_SECONDS / 4)):
        try:
            if Task.objects.filter(pk=task_id, status=Task.Status.CANCELLED).exists():
                interruption.request()
            if timezone.now() - renewed > timedelta(seconds=settings.LEASE_SECONDS / 5):
                ANSWER.postpone(task_id, _claim_ends())
                renewed = timezone.now()
        except Exception as error:
            logger.warning("Could not renew the claim on a question in task %s: %s", task_id, error)
        finally:
            connection.close()


def _claim_ends() -> datetime:
    return timezone.now() + timedelta(seconds=settings.LEASE_SECONDS)
