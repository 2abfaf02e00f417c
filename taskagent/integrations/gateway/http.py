"""The gateway over streamable HTTP, for callers who hold its token."""

import hmac
import socket
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager

import uvicorn
from mcp.server.transport_security import TransportSecuritySettings
from starlette.applications import Starlette
from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from taskagent.integrations.gateway.server import Gateway

CHALLENGE = PlainTextResponse("Send the gateway's token as a bearer token.", 401, {"WWW-Authenticate": "Bearer"})


def http_server(gateway: Gateway, token: str, origins: Sequence[str]) -> uvicorn.Server:
    # Host is left alone for proxies' sake: a page that rebinds its name has neither the token nor an allowed Origin.
    security = TransportSecuritySettings(validate_host=False, allowed_origins=list(origins))
    app = gateway.mcp.streamable_http_app(transport_security=security)
    _end_sessions_with(app, gateway)
    guarded = _guarded(app, gateway, token)
    return uvicorn.Server(uvicorn.Config(guarded, log_level="warning", ws="none", timeout_graceful_shutdown=5))


def listen(host: str, port: int) -> socket.socket:
    return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)


def _end_sessions_with(app: Starlette, gateway: Gateway) -> None:
    serving = app.router.lifespan_context

    @asynccontextmanager
    async def lifespan(app: Starlette) -> AsyncIterator[None]:
        async with serving(app):
            yield
        await gateway.end_sessions()

    app.router.lifespan_context = lifespan


def _guarded(app: ASGIApp, gateway: Gateway, token: str) -> ASGIApp:
    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await app(scope, receive, send)
        headers = Headers(scope=scope)
        if not _carries(headers, token):
            return await CHALLENGE(scope, receive, send)
        await app(scope, receive, send)
        if scope["method"] == "DELETE" and (connection := headers.get("mcp-session-id")):
            await gateway.end_session(connection)
        return None

    return guarded


def _carries(headers: Headers, token: str) -> bool:
    scheme, _, given = headers.get("authorization", "").partition(" ")
    return scheme.lower() == "bearer" and hmac.compare_digest(given.strip().encode(), token.encode())
