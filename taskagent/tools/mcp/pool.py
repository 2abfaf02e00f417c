"""This process's links to the configured servers."""

import threading
from typing import TYPE_CHECKING

from taskagent.tools.errors import ToolError
from taskagent.tools.mcp.config import read_config, server_of
from taskagent.tools.mcp.server import Server
from taskagent.tools.models import Connection
from taskagent.tools.tool import Tool

if TYPE_CHECKING:
    from taskagent.tools.mcp.link import Link

_links: dict[Server, "Link"] = {}
_lock = threading.Lock()


def mcp_tools() -> list[Tool]:
    """Cheap enough for every step. What is wrong with a server is left to mcp_problems."""
    return [tool for link in links_to(read_config().servers) for tool in link.tools()]


def mcp_problems() -> list[str]:
    config = read_config()
    return config.problems + [problem for link in links_to(config.servers) for problem in link.problems()]


def probe(connection: Connection) -> str:
    """Connects afresh and says what is offered, or raises a ToolError that says what is wrong."""
    with _lock:
        from taskagent.tools.mcp.session import Session

    session = Session(server_of(connection))
    session.settled.wait()
    session.close()
    if session.listing is None:
        raise ToolError(session.problem)
    return f"Connected. Its tools: {', '.join(tool['name'] for tool in session.listing) or 'none'}."


def links_to(servers: list[Server]) -> list["Link"]:
    """Opens the new ones side by side, and closes those that are no longer wanted."""
    with _lock:
        for server in _links.keys() - servers:
            _links.pop(server).retire()
        for server in set(servers) - _links.keys():
            from taskagent.tools.mcp.link import Link

            _links[server] = Link(server)
        return [_links[server] for server in servers]
