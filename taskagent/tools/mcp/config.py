"""The servers that mcp.json and the connections name."""

import re

from django.conf import settings
from django.db.models import QuerySet

from taskagent.tools.credentials import unseal
from taskagent.tools.errors import ToolError
from taskagent.tools.mcp.config_file import Config, read_file
from taskagent.tools.mcp.oauth.grants import with_grants
from taskagent.tools.mcp.oauth.store import tokens_seen
from taskagent.tools.mcp.server import Server, read_entry
from taskagent.tools.models import Connection, OAuthGrant

EDITORS_PLACEHOLDER = re.compile(r"\$\{(?:(?:input|env):[\w.-]+|workspaceFolder)\}")


def read_config() -> Config:
    config = _read_file()
    config.servers = with_grants(config.servers)
    config.notes += [
        f"{server} has a callbackPort, which only the gateway uses. Connect shows the redirect URI to register."
        for server in config.servers
        if server.oauth.callback_port
    ]
    for connection in Connection.objects.filter(kind=Connection.Kind.MCP):
        if connection.options.get("disabled"):
            continue
        if any(server.name == connection.name for server in config.servers):
            config.problems.append(f"The MCP connection {connection} is not used, as mcp.json has a server so named.")
            continue
        try:
            config.servers.append(server_of(connection))
        except ToolError as error:
            config.problems.append(str(error))
    return config


def config_problems() -> list[str]:
    """What is wrong, as far as can be told without connecting."""
    config = read_config()
    return config.problems + [obstacle for server in config.servers if (obstacle := server.obstacle())]


def secret_values() -> set[str]:
    """The values in mcp.json that look like credentials, and the OAuth tokens that this process has read."""
    return {secret for server in _read_file().servers for secret in server.secrets} | tokens_seen()


def grants_of(connection: Connection) -> QuerySet[OAuthGrant]:
    """Also those for its former addresses. A server in mcp.json comes before a connection of the same name."""
    is_own = connection.kind == Connection.Kind.MCP and all(s.name != connection.name for s in _read_file().servers)
    return OAuthGrant.objects.filter(server=connection.name) if is_own else OAuthGrant.objects.none()


def server_of(connection: Connection) -> Server:
    """The options are an mcp.json entry. The credentials are further headers, or further environment variables."""
    credentials, entry = unseal(connection), dict(connection.options)
    key = "headers" if entry.get("url") else "env"
    if isinstance(given := entry.get(key) or {}, dict):
        entry[key] = given | credentials
    try:
        if placeholder := EDITORS_PLACEHOLDER.search(str(entry)):
            raise ToolError(f"it has {placeholder[0]}, which taskagent cannot fill in; write the value there")
        return with_grants([read_entry(connection.name, entry, frozenset(credentials.values()))])[0]
    except ToolError as error:
        raise ToolError(f"The MCP connection {connection} is not valid: {error}.") from None


def _read_file() -> Config:
    return read_file(settings.HOME / "mcp.json")
