"""Connections to a server. A Session is one connection, and a Link replaces its session whenever that ends."""

import threading
from contextlib import suppress
from contextvars import Context
from functools import partial
from time import monotonic
from typing import Any

import anyio.lowlevel
from mcp import Client
from mcp.client import MCPMessage, SendNext
from mcp.client.oauth import OAuthError, UserAuth
from mcp.shared.exceptions import SessionNotFoundError
from mcp_types import Implementation, ToolListChangedNotification
from mcp_types.version import MODERN_PROTOCOL_VERSIONS
from pydantic import BaseModel

from taskagent.tools.errors import SignInNeeded, TransientError
from taskagent.tools.interruption import wait_for
from taskagent.tools.mcp import failures
from taskagent.tools.mcp.middleware import Repairer
from taskagent.tools.mcp.names import tool_names, with_own_name
from taskagent.tools.mcp.oauth_client import auth_for
from taskagent.tools.mcp.server import Server
from taskagent.tools.mcp.transports import Stderr, over_http, over_stdio
from taskagent.tools.portal import call_interruptibly, portal

CONNECT_SECONDS = 60.0  # npx and uvx download a server the first time
RELIST_SECONDS = 60.0
RELISTEN_SECONDS = 10.0

PATIENCE_SECONDS = 15.0
RETRY_SECONDS = 10.0


class Session:
    """One connection to a server, from the attempt to open it until it ends. Its coroutines run on the portal."""

    def __init__(self, server: Server) -> None:
        self.server = server
        self.settled = threading.Event()  # set once it has a listing or a problem
        self.listing: list[dict[str, Any]] | None = None
        self.left_out: list[str] = []  # why each tool is missing from the listing
        self.instructions = ""
        self.problem: str | None = None
        self.needs_sign_in = False  # whether the problem is a missing sign-in
        self._client: Client | None = None
        self._auth: UserAuth | None = None
        self._closing = self._exited = False
        self._calls = 0
        self._stderr = Stderr()
        self._repairer = Repairer()
        self._wakeup = portal().call(anyio.Event)
        Context().run(lambda: portal().start_task_soon(self._run))  # it outlives the task whose log context this is

    @property
    def over(self) -> bool:
        return self.settled.is_set() and (self._closing or self._client is None)

    def notes(self) -> list[str]:
        """Reports the entry's switches that name none of the server's tools."""
        names = [tool["name"] for tool in self.listing or ()]
        unmatched = self.server.switches.unmatched(self.server.name, names) if names else []
        return [f"{self.server} has no tool named {name}, which its entry switches on or off." for name in unmatched]

    def call(self, tool: str, args: dict[str, Any]) -> dict[str, Any]:
        """Makes a call. If it is interrupted, the SDK tells the server in the way that its protocol asks for."""
        wait_for(self.settled)
        sent = threading.Event()
        answer = call_interruptibly(partial(self._call, tool, args, sent), sent.is_set)
        failures.require_outcome(self.server, answer)
        return answer

    def close(self) -> None:
        """Ends the session, once the calls that are under way have their answers."""
        portal().call(self._close)

    async def _call(self, tool: str, args: dict[str, Any], sent: threading.Event) -> dict[str, Any]:
        if self._client is None or self._closing:
            problem = self.problem or f"{self.server} is not connected."
            raise SignInNeeded(problem) if self.needs_sign_in else TransientError(problem)
        self._calls += 1
        try:
            await self._refresh_tokens()
            await anyio.lowlevel.checkpoint_if_cancelled()
            sent.set()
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
                self._wakeup.set()

    async def _refresh_tokens(self) -> None:
        """Refreshes before the call's clock starts, since a time-out would make an unsent write unknown."""
        if self._auth:
            with suppress(OAuthError):  # the call meets the same fault, and reports it
                await self._auth.get_access_token()

    async def _run(self) -> None:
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
            middleware=[self._hide_tokens, self._repairer],
            cache=None,
            validate_tool_results=False,  # a call that has happened must not be reported as failed
        )

    async def _list(self, client: Client) -> None:
        tools = await _list_tools(client)
        dropped = sorted(self._repairer.named - {tool["name"] for tool in tools})  # by the SDK
        faults = [*self._repairer.invalid, *(f"{name} with an x-mcp-header that is not valid" for name in dropped)]
        self.left_out = [f"{self.server} offers {fault}, so that tool is left out." for fault in faults]
        self.listing = tools

    async def _keep_listing(self, client: Client) -> None:
        with anyio.move_on_after(RELIST_SECONDS):
            await self._wakeup.wait()
        self._wakeup = anyio.Event()
        if self._closing:
            return
        try:
            # A server that works on one request at a time is busy, not broken.
            with suppress(TimeoutError), anyio.fail_after(CONNECT_SECONDS):
                await self._list(client)
        except Exception:
            self._close()  # the next session will name the problem, if it lasts

    async def _listen(self, client: Client) -> None:
        """Subscribes to changes of the tool list, which since 2026-07-28 a server sends only on request."""
        tools = client.server_capabilities.tools
        while tools and tools.list_changed and client.protocol_version in MODERN_PROTOCOL_VERSIONS:
            with suppress(Exception):  # the next listing will show whether the server has gone
                async with client.listen(tools_list_changed=True) as changes:
                    self._wakeup.set()  # for what changed while nobody listened
                    async for _ in changes:
                        self._wakeup.set()
            await anyio.sleep(RELISTEN_SECONDS)

    async def _on_message(self, message: object) -> None:
        if isinstance(message, ToolListChangedNotification):
            self._wakeup.set()

    async def _hide_tokens(self, message: MCPMessage[Any], call_next: SendNext) -> dict[str, Any]:
        """Masks OAuth tokens in an answer. The caller's scrubber cannot know one issued during the call."""
        said = await call_next(message)
        return self.server.tokens.hide(said) if self.server.tokens else said

    def _on_exit(self) -> None:
        self._exited = True
        self._close()

    def _close(self) -> None:
        self._closing = True
        self._wakeup.set()


