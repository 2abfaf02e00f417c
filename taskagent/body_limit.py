"""Django spools a whole request to disk before any view can refuse it. This refuses an oversized one at the door."""

import json
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from typing import Any

MAX_BYTES = 64 * 1024 * 1024

Receive = Callable[[], Awaitable[Mapping[str, Any]]]
Send = Callable[[Mapping[str, Any]], Awaitable[None]]


@dataclass
class BodyLimit:
    application: Callable[..., Awaitable[None]]

    async def __call__(self, scope: dict[str, Any], receive: Receive, send: Send) -> None:
        headers = dict(scope["headers"])
        if int(headers.get(b"content-length", 0)) > MAX_BYTES:
            await _refuse(send, headers)
            return
        received = 0

        async def counted() -> Mapping[str, Any]:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            if received <= MAX_BYTES:
                return message
            await _refuse(send, headers)
            return {"type": "http.disconnect"}

        await self.application(scope, counted, send)


async def _refuse(send: Send, headers: Mapping[bytes, bytes]) -> None:
    cause = f"The request is larger than the limit of {MAX_BYTES // 2**20} MB."
    kind, body = b"application/json", json.dumps({"detail": cause})
    if b"text/html" in headers.get(b"accept", b""):
        kind, body = b"text/plain; charset=utf-8", f"{cause} Go back, and attach fewer or smaller files."
    await send({"type": "http.response.start", "status": 413, "headers": [(b"content-type", kind)]})
    await send({"type": "http.response.body", "body": body.encode()})
