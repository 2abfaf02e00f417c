"""Pushes to open pages and long polls. A push only prompts a fetch, so losing one loses nothing."""

import asyncio
import logging
import threading
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from functools import cache, partial
from typing import Any

from channels.layers import get_channel_layer
from django.conf import settings
from django.db import transaction

PAGES = "pages"
logger = logging.getLogger(__name__)
_server_loop: asyncio.AbstractEventLoop | None = None


def task_group(task_id: int) -> str:
    return f"task-{task_id}"


def listen_here() -> None:
    """Listeners call this first. The in-memory layer only wakes them for sends made on their own loop."""
    global _server_loop
    _server_loop = asyncio.get_running_loop()


@asynccontextmanager
async def subscription(group: str) -> AsyncIterator[Callable[[], Awaitable[object]]]:
    """Gives a function that waits for the group's next push."""
    listen_here()
    layer: Any = get_channel_layer()
    channel = await layer.new_channel()
    await layer.group_add(group, channel)
    try:
        yield partial(layer.receive, channel)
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
            await layer.group_send(group, message)
    except Exception as error:
        logger.warning("A push was lost: %s", error)


@cache
def _sender_loop() -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="pushes", daemon=True).start()
    return loop
