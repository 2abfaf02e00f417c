"""The process's one event loop for model clients and MCP sessions, which break when threads share them directly."""

import atexit
import threading
from contextlib import ExitStack
from functools import cache

from anyio.from_thread import BlockingPortal, start_blocking_portal

_starting = threading.Lock()


def portal() -> BlockingPortal:
    with _starting:
        return _start()


@cache
def _start() -> BlockingPortal:
    stack = ExitStack()
    started = stack.enter_context(start_blocking_portal(name="portal"))
    # Cancelling what still runs there is what closes the stdio servers.
    stack.callback(started.call, started.stop, True)
    atexit.register(stack.close)
    return started
