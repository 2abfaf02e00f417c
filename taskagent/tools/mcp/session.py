"""One connection to a server, from the attempt to open it until it ends. Its coroutines run on the portal."""

import threading
from contextlib import suppress
from contextvars import Context
from typing import Any

import anyio
from mcp import Client
from mcp.client import MCPMessage, SendNext
from mcp.client.oauth import OAuthError, UserAuth
from mcp.shared.exceptions import SessionNotFoundError
from mcp_types import Implementation, ToolListChangedNotification
from mcp_types.version import MODERN_PROTOCOL_VERSIONS
from pydantic import BaseModel

from taskagent.tools.errors import PassingFault, SignInNeeded
from taskagent.tools.mcp import failures
from taskagent.tools.mcp.oauth.client import auth_for
from taskagent.tools.mcp.server import Server
from taskagent.tools.mcp.transports import Stderr, over_http, over_stdio
from taskagent.tools.mcp.wire import Mender
from taskagent.tools.portal import portal

CONNECT_SECONDS = 60.0  # npx and uvx download a server the first time
RELIST_SECONDS = 60.0
RELISTEN_SECONDS = 10.0


class Session:
    def __init__(self, server: Server) -> None:
        self.server = server
        self.settled = threading.Event()  # it has a listing, or a problem
        self.listing: list[dict[str, Any]] | None = None
        self.left_out: list[str] = []  # why each tool is missing from the listing
        self.instructions = ""
        self.problem: str | None = None
        self.needs_sign_in = False  # that is the problem
        self._client: Client | None = None
        self._auth: UserAuth | None = None
        self._closing = self._exited = False
        self._calls = 0
        self._stderr = Stderr()
        self._mender = Mender()
        self._stirred = portal().call(anyio.Event)
        Context().run(lambda: portal().start_task_soon(self._live))  # it outlives the task whose log context this is

    @property
    def over(self) -> bool:
        return self.settled.is_set() and (self._closing or self._client is None)

    def notes(self) -> list[str]:
        """On switches that name none of its tools."""
        names = [tool["name"] for tool in self.listing or ()]
        unmatched = self.server.switches.unmatched(self.server.name, names) if names else []
        return [f"{self.server} has no tool named {name}, which its entry switches on or off." for name in unmatched]

    def call(self, tool: str, args: dict[str, Any]) -> dict[str, Any]:
        self.settled.wait()
        answer: dict[str, Any] = portal().call(self._call, tool, args)
        failures.require_outcome(self.server, answer)
        return answer

    def close(self) -> None:
        """Calls that are under way get their answers first."""
        portal().call(self._close)

    async def _call(self, tool: str, args: dict[str, Any]) -> dict[str, Any]:
        if self._client is None or self._closing:
            problem = self.problem or f"{self.server} is not connected."
            raise SignInNeeded(problem) if self.needs_sign_in else PassingFault(problem)
        self._calls += 1
        try:
            await self._refresh_tokens()
            with anyio.fail_after(self.server.timeout):
                # Client.call_tool would send the call again after some answers.
                return _as_json(await self._client.session.call_tool(tool, args))
        except Exception as error:
            failure = failures.call_failure(self.server, error)
            self._closing |= isinstance(error, SessionNotFoundError) or isinstance(failure, SignInNeeded)
            raise failure from None
        finally:
            self._calls -= 1
            if self._closing:
                self._stirred.set()

    async def _refresh_tokens(self) -> None:
        """Before the call's clock starts: a timeout makes a write's outcome unknown, even if it was never sent."""
        if self._auth:
            with suppress(OAuthError):  # the call meets the same fault, and reports it
                await self._auth.get_access_token()

    async def _live(self) -> None:
        try:
            self.problem = self.server.obstacle()
            if not self.problem:
                await self._serve()
        except Exception as error:
            self.problem = failures.connection_problem(self.server, error)
            self.needs_sign_in = isinstance(failures.oauth_failure(self.server, error), SignInNeeded)
        finally:
            self._client = None
            if self._exited:
                self.problem = failures.exit_problem(self.server, self._stderr.read())
            self.settled.set()

    async def _serve(self) -> None:
        with anyio.fail_after(CONNECT_SECONDS) as connecting:
            async with self._new_client() as client:
                self.instructions = self.server.scrub(client.instructions or "").strip()
                await self._list(client)
                connecting.deadline = float("inf")
                self._client = client
                self.settled.set()
                async with anyio.create_task_group() as tasks:
                    tasks.start_soon(self._listen, client)
                    while self._calls or not self._closing:
                        await self._keep_listing(client)
                    tasks.cancel_scope.cancel()

    def _new_client(self) -> Client:
        server = self.server
        self._auth = auth_for(server.url, server.tokens.options, server.tokens) if server.tokens else None
        return Client(
            over_http(server, self._auth) if server.url else over_stdio(server, self._stderr, self._on_exit),
            client_info=Implementation(name="taskagent", version="1"),
            message_handler=self._on_message,
            middleware=[self._hide_tokens, self._mender],
            cache=None,
            validate_tool_results=False,  # a call that has happened must not be reported as failed
        )

    async def _list(self, client: Client) -> None:
        tools = await _list_tools(client)
        dropped = sorted(self._mender.named - {tool["name"] for tool in tools})  # by the SDK
        faults = [*self._mender.odd, *(f"{name} with an x-mcp-header that is not valid" for name in dropped)]
        self.left_out = [f"{self.server} offers {fault}, so that tool is left out." for fault in faults]
        self.listing = tools

    async def _keep_listing(self, client: Client) -> None:
        with anyio.move_on_after(RELIST_SECONDS):
            await self._stirred.wait()
        self._stirred = anyio.Event()
        if self._closing:
            return
        try:
            # A server that works on one request at a time is busy, not broken.
            with suppress(TimeoutError), anyio.fail_after(CONNECT_SECONDS):
                await self._list(client)
        except Exception:
            self._close()  # the next session will name the problem, if it lasts

    async def _listen(self, client: Client) -> None:
        """Since 2026-07-28, a server tells of changes only to a client that subscribes."""
        tools = client.server_capabilities.tools
        while tools and tools.list_changed and client.protocol_version in MODERN_PROTOCOL_VERSIONS:
            with suppress(Exception):  # the next listing will show whether the server has gone
                async with client.listen(tools_list_changed=True) as changes:
                    self._stirred.set()  # for what changed while nobody listened
                    async for _ in changes:
                        self._stirred.set()
            await anyio.sleep(RELISTEN_SECONDS)

    async def _on_message(self, message: object) -> None:
        if isinstance(message, ToolListChangedNotification):
            self._stirred.set()

    async def _hide_tokens(self, message: MCPMessage[Any], call_next: SendNext) -> dict[str, Any]:
        """The caller's own scrubber cannot know a token that was issued during the call."""
        said = await call_next(message)
        return self.server.tokens.hide(said) if self.server.tokens else said

    def _on_exit(self) -> None:
        self._exited = True
        self._close()

    def _close(self) -> None:
        self._closing = True
        self._stirred.set()


async def _list_tools(client: Client) -> list[dict[str, Any]]:
    page = await client.list_tools()
    tools = list(page.tools)
    while page.next_cursor:
        page = await client.list_tools(cursor=page.next_cursor)
        tools += page.tools
    return [_as_json(tool) for tool in tools]


def _as_json(value: BaseModel) -> dict[str, Any]:
    return value.model_dump(mode="json", by_alias=True, exclude_none=True)
