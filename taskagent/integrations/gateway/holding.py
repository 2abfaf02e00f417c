"""A call outlives the requests that ask for it: each holds on for a while, and a retry takes up the same call."""

import asyncio
from collections.abc import Awaitable, Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from time import monotonic
from typing import TypeVar

from taskagent.integrations.client import Action, Client, GateError, StillPending, Unavailable
from taskagent.integrations.gateway import answers
from taskagent.integrations.gateway.answers import Answer
from taskagent.integrations.gateway.gate import Call, attempt

NOTICE_SECONDS = 2.0
POLL_SECONDS = 10.0
THREADS = 256
LATE = "This is the outcome of your earlier call with the same arguments, which was not run a second time."

T = TypeVar("T")
Notify = Callable[[str], Awaitable[None]]

_threads = ThreadPoolExecutor(THREADS, thread_name_prefix="gateway")


async def in_thread(work: Callable[[], T]) -> T:
    return await asyncio.wrap_future(_threads.submit(work))


class HeldCall:
    """Only a request that is waiting starts an attempt, so nothing starts for an agent that has moved on."""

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
            running = self._attempt = _threads.submit(attempt, self._client, self.call)
            joined = False
        else:
            joined = True
        answer = await _outlast(running, partial(notify, f"Waiting for {self.call.tool.name}"))
        self.answered = True
        return answers.with_notice(answer, LATE) if joined else answer

    async def _wait(self, action: Action, seconds: float, notify: Notify) -> None:
        notice = partial(notify, answers.waiting_for(action))
        await notice()
        if action.status != "pending":
            await asyncio.sleep(min(seconds, NOTICE_SECONDS))
            return
        with suppress(GateError):  # the next attempt meets it too, and says so
            await _outlast(_threads.submit(self._client.wait, action, seconds), notice)


async def _outlast(work: Future[T], notice: Callable[[], Awaitable[None]]) -> T:
    """Gives notices until the work is done. The work goes on if the request is cancelled."""
    watched = asyncio.wrap_future(work)
    watched.add_done_callback(lambda done: done.exception())  # or asyncio logs what nobody stayed to hear
    while not (await asyncio.wait([watched], timeout=NOTICE_SECONDS))[0]:
        await notice()
    return work.result()
