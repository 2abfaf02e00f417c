"""The servers that mcp.json and the connections name."""

import re

from django.conf import settings

from taskagent.tools.credentials import unseal
from taskagent.tools.errors import ToolError
from taskagent.tools.mcp.config_file import Config, read_file
from taskagent.tools.mcp.server import Server, read_entry
from taskagent.tools.models import Connection

EDITORS_PLACEHOLDER = re.compile(r"\$\{(?:(?:input|env):[\w.-]+|workspaceFolder)\}")


def read_config() -> Config:
    config = _read_file()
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
    """The values in mcp.json that look like credentials."""
    return {secret for server in _read_file().servers for secret in server.secrets}


def server_of(connection: Connection) -> Server:
    """The options are an mcp.json entry. The credentials are further headers, or further environment variables."""
    credentials, entry = unseal(connection), dict(connection.options)
    key = "headers" if entry.get("url") else "env"
    if isinstance(given := entry.get(key) or {}, dict):
        entry[key] = given | credentials
    try:
        if placeholder := EDITORS_PLACEHOLDER.search(str(entry)):
            raise ToolError(f"it has {placeholder[0]}, which taskagent cannot fill in; write the value there")
        return read_entry(connection.name, entry, frozenset(credentials.values()))
    except ToolError as error:
        raise ToolError(f"The MCP connection {connection} is not valid: {error}.") from None


def _read_file() -> Config:
    return read_file(settings.HOME / "mcp.json")
