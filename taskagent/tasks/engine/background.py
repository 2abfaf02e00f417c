"""Requests to a model that are no move of an agent's: each is answered once, and booked.

A request's row is stored before it is sent, under a unique digest, so a second worker or a restarted one finds it.
One that brought no answer is sent again, but no more than twice a day in all if it may have been billed.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta

from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from approvals.values import storable
from memory.digests import digest
from taskagent.tasks.models import BackgroundCall, Task
from taskagent.tasks.models.usage import Metered
from taskagent.tools import llm
from taskagent.tools.config import Config
from taskagent.tools.errors import ToolError, TransientError
from taskagent.tools.interruption import Interrupted
from taskagent.tools.llm.errors import ReplyInterrupted

Purpose, Outcome = BackgroundCall.Purpose, BackgroundCall.Outcome
UNANSWERED = (Outcome.LOST, Outcome.FAILED)
UNDER_WAY = timedelta(minutes=10)  # for which the answer to another worker's request is waited for
GIVEN_UP = timedelta(days=1)  # after which an attempt that got no answer is not waited for, nor held against another
ATTEMPTS = 2
MAX_ANSWER = 8000
BOOKED = [field.name for field in Metered._meta.fields]


@dataclass(frozen=True)
class Request:
    purpose: str
    prompt: llm.Prompt
    task: Task | None = None
    tier: str = "cheap"
    subject: str = ""  # requests about different subjects share no answer, even if they read the same

    @property
    def keys(self) -> list[str]:
        """One for each attempt."""
        what = self.purpose, self.subject, self.prompt.instructions, self.prompt.opening
        return [digest(*what, attempt) for attempt in range(ATTEMPTS)]


def ask_once(request: Request, use: Callable[[str], bool]) -> llm.Reply | None:
    """Gives the model's answer to `use`, which says whether anything came of it. Raises as `llm.ask` does.

    If the request was answered before, `use` gets that answer. No reply is returned unless one was bought.
    """
    call, is_new = _claim(request)
    reply = _send(request, call) if is_new else None
    if _is_under_way(call):
        raise TransientError("The same request is under way.")
    if (answer := reply.text if reply else call.answer) and use(answer):
        with _counted_again(call.task_id):
            BackgroundCall.objects.filter(pk=call.pk).update(outcome=Outcome.USED, is_counted=False)
    return reply


def forget_answers() -> None:
    """Drops the kept answers, and those still awaited. One may quote a memory of any task, so none outlasts a purge."""
    BackgroundCall.objects.filter(~Q(answer="") | Q(outcome=Outcome.LOST)).exclude(key=None).update(key=None, answer="")


def _claim(request: Request) -> tuple[BackgroundCall, bool]:
    """The attempt that has an answer or may yet get one, else a new one, else the last. It says whether that is new."""
    # A task waits for its choice of skill, and only the worker that holds the task asks for it.
    since = timezone.now() - (timedelta() if request.purpose == Purpose.SKILL_CHOICE else GIVEN_UP)
    attempts = BackgroundCall.objects.filter(key__in=request.keys)
    attempts.filter(outcome__in=UNANSWERED, created_at__lte=since).update(key=None)
    made = {call.key: call for call in attempts}
    for call in made.values():
        if call.outcome not in UNANSWERED or _is_under_way(call):
            return call, False
    key = next((key for key in request.keys if key not in made), request.keys[-1])
    fields = {"purpose": request.purpose, "task": request.task, "subject": request.subject}
    with _counted_again(request.task.pk if request.task else None):
        return BackgroundCall.objects.get_or_create(key=key, defaults=fields)


def _is_under_way(call: BackgroundCall) -> bool:
    return call.outcome == Outcome.LOST and call.created_at > timezone.now() - UNDER_WAY


def _send(request: Request, call: BackgroundCall) -> llm.Reply:
    requester = request.task.requester_id if request.task else None
    try:
        reply = llm.ask(Config.current(), request.prompt, request.tier, requester)
    except ToolError as error:
        _book(call, llm.billed_for(error), Outcome.FAILED)
        raise
    except ReplyInterrupted as stop:
        if stop.billed:
            _book(call, stop.billed, Outcome.FAILED)
        raise
    except Interrupted:
        _book(call, None, Outcome.FAILED)
        raise
    call.answer = storable(reply.text[:MAX_ANSWER]) if request.task else ""
    _book(call, reply, Outcome.UNUSED)
    return reply


def _book(call: BackgroundCall, billed: llm.Reply | None, outcome: str) -> None:
    """Stores what the request cost. One that was not billed is forgotten, so it can be made again."""
    with _counted_again(call.task_id):
        if billed is None:
            call.delete()
        else:
            call.add_reply(billed)
            call.outcome = outcome
            call.save(update_fields=[*BOOKED, "outcome", "is_counted"])
            BackgroundCall.objects.filter(pk=call.pk).exclude(key=None).update(answer=call.answer)


@contextmanager
def _counted_again(task_id: int | None) -> Iterator[None]:
    """One transaction, after which insights count the task afresh. The task's row is locked first, as everywhere."""
    with transaction.atomic():
        if task_id:
            Task.objects.filter(pk=task_id).update(counting=Task.Counting.DUE)
        yield
