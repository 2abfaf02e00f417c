"""This process's links to the configured servers, and their tools."""

import threading
from functools import partial
from typing import TYPE_CHECKING, Any

from approvals.analysis import Call
from approvals.inverse import Inverse, UndoOffer
from approvals.proposal import Destination
from taskagent.tools import destinations
from taskagent.tools.config import Config
from taskagent.tools.errors import ToolError, TransientError
from taskagent.tools.images.pictures import add_if_image
from taskagent.tools.mcp.config import recognise, server_of
from taskagent.tools.mcp.names import may_be_of
from taskagent.tools.mcp.results import read_result
from taskagent.tools.mcp.server import Server
from taskagent.tools.models import Connection
from taskagent.tools.tool import Args, Grant, Tool

if TYPE_CHECKING:
    from taskagent.tools.mcp.session import Link

_links: dict[Server, "Link"] = {}
_lock = threading.Lock()


class McpTool(Tool):
    may_change_any_file = True  # a server may be pointed at the workspace

    def __init__(self, name: str, listed: dict[str, Any], link: "Link") -> None:
        self.name = name
        self.description = listed.get("description") or listed.get("title") or ""
        self.schema = listed["inputSchema"]
        self.result_schema = listed.get("outputSchema")
        self.annotations = listed.get("annotations", {})
        self.source = link.server.name
        self.server_instructions = link.instructions()
        self._own_name = listed["name"]
        self._link = link

    def destination(self, args: Args) -> Destination:
        return destinations.of_server(self._link.server)

    def sibling(self, name: str) -> "McpTool | None":
        """Another tool of the same server."""
        listed = self._link.known().get(name)
        return McpTool(name, listed, self._link) if listed else None

    def undo_offer(self, declared: Inverse | None) -> UndoOffer:
        return UndoOffer(lacks=declared.tool if declared and declared.tool not in self._link.known() else "")

    def run(self, args: Args, grant: Grant) -> Any:
        return read_result(self._link.call(self._own_name, args), grant.folder, partial(add_if_image, grant.images))


class LastListed(Tool):
    """A server's tool as a waiting action recorded it, so that people can decide and edit without the server."""

    def __init__(self, call: Call, schema: dict[str, Any], server: Destination, offer: UndoOffer | None) -> None:
        self.name, self.description, self.annotations = call.tool, call.description, call.annotations
        self.schema = schema
        self.server, self.offer = server, offer

    def destination(self, args: Args) -> Destination:
        return self.server

    def undo_offer(self, declared: Inverse | None) -> UndoOffer | None:
        return self.offer

    def run(self, args: Args, grant: Grant) -> Any:
        raise TransientError(f"The MCP server {self.server.name} is not connected.")


def mcp_tools(config: Config) -> list[Tool]:
    """The tools of all servers. It is cheap enough for every step, and leaves faults to `mcp_problems`."""
    servers = config.mcp.servers
    listings = {link: link.tools() for link in links_to(servers)}
    for link, tools in listings.items():
        own_names = [listed["name"] for listed in tools.values()]
        if link.recognised_with != (own_names, servers):
            recognise(link.server, own_names, servers)
            link.recognised_with = (own_names, servers)
    return [McpTool(name, listed, link) for link, tools in listings.items() for name, listed in tools.items()]


def mcp_problems(config: Config) -> list[str]:
    return config.mcp.problems + [problem for link in links_to(config.mcp.servers) for problem in link.problems()]


def why_missing(tool: str) -> ToolError | None:
    """The fault of the tool's server, if that has never listed its tools to this process."""
    with _lock:
        links = [link for server, link in _links.items() if may_be_of(server.name, tool)]
    return next((link.refusal(problem) for link in links if not link.known() for problem in link.problems()), None)


def probe(connection: Connection) -> str:
    return probe_server(server_of(connection, Config.current().grants))


def probe_server(server: Server) -> str:
    """Connects afresh and says what is offered, or raises a ToolError that says what is wrong."""
    with _lock:
        from taskagent.tools.mcp.session import Session

    session = Session(server)
    session.settled.wait()
    session.close()
    if session.listing is None:
        raise ToolError(session.problem)
    names = [tool["name"] for tool in session.listing]
    on, off = (", ".join(name for name in names if server.offers(name) == state) for state in (True, False))
    found = [f"Connected. Its tools: {on or 'none'}.", off and f"Switched off: {off}.", *session.left_out]
    return " ".join(filter(None, [*found, *session.notes()]))


def links_to(servers: list[Server]) -> list["Link"]:
    """Returns a link to each server. It opens the new ones in parallel, and closes those that are not listed."""
    with _lock:
        for server in _links.keys() - servers:
            _links.pop(server).retire()
        for server in set(servers) - _links.keys():
            from taskagent.tools.mcp.session import Link

            _links[server] = Link(server)
        return [_links[server] for server in servers]
