"""The servers behind the gateway, and their tools."""

import logging
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from time import monotonic
from typing import Any

from taskagent.tools.errors import ToolError
from taskagent.tools.mcp.config_file import read_file
from taskagent.tools.mcp.link import Link
from taskagent.tools.mcp.names import may_be_of
from taskagent.tools.mcp.server import Server

# Some clients list tools only once, so the first list waits for slow servers: a little less than the usual 30 s limit.
FIRST_LIST_SECONDS = 25.0

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class UpstreamTool:
    name: str
    listed: dict[str, Any]
    link: Link

    def run(self, args: dict[str, Any]) -> dict[str, Any]:
        now = self.link.tools().get(self.name)
        if now is None or _defaults(now["inputSchema"]) != _defaults(self.listed["inputSchema"]):
            raise ToolError(f"The tool {self.name} has changed since the call was made, so it did not run.")
        return self.link.call(self.listed["name"], args)


class Upstream:
    def __init__(self, servers: list[Server]) -> None:
        self._links = [Link(server, FIRST_LIST_SECONDS) for server in servers]
        self._problems: list[str] = []

    def reach(self) -> None:
        """Waits for servers on their first start, tries again those that are down, and logs each new problem."""
        logged = self._problems
        self._problems = [problem for link in self._links for problem in link.problems() + link.notes()]
        for problem in self._problems:
            if problem not in logged:
                logger.warning(problem)

    def tools(self) -> list[UpstreamTool]:
        """Those known so far, without waiting."""
        return [UpstreamTool(name, listed, link) for link in self._links for name, listed in link.known().items()]

    def find(self, name: str) -> UpstreamTool | None:
        found = (UpstreamTool(name, listed, link) for link in self._owners(name) if (listed := link.tools().get(name)))
        return next(found, None)

    def why_missing(self, name: str) -> str:
        return " ".join(problem for link in self._owners(name) if not link.known() for problem in link.problems())

    def instructions(self, seconds: float) -> dict[str, str]:
        """By server, of those that have started within that time."""
        deadline = monotonic() + seconds
        said = {link.server.name: link.instructions(max(0, deadline - monotonic())) for link in self._links}
        return {name: text for name, text in said.items() if text}

    def close(self) -> None:
        for link in self._links:
            link.retire()

    def _owners(self, name: str) -> list[Link]:
        """So that no call waits for another server's start."""
        return [link for link in self._links if may_be_of(link.server.name, name)]


def read_servers(path: Path, own_tokens: Collection[str]) -> list[Server]:
    """A bad entry is logged, and leaves the others working."""
    if not path.exists():
        raise ToolError(f"{path} does not exist.")
    config, servers = read_file(path), []
    for server in config.servers:
        if any(token and token in text for token in own_tokens for text in _what_it_is_given(server)):
            config.problems.append(f"{server} is left out, as its entry would give it the gateway's own token.")
        else:
            servers.append(server)
    if not servers:
        raise ToolError(" ".join(config.problems) or f"{path} names no server.")
    for problem in config.problems + config.notes:
        logger.warning(problem)
    return servers


def _defaults(schema: Any, place: str = "") -> dict[str, Any]:
    """They are not sent, but the rules and the approver went by them."""
    parts = schema.items() if isinstance(schema, dict) else enumerate(schema) if isinstance(schema, list) else ()
    found: dict[str, Any] = {}
    for key, part in parts:
        found |= {place: part} if key == "default" else _defaults(part, f"{place}/{key}")
    return found


def _what_it_is_given(server: Server) -> list[str]:
    values = (value for _, value in (*server.env, *server.headers))
    return [server.command, server.url, *server.args, *values, server.oauth.client_id, server.oauth.client_secret]
