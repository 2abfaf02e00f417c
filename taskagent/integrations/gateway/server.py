"""The MCP server that the agent talks to, whatever the transport."""

from collections.abc import Iterator
from functools import partial
from itertools import count
from typing import Any
from uuid import uuid4

from mcp.server.context import ServerRequestContext
from mcp.server.stdio import stdio_server
from mcp.shared.exceptions import MCPError
from mcp_types import INVALID_PARAMS, CallToolRequestParams, CallToolResult, ListToolsResult, Tool

from taskagent.integrations.client import Client, GateError
from taskagent.integrations.gateway import answers
from taskagent.integrations.gateway.answers import Answer
from taskagent.integrations.gateway.changes import AnnouncingServer
from taskagent.integrations.gateway.holding import Notify, in_thread
from taskagent.integrations.gateway.own_tools import OWN_TOOLS, Caller
from taskagent.integrations.gateway.session import Session
from taskagent.integrations.gateway.sessionless import KEEP_WAITING, Sessionless
from taskagent.integrations.gateway.upstream import Upstream, UpstreamTool
from taskagent.tools.mcp.instructions import HEADING, quoted

Context = ServerRequestContext[Any, Any]

START_SECONDS = 3.0  # clients wait as little as 10 s for the gateway to start
PASSED_ON = ("title", "description", "inputSchema", "annotations", "icons")
INSTRUCTIONS = (
    "These tools pass through taskagent, where rules or people may approve, edit or reject a call. Before you start, "
    "call recall with your goal. If a call's approval is pending, its answer says how to keep waiting."
)


class Gateway:
    def __init__(self, client: Client, upstream: Upstream, *, hold: float, session: str = "", goal: str = "") -> None:
        self._introduced = upstream.instructions(START_SECONDS)
        instructions = f"{INSTRUCTIONS}{_servers_words(self._introduced)}"
        handlers = {"on_list_tools": self._list, "on_call_tool": self._call}
        self.mcp = AnnouncingServer("taskagent", upstream, version="1", instructions=instructions, **handlers)
        self._client = client
        self._upstream = upstream
        self._hold = hold
        self._goal = goal
        self._named = session
        self._run = uuid4().hex
        self._sessions: dict[str, Session] = {}
        self._sessionless = Sessionless(client)

    async def serve_stdio(self) -> None:
        try:
            async with stdio_server() as (incoming, outgoing):
                await self.mcp.run(incoming, outgoing, self.mcp.create_initialization_options())
        finally:
            await self.end_sessions()

    async def end_session(self, connection: str) -> None:
        if session := self._sessions.pop(self._passing_key(connection), None):
            await in_thread(session.end)

    async def end_sessions(self) -> None:
        """Named sessions stay open, for a later gateway to take up."""
        for key in [key for key in self._sessions if key.startswith(self._run)]:
            await in_thread(self._sessions.pop(key).end)

    async def _list(self, context: Context, params: object) -> ListToolsResult:
        listing = [*self._offer(await self.mcp.tools()), *(own.listed for own in OWN_TOOLS.values())]
        if self._session_key(context) is None:
            listing.append(KEEP_WAITING)
        return ListToolsResult(tools=[Tool.model_validate(listed) for listed in listing])

    def _offer(self, tools: list[UpstreamTool]) -> Iterator[dict[str, Any]]:
        """Instructions can be sent only at the start. Those of a server that was late go with its first tool."""
        introduced = set(self._introduced)
        for tool in tools:
            offered, server = _offered(tool), tool.link.server.name
            if server not in introduced and (text := tool.link.instructions()):
                offered["description"] = f"{offered.get('description', '')}{_servers_words({server: text})}".strip()
            introduced.add(server)
            yield offered

    async def _call(self, context: Context, params: CallToolRequestParams) -> CallToolResult:
        try:
            answer = await self._answer(context, params.name, params.arguments or {})
        except GateError as error:
            answer = answers.failure(f"The call did not run, as taskagent could not be asked. {error}")
        answer = {key: value for key, value in answer.items() if key in ("content", "structuredContent", "isError")}
        return CallToolResult.model_validate(answer)

    async def _answer(self, context: Context, name: str, args: dict[str, Any]) -> Answer:
        if own := OWN_TOOLS.get(name):
            return await in_thread(partial(own.run, self._session(context), args))
        if name == KEEP_WAITING["name"]:
            return await self._sessionless.keep_waiting(args.get("ticket"), self._hold, _notifier(context))
        if tool := await in_thread(partial(self._upstream.find, name)):
            return await self._session(context).call(tool, args, self._hold, _notifier(context))
        if problem := await in_thread(partial(self._upstream.why_missing, name)):
            return answers.failure(f"The call did not run. {problem}")
        raise MCPError(INVALID_PARAMS, f"There is no tool named {name[:100]}.")

    def _session(self, context: Context) -> Caller:
        if (key := self._session_key(context)) is None:
            return self._sessionless
        if key not in self._sessions:
            self._sessions[key] = Session(self._client, key, self._goal or _default_goal(context))
        return self._sessions[key]

    def _session_key(self, context: Context) -> str | None:
        """MCP has had no sessions over HTTP since its 2026-07-28 revision, so a header of ours can name one."""
        if context.request is None:
            return self._named or self._passing_key("stdio")
        headers = context.request.headers
        connection = headers.get("mcp-session-id")
        return (
            headers.get("taskagent-session") or self._named or (self._passing_key(connection) if connection else None)
        )

    def _passing_key(self, connection: str) -> str:
        return f"{self._run}:{connection}"


def _servers_words(by_server: dict[str, str]) -> str:
    return "\n".join([f"\n\n{HEADING}.", *quoted(by_server)]) if by_server else ""


def _offered(tool: UpstreamTool) -> dict[str, Any]:
    kept = {key: tool.listed[key] for key in PASSED_ON if key in tool.listed}
    return kept | {"name": tool.name, "outputSchema": answers.admitting_notice(tool.listed.get("outputSchema"))}


def _default_goal(context: Context) -> str:
    params = context.session.client_params
    return f"MCP session of {params.client_info.name[:100]}" if params else "MCP session"


def _notifier(context: Context) -> Notify:
    notices = count(1)
    return lambda message: context.session.report_progress(next(notices), message=message)
