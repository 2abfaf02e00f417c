from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import PurePath
from typing import Any
from urllib.parse import urlsplit

from django.conf import settings
from django.http import HttpResponse
from django.shortcuts import render

from taskagent.pages.access import SignedIn, for_admins
from taskagent.pages.connections.oauth import SignIn, sign_ins
from taskagent.pages.connections.tiers import TIERS
from taskagent.pages.home import is_setting_up
from taskagent.tools.connections.sql import ENGINES
from taskagent.tools.errors import ToolError
from taskagent.tools.llm.tiers import Endpoint
from taskagent.tools.mcp.config import read_config, server_of
from taskagent.tools.mcp.pool import links_to
from taskagent.tools.mcp.server import Server
from taskagent.tools.models import Connection


@dataclass(frozen=True)
class McpRow:
    name: str
    place: str
    problem: str
    tool_count: int = 0
    connection: Connection | None = None  # None for a server in mcp.json
    sign_in: SignIn | None = None


@for_admins
def connections(request: SignedIn) -> HttpResponse:
    saved = defaultdict(list)
    for connection in Connection.objects.all():
        saved[connection.kind].append(connection)
    models = {connection.name: connection for connection in saved[Connection.Kind.MODEL]}
    engines = {name: engine.label for name, engine in ENGINES.items()}
    context = {
        "saved": saved,
        "tiers": [(name, label, models.get(name)) for name, label in TIERS.items()],
        "databases": [(row, engines.get(row.options.get("engine"), "")) for row in saved[Connection.Kind.SQL]],
        "is_setting_up": is_setting_up(),
    }
    context |= _environment() | _mcp(saved[Connection.Kind.MCP])
    return render(request, "connections/connections.html", context)


def _environment() -> dict[str, Any]:
    try:
        return {"environment": str(Endpoint.from_settings())} if settings.MODEL else {}
    except ToolError as error:
        return {"environment_problem": str(error)}


def _mcp(saved: list[Connection]) -> dict[str, Any]:
    config, owners = read_config(), {}
    for connection in saved:
        with suppress(ToolError):  # It is among the config's problems.
            owners[server_of(connection)] = connection
    links = links_to(config.servers)
    rows = [
        McpRow(
            link.server.name, _place(link.server), " ".join(link.problems()), len(link.tools()), owners.get(link.server)
        )
        for link in links
    ]
    running = [row.connection for row in rows]
    rows += [
        McpRow(connection.name, "", "", connection=connection) for connection in saved if connection not in running
    ]
    notes = config.notes + [note for link in links for note in link.notes()]
    oauth, unused = sign_ins(links)
    rows = [replace(row, sign_in=oauth.get(row.name) if row.place else None) for row in rows]
    problems = {"mcp_problems": config.problems, "mcp_notes": notes}
    return {"servers": sorted(rows, key=lambda row: row.name), "unused_grants": unused} | problems


def _place(server: Server) -> str:
    """Leaves out the arguments and the path, where mcp.json may have put a credential."""
    return server.scrub(urlsplit(server.url).netloc.rpartition("@")[2] or PurePath(server.command).name)
