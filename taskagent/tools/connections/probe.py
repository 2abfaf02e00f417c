"""Testing a connection of any kind."""

from collections.abc import Callable

from taskagent.tools import llm, mcp
from taskagent.tools.connections import http, mailbox, shell, smtp, sql
from taskagent.tools.models import Connection

PROBES: dict[str, Callable[[Connection], str]] = {
    Connection.Kind.SQL: sql.probe,
    Connection.Kind.SMTP: smtp.probe,
    Connection.Kind.MAILBOX: mailbox.probe,
    Connection.Kind.HTTP: http.probe,
    Connection.Kind.MCP: mcp.probe,
    Connection.Kind.MODEL: llm.probe,
    Connection.Kind.SHELL: shell.probe,
}


def probe(connection: Connection) -> str:
    """Really connects. Says what it found, or raises a ToolError that says what is wrong."""
    return PROBES[connection.kind](connection)
