"""A model's answer as its bytes arrive: held to the size limit, and made cheap for the SDKs to read.

A stream has an event for every token, and an SDK spends far longer on an event than it takes to parse it. So runs of
events that only add text are joined first.
"""

import asyncio
import json
import re
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing
from dataclasses import dataclass
from time import monotonic
from typing import Any

import httpx2

from taskagent.tools.answer_size import LIMIT, MAX_BYTES, OverLimit, Size, limit_body

MAX_STREAMED_BYTES = 20 * MAX_BYTES  # before joining, when each token comes with some 250 bytes around it
MAX_JOINED_BYTES = 50_000  # of events, which are not counted if the stream is cancelled while they are held
WAIT_SECONDS = 0.002  # a piece that takes longer had not arrived yet
EAGER_WAITS = 10
TRICKLE_BYTES = 32_000  # between pauses. A stream that brings more would be slowed down by them
PAUSE_SECONDS = 0.2
GROWING = rb"content|reasoning|reasoning_content|arguments|text|summary|thinking|partial_json|delta"
ADDED_TEXT = re.compile(rb'("(?:%s)": ?")((?>(?:[^"\\]++|\\.)*))(?=")' % GROWING)  # its key, and the text still escaped
INCIDENTAL = re.compile(rb'(?<=data: \{)"id": ?"[^"]*|"(?:created|sequence_number|obfuscation)": ?"?[^",}]*')
NAMED_CALL = re.compile(rb'"name": ?"[^"]')


class NotACompletion(httpx2.RequestError):
    pass


async def receive(response: httpx2.Response) -> None:
    """A response hook, after which reading too large a body raises OverLimit."""
    if "text/event-stream" in response.headers.get("Content-Type", ""):
        decoded = httpx2.Response(200, headers=response.headers.copy(), stream=response.stream)
        response.stream = _JoinedEvents(decoded)
        response.headers.pop("Content-Encoding", None)
        return
    await limit_body(response)
    if response.is_success and response.request.url.path.endswith("/chat/completions"):
        response.stream = _WholeCompletion(httpx2.Response(200, stream=response.stream))


@dataclass
class _JoinedEvents(httpx2.AsyncByteStream):
    decoded: httpx2.Response

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size = Size()
        async with aclosing(_joined(_events(self.decoded))) as events:
            async for event in events:
                size.add(event)
                if size.is_over_limit:
                    raise OverLimit(LIMIT)
                yield event
                await asyncio.sleep(0)  # every model call and MCP session shares this loop

    async def aclose(self) -> None:
        await self.decoded.aclose()


async def _paced(response: httpx2.Response) -> AsyncGenerator[bytes, None]:
    """Lets tokens gather in the socket once a stream is seen to trickle, since each wait for one costs CPU."""
    waits, gathered, asked_at = 0, 0, monotonic()
    async with aclosing(response.aiter_bytes()) as pieces:
        async for piece in pieces:
            has_waited = monotonic() - asked_at > WAIT_SECONDS
            waits, gathered = waits + has_waited, gathered + len(piece)
            yield piece
            if gathered > TRICKLE_BYTES:
                waits = gathered = 0
            elif has_waited and waits > EAGER_WAITS:
                gathered = 0
                await asyncio.sleep(PAUSE_SECONDS)
            asked_at = monotonic()


async def _events(response: httpx2.Response) -> AsyncGenerator[bytes, None]:
    pending, unended, received = bytearray(), Size(), 0
    async with aclosing(_paced(response)) as pieces:
        async for piece in pieces:
            searched = max(len(pending) - 1, 0)
            received += len(piece)
            unended.add(piece)
            if unended.is_over_limit or received > MAX_STREAMED_BYTES:
                raise OverLimit(LIMIT)
            pending += piece.replace(b"\r", b"")  # JSON has none but at the ends of lines
            if pending.find(b"\n\n", searched) >= 0:
                *events, rest = bytes(pending).split(b"\n\n")
                pending, unended = bytearray(rest), Size()
                for event in events:
                    yield event
    if pending:
        yield bytes(pending)


class _Run:
    """Events in a row that are the same but for the text that they add. None is parsed, as that takes far longer."""

    def __init__(self, first: bytes) -> None:
        self.parts = ADDED_TEXT.split(first)  # in threes: what comes before a key, the key, and its text
        self.keys, self.around, self.length = self.parts[1::3], self.parts[::3], len(first)
        has_lists = len(set(self.keys)) < len(self.keys)  # whose texts would get out of order
        self.may_grow = any(self.parts[2::3]) and not has_lists and not NAMED_CALL.search(first)

    def take(self, event: bytes) -> bool:
        self.length += len(event)
        if self.length > MAX_JOINED_BYTES:
            return False
        later = ADDED_TEXT.split(event)
        if later[1::3] != self.keys or not _is_same(later[::3], self.around):
            return False
        for place in range(2, len(later), 3):
            self.parts[place] += later[place]
        return True

    def __bytes__(self) -> bytes:
        return b"".join(self.parts) + b"\n\n"


def _is_same(one: list[bytes], other: list[bytes]) -> bool:
    return one == other or INCIDENTAL.sub(b"", b"".join(one)) == INCIDENTAL.sub(b"", b"".join(other))


async def _joined(events: AsyncGenerator[bytes, None]) -> AsyncGenerator[bytes, None]:
    async with aclosing(events):
        if (first := await anext(events, None)) is None:
            return
        yield first + b"\n\n"  # at once, since it shows that the model has begun
        run: _Run | None = None
        try:
            async for event in events:
                if run and run.take(event):
                    continue
                if run:
                    yield bytes(run)
                run = _Run(event)
                if not run.may_grow:
                    yield bytes(run)
                    run = None
        except httpx2.TransportError:
            if run:
                yield bytes(run)
            raise
        if run:
            yield bytes(run)


@dataclass
class _WholeCompletion(httpx2.AsyncByteStream):
    """The answer of a chat-completions server that does not stream, as a stream of one chunk."""

    whole: httpx2.Response

    async def __aiter__(self) -> AsyncIterator[bytes]:
        body = await self.whole.aread()
        is_mislabelled_stream = body.lstrip().startswith((b"data:", b":"))
        yield body if is_mislabelled_stream else b"data: %s\n\n" % json.dumps(_as_chunk(body)).encode()

    async def aclose(self) -> None:
        await self.whole.aclose()


def _as_chunk(body: bytes) -> Any:
    try:
        completion = json.loads(body)
        if completion.get("error"):
            return completion
        choice = completion["choices"][0]
        calls = [call | {"index": index} for index, call in enumerate(choice["message"].get("tool_calls") or ())]
        delta = choice["message"] | {"tool_calls": calls}
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise NotACompletion("The answer is not a chat completion.") from None
    finish_reason = choice.get("finish_reason") or "stop"
    return completion | {"choices": [{"index": 0, "delta": delta, "finish_reason": finish_reason}]}
