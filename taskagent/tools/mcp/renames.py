"""Notices a server that is back under another name, so that the rules which guarded it go on doing so."""

from collections.abc import Collection, Sequence
from hashlib import sha256

from django.db import transaction

from approvals.renames import keep_guards
from taskagent.tools.mcp.config import read_config
from taskagent.tools.mcp.names import start_of_names, tool_names
from taskagent.tools.mcp.server import Server
from taskagent.tools.models import KnownServer


def recognise_configured() -> None:
    """By their addresses alone, since nothing has connected yet."""
    servers = read_config().servers
    for server in servers:
        recognise(server, [], servers)


@transaction.atomic
def recognise(server: Server, tools: Sequence[str], configured: Collection[Server]) -> None:
    """It is taken for a server that has gone if it has that one's address, or arrives with most of its tools.

    `tools` is empty if it has not listed them.
    """
    known = KnownServer.objects.get_or_create(name=server.name, address=_address(server))[0]
    addresses = {one.name: _address(one) for one in configured}
    is_new = not any(KnownServer.objects.filter(name=server.name).values_list("tools", flat=True))
    if tools and known.tools != list(tools):
        KnownServer.objects.filter(pk=known.pk).update(tools=list(tools))
    starts = []
    for other in KnownServer.objects.exclude(name=server.name):
        has_moved_here = other.address == known.address and addresses.get(other.name) != other.address
        is_alike = is_new and other.name not in addresses and 2 * len({*other.tools} & {*tools}) > len(other.tools)
        if has_moved_here or is_alike:
            starts += _starts(server.name, other.name, tools)
    keep_guards(starts)


def _starts(name: str, former: str, tools: Sequence[str]) -> list[tuple[str, str]]:
    """A tool whose name is tagged under either server's is listed by itself."""
    start, former_start = start_of_names(name), start_of_names(former)
    pairs = zip(tool_names(name, tools).values(), tool_names(former, tools).values(), strict=True)
    tagged = [(new, old) for new, old in pairs if new.removeprefix(start) != old.removeprefix(former_start)]
    return [(start, former_start), *tagged]


def _address(server: Server) -> str:
    """Without its credentials, which may change while it stays the same server."""
    settings = (part for pair in (*server.env, *server.headers) for part in pair)
    parts = [server.url, server.command, *server.args, server.cwd, *settings]
    return sha256(ascii([server.scrub(part) for part in parts]).encode()).hexdigest()
