"""The two ways to a server: a process of ours, or streamable HTTP."""

import json
import logging
import os
import threading
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import Any

import anyio
import httpx2
from mcp.client._transport import TransportStreams
from mcp.client.oauth import Challenge
from mcp.client.stdio import StdioServerParameters, stdio_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.message import SessionMessage

from taskagent.tools.mcp.digits import ENCODING, with_exact_copy
from taskagent.tools.mcp.oauth.client import AuthorizedClient
from taskagent.tools.mcp.server import Server

STDERR_BYTES = 4096

# The SDK logs a traceback for each line of a server's banner, and for faults that are reported here in words.
logging.getLogger("mcp.client").setLevel(logging.CRITICAL)


class HttpRefusal(httpx2.RequestError):
    """A status that the SDK would report as an ordinary error of the tool's, without its number."""

    def __init__(self, response: httpx2.Response, body: str = "") -> None:
        super().__init__(f"HTTP {response.status_code}", request=response.request)
        self.status, self.body = response.status_code, body
        wait = response.headers.get("Retry-After", "")
        self.retry_after = float(wait) if wait.isdecimal() else None


class _ExactClient(AuthorizedClient):
    async def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        response = await super().send(request, **options)
        kind = response.headers.get("Content-Type", "").lower()
        if kind.startswith("text/event-stream"):
            response.encoding = ENCODING
        elif kind.startswith("application/json") and response.is_success:
            text = (await response.aread()).decode(errors="replace")
            if (exact := with_exact_copy(text)) != text:
                return httpx2.Response(
                    response.status_code, headers={"Content-Type": kind}, text=exact, request=request
                )
        return response


class Stderr:
    """The end of what a process writes, however much that is."""

    def __init__(self) -> None:
        self._tail = b""
        self._closed = threading.Event()

    def open(self) -> int:
        source, sink = os.pipe()
        threading.Thread(target=self._drain, args=[source], name="mcp-stderr", daemon=True).start()
        return sink

    def read(self) -> str:
        self._closed.wait(0.5)  # a child of the process may hold the pipe open
        return self._tail.decode(errors="replace").strip()

    def _drain(self, source: int) -> None:
        while chunk := os.read(source, 65536):
            self._tail = (self._tail + chunk)[-STDERR_BYTES:]
        os.close(source)
        self._closed.set()


@asynccontextmanager
async def over_stdio(server: Server, stderr: Stderr, on_exit: Callable[[], None]) -> AsyncIterator[TransportStreams]:
    """The SDK passes on only PATH, HOME and the like from our environment."""
    parameters = StdioServerParameters(
        command=server.command, args=list(server.args), env=dict(server.env), cwd=server.cwd or None, encoding=ENCODING
    )
    sink, relayed = anyio.create_memory_object_stream[SessionMessage | Exception]()
    with os.fdopen(stderr.open(), "w") as errlog, sink, relayed:
        async with stdio_client(parameters, errlog) as (incoming, outgoing), anyio.create_task_group() as tasks:
            # The SDK tells of an exit only by failing the next call, when nobody can say whether that was sent.
            async def relay() -> None:
                with sink, suppress(anyio.BrokenResourceError, anyio.ClosedResourceError):
                    async for message in incoming:
                        await sink.send(message)
                    on_exit()

            tasks.start_soon(relay)
            yield relayed, outgoing
            tasks.cancel_scope.cancel()


@asynccontextmanager
async def over_http(server: Server, auth: httpx2.Auth | None) -> AsyncIterator[TransportStreams]:
    timeout = httpx2.Timeout(10, read=None)
    hooks: dict[str, list[Callable[..., Any]]] = {"response": [partial(_check_status, server)]}
    async with (
        _ExactClient(auth=auth, headers=server.headers, timeout=timeout, event_hooks=hooks) as http,
        streamable_http_client(
            server.url, http_client=http, max_sse_event_size=None, keep_open_on_network_error=True
        ) as streams,
    ):
        yield streams


async def _check_status(server: Server, response: httpx2.Response) -> None:
    request, status = response.request, response.status_code
    # An older server may answer server/discover with any error, and the SDK then tries the older handshake.
    if request.method != "POST" or request.headers.get("Mcp-Method") == "server/discover":
        return
    if server.tokens and Challenge.from_response(response, server.url):
        return  # the SDK refreshes the tokens and sends the request again, or says that it cannot
    if status in (401, 403, 429) or status >= 500:
        raise HttpRefusal(response)
    # The SDK tells by a 404 that a session has ended.
    if response.is_client_error and status != 404 and json.loads(request.content).get("method") == "tools/call":
        raise HttpRefusal(response, await anext(response.aiter_text(), ""))