class Link:
    """A server's tools, across sessions. They stay listed while it is down, so that a call waits and is not refused."""

    def __init__(self, server: Server, patience: float | None = None) -> None:
        self.server = server
        self.recognised_with: object = None  # its tools and the servers, when it was last compared with known ones
        self._lock = threading.Lock()
        self._session = Session(server)
        self._retired = False
        self._last_problem: str | None = None
        self._needed_sign_in = False
        self._retry_at = monotonic() + RETRY_SECONDS
        self._patient_until = monotonic() + (patience or PATIENCE_SECONDS)
        self._listing: list[dict[str, Any]] = []
        self._tools: dict[str, dict[str, Any]] = {}

    def tools(self) -> dict[str, dict[str, Any]]:
        """Each tool as the server lists it, by the name that models see. It reconnects if that is due."""
        self._refresh()
        return self._tools

    def known(self) -> dict[str, dict[str, Any]]:
        """The tools as last listed. This neither waits nor connects."""
        with self._lock:
            if (listing := self._session.listing) is not None and listing is not self._listing:
                self._adopt(listing)
            return self._tools

    def problems(self) -> list[str]:
        session = self._refresh()
        if session.settled.is_set():
            return [session.problem] if session.problem else session.left_out
        return [self._last_problem or f"{self.server} has not answered yet."]

    def notes(self) -> list[str]:
        return self._session.notes()

    def instructions(self, seconds: float = 0) -> str:
        """The server's instructions for models, if it has started within that time."""
        self._session.settled.wait(seconds)
        return self._session.instructions

    def is_up(self) -> bool:
        return self._session.settled.is_set() and not self._session.over

    def needs_sign_in(self) -> bool:
        return self._needed_sign_in if not self._session.settled.is_set() else self._session.needs_sign_in

    def refusal(self, problem: str) -> SignInNeeded | TransientError:
        """The error for a call that cannot be sent, because the server has that problem."""
        if self.needs_sign_in():
            return SignInNeeded(problem)
        return TransientError(problem, max(0, self._retry_at - monotonic()))

    def call(self, tool: str, args: dict[str, Any]) -> dict[str, Any]:
        session = self._current()
        if session.over and session.problem:
            raise self.refusal(session.problem)
        return session.call(tool, args)

    def retire(self) -> None:
        with self._lock:
            self._retired = True
            self._session.close()

    def _refresh(self) -> Session:
        """Returns the current session. It waits briefly for the very first one to start, and never again."""
        session = self._current()
        wait_for(session.settled, self._patient_until - monotonic())
        self._patient_until = 0
        self.known()
        return session

    def _current(self) -> Session:
        with self._lock:
            ended = self._session
            had_worked = ended.listing is not None
            if ended.over and not self._retired and (had_worked or monotonic() >= self._retry_at):
                self._last_problem, self._needed_sign_in = ended.problem, ended.needs_sign_in
                self._retry_at = monotonic() + RETRY_SECONDS
                self._session = Session(self.server)
            return self._session

    def _adopt(self, listing: list[dict[str, Any]]) -> None:
        by_name = {listed["name"]: listed for listed in listing}
        names = tool_names(self.server.name, by_name)  # of them all, so that a switch renames no other tool
        self._listing = listing
        self._tools = {name: with_own_name(by_name[own]) for own, name in names.items() if self.server.offers(own)}


async def _list_tools(client: Client) -> list[dict[str, Any]]:
    page = await client.list_tools()
    tools = list(page.tools)
    while page.next_cursor:
        page = await client.list_tools(cursor=page.next_cursor)
        tools += page.tools
    return [_as_json(tool) for tool in tools]


def _as_json(value: BaseModel) -> dict[str, Any]:
    return value.model_dump(mode="json", by_alias=True, exclude_none=True)
