"""Pushes to open pages and long polls. A push only prompts a fetch, so losing one loses nothing."""

import asyncio
import logging
import threading
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from functools import cache, partial
from typing import Any

from channels.layers import InMemoryChannelLayer, get_channel_layer
from django.conf import settings
from django.db import transaction

PAGES = "pages"
SEND_SECONDS = 10  # so that pushes do not pile up behind a Redis that hangs
logger = logging.getLogger(__name__)
_server_loop: asyncio.AbstractEventLoop | None = None


class OneMachineLayer(InMemoryChannelLayer):
    """Channels looks through every listener for lapsed ones at each message to each. Once a second is enough."""

    cleaned_at = 0.0

    def _clean_expired(self) -> None:
        if time.monotonic() - self.cleaned_at > 1:
            self.cleaned_at = time.monotonic()
            super()._clean_expired()  # type: ignore[misc]


def task_group(task_id: int) -> str:
    return f"task-{task_id}"


def listen_here() -> None:
    """Listeners call this first. The in-memory layer only wakes them for sends made on their own loop."""
    global _server_loop
    _server_loop = asyncio.get_running_loop()


@asynccontextmanager
async def subscription(group: str) -> AsyncIterator[Callable[[], Awaitable[object]]]:
    """Gives a function that waits for the group's next push. While Redis is down, none comes."""
    listen_here()
    pushes: asyncio.Queue[object] = asyncio.Queue()
    relay = asyncio.create_task(_relay(group, pushes))
    try:
        yield pushes.get
    finally:
        relay.cancel()  # the Redis layer forgets a channel only when a receive on it is cancelled
        await asyncio.wait([relay], timeout=1)


async def _relay(group: str, pushes: asyncio.Queue[object]) -> None:
    from redis import RedisError  # slow to import, and one machine seldom needs it

    layer: Any = get_channel_layer()
    with suppress(RedisError):
        channel = await layer.new_channel()
        try:
            await layer.group_add(group, channel)
            pushes.put_nowait(None)  # for whatever was pushed while it joined
            while True:
                pushes.put_nowait(await layer.receive(channel))
        finally:
            await layer.group_discard(group, channel)


def push(topic: str, *, group: str = PAGES, **details: Any) -> None:
    """Sent once the current transaction commits."""
    transaction.on_commit(partial(_hand_over, group, {"type": "push", "topic": topic, **details}), robust=True)


def _hand_over(group: str, message: dict[str, Any]) -> None:
    loop = _sender_loop() if settings.REDIS_URL else _server_loop
    if loop and not loop.is_closed():
        asyncio.run_coroutine_threadsafe(_send(group, message), loop)


async def _send(group: str, message: dict[str, Any]) -> None:
    try:
        if layer := get_channel_layer():
            await asyncio.wait_for(layer.group_send(group, message), SEND_SECONDS)
    except Exception as error:
        logger.warning("A push was lost: %r", error)


@cache
def _sender_loop() -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="pushes", daemon=True).start()
    return loop
