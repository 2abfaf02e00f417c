"""Takes a call through the gate, runs it and reports its outcome.

A call outlives the requests that ask for it. Each request waits for a while, and a retry takes up the same call.
"""

import asyncio
import json
import logging
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from copy import copy
from dataclasses import dataclass
from functools import partial
from time import monotonic
from typing import Any, TypeVar

from taskagent.integrations.client import (
    Action,
    AlreadyRan,
    Client,
    GateError,
    Refused,
    Rejected,
    StillPending,
    TooManyWaiting,
    Unavailable,
)
from taskagent.integrations.gateway import answers
from taskagent.integrations.gateway.answers import Answer
from taskagent.integrations.gateway.upstream import UpstreamTool, runner_of
from taskagent.tools.errors import NoAnswer, ToolError
from taskagent.tools.mcp.results import error_message, result_content

REPORT_SECONDS = 3600  # by then the server has marked the action unknown

logger = logging.getLogger(__name__)

NOTICE_SECONDS = 2.0
POLL_SECONDS = 10.0
THREADS = 256
LATE = "This is the outcome of your earlier call with the same arguments, which was not run a second time."

T = TypeVar("T")
Notify = Callable[[str], Awaitable[None]]

_threads = ThreadPoolExecutor(THREADS, thread_name_prefix="gateway")


@dataclass(frozen=True)
class Call:
    tool: UpstreamTool
    args: dict[str, Any]
    session: str  # empty for a caller that has none
    key: str


async def in_thread(work: Callable[[], T]) -> T:
    return await asyncio.wrap_future(_threads.submit(work))


class HeldCall:
    """A call that may wait for approval. It starts only while a request waits, not after the agent has moved on."""

    def __init__(self, client: Client, call: Call) -> None:
        self.answered = False
        self._client = client
        self.call = call
        self._advice = answers.how_to_go_on(call.tool.name, ticket="" if call.session else call.key)
        self._attempt: Future[Answer] | None = None

    @property
    def under_way(self) -> bool:
        return self._attempt is not None and not self._attempt.done()

    async def answer(self, hold: float, notify: Notify) -> Answer:
        deadline = monotonic() + hold
        while True:
            try:
                return await self._try(notify)
            except Unavailable as error:
                return answers.failure(f"The call did not run, as taskagent cannot be reached. {error}\n{self._advice}")
            except StillPending as waiting:
                if (left := deadline - monotonic()) <= 0:
                    return answers.pending(waiting.action, self._advice)
                await self._wait(waiting.action, min(left, POLL_SECONDS), notify)

    async def _try(self, notify: Notify) -> Answer:
        running = self._attempt
        if running is None or (running.done() and running.exception()):
            running = _threads.submit(_attempt, self._client, self.call)
        joined, self._attempt = running is self._attempt, running
        answer = await _await_with_notices(running, partial(notify, f"Waiting for {self.call.tool.name}"))
        self.answered = True
        return answers.with_notice(answer, LATE) if joined else answer

    async def _wait(self, action: Action, seconds: float, notify: Notify) -> None:
        notice = partial(notify, answers.waiting_for(action))
        await notice()
        if action.status != "pending":
            await asyncio.sleep(min(seconds, NOTICE_SECONDS))
            return
        with suppress(GateError):  # the next attempt meets it too, and says so
            await _await_with_notices(_threads.submit(self._client.wait, action, seconds), notice)


def _attempt(client: Client, call: Call) -> Answer:
    """Tries once to clear and run a call, and blocks. Raises StillPending or Unavailable if a retry may work."""
    try:
        action = _clear(client, call)
    except Rejected as rejection:
        return answers.failure(str(rejection))
    except Refused as refusal:
        return answers.failure(f"The call did not run: taskagent refused it. {refusal}")
    except TooManyWaiting as refusal:
        return answers.failure(f"The call did not run. {refusal} Do not try another way to the same effect.")
    except AlreadyRan as earlier:
        return _earlier_outcome(earlier.action)
    answer = run_and_report(client, call.tool, action)
    was_edited = action.revision > 1 and action.args != call.args
    return answers.with_notice(answer, answers.edit_notice(action)) if was_edited else answer


def _clear(client: Client, call: Call) -> Action:
    listed = call.tool.listed
    return client.clear(
        call.tool.name,
        call.args,
        key=call.key,
        session=call.session,
        resumes=bool(call.session),
        may_be_retry=True,  # MCP never confirms that an answer arrived
        timeout=0,
        description=listed.get("description") or listed.get("title") or "",
        annotations=listed.get("annotations"),
        schema=listed["inputSchema"],
        undo=True,
        undo_runner=runner_of(call.tool.link.server),
        undo_tools=list(call.tool.link.known()),
    )


def _earlier_outcome(action: Action) -> Answer:
    if action.status == "succeeded":
        return answers.success(f"This call already ran. Its result: {json.dumps(action.result, ensure_ascii=False)}")
    outcome = action.error or "Its outcome is not known, so check before you repeat it."
    return answers.failure(f"This call was already started, and was not run again. {outcome}")


def run_and_report(client: Client, tool: UpstreamTool, action: Action) -> Answer:
    try:
        answer = tool.run(action.args)
        outcome = _outcome(tool, answer)
    except NoAnswer as error:
        answer = answers.failure(f"{error} The call may have taken effect, so check before you repeat it.")
        outcome = {"error": str(error), "status": "unknown"}
    except ToolError as error:
        answer = answers.failure(str(error))
        outcome = _outcome(tool, answer)
    if not _report(client, action, outcome):
        patient = copy(client)
        patient.patience = REPORT_SECONDS
        threading.Thread(target=_report, args=[patient, action, outcome], daemon=True).start()
    return answer


def _outcome(tool: UpstreamTool, answer: Answer) -> dict[str, Any]:
    """An answer as the timeline keeps it: without the server's credentials, and with only the kinds of its files."""
    scrub = tool.link.server.scrub
    if answer.get("isError"):
        return {"error": scrub(error_message(answer)), "status": "failed"}
    if (said := result_content(answer)) == "":
        said = ", ".join(f"({block['type']})" for block in answer["content"])
    if isinstance(said, str):
        return {"result": scrub(said)}
    text = scrub(json.dumps(said, ensure_ascii=False))
    try:
        return {"result": json.loads(text, parse_constant=str)}
    except (ValueError, RecursionError):
        return {"result": text}


def _report(client: Client, action: Action, outcome: dict[str, Any]) -> bool:
    """Reports an outcome. Returns False if taskagent was unavailable, so that it is worth trying again."""
    try:
        client.report(action, **outcome)
    except GateError as error:
        logger.warning("The outcome of %s is not recorded: %s", action.url, error)
        return not isinstance(error, Unavailable)
    return True


async def _await_with_notices(work: Future[T], notice: Callable[[], Awaitable[None]]) -> T:
    """Gives notices until the work is done. The work goes on if the request is cancelled."""
    watched = asyncio.wrap_future(work)
    watched.add_done_callback(lambda done: done.exception())  # or asyncio logs what nobody stayed to hear
    while not (await asyncio.wait([watched], timeout=NOTICE_SECONDS))[0]:
        await notice()
    return work.result()
