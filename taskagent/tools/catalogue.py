"""The tools that can be used now."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Protocol

from taskagent.tools.builtin.chart import Chart
from taskagent.tools.builtin.commit_edits import CommitEdits
from taskagent.tools.builtin.databases import DescribeDatabase
from taskagent.tools.builtin.files import DeleteFile, ListFiles, ReadFile, WriteFile, Zip
from taskagent.tools.builtin.fill_template import FillTemplate
from taskagent.tools.builtin.http_fetch import HttpFetch
from taskagent.tools.builtin.lint import Lint
from taskagent.tools.builtin.send_email import SendEmail
from taskagent.tools.builtin.shell import Shell
from taskagent.tools.builtin.sql import Sql
from taskagent.tools.builtin.tables import ExportTable, QueryTable
from taskagent.tools.config import Config
from taskagent.tools.mcp.names import may_be_of
from taskagent.tools.mcp.pool import mcp_tools
from taskagent.tools.models import Connection
from taskagent.tools.tool import Tool

BUILT_IN_NAMES = frozenset(
    tool.name
    for tool in (
        *(ReadFile, ListFiles, WriteFile, DeleteFile, Zip, Chart, QueryTable, ExportTable, FillTemplate),
        *(Lint, CommitEdits, SendEmail, Sql, DescribeDatabase, HttpFetch, Shell),
    )
)


class Rights(Protocol):
    """Which tools, and which databases and HTTP hosts, someone may use. Both are asked for by name."""

    def may_use(self, tool: str, /) -> bool: ...

    def may_reach(self, connection: str, /) -> bool: ...


def available_tools(config: Config, rights: Rights | None = None) -> dict[str, Tool]:
    """By name. Without `rights`, all that there are."""
    tools = {tool.name: tool for tool in _built_in(config, rights)}
    for tool in mcp_tools(config):
        tools.setdefault(tool.name, tool)
    return {name: tool for name, tool in tools.items() if rights is None or rights.may_use(name)}


def offers(config: Config, name: str, rights: Rights) -> bool:
    """Whether they have such a tool, as far as can be told without asking the MCP servers."""
    is_served = any(may_be_of(server.name, name) for server in config.mcp.servers)
    return rights.may_use(name) and (is_served or built_in(config, name, rights) is not None)


def built_in(config: Config, name: str, rights: Rights) -> Tool | None:
    return next((tool for tool in _built_in(config, rights) if tool.name == name), None)


def _built_in(config: Config, rights: Rights | None) -> Iterator[Tool]:
    connections = defaultdict(list)
    for connection in config.connections:
        is_scoped = connection.kind in (Connection.Kind.SQL, Connection.Kind.HTTP)
        if rights is None or not is_scoped or rights.may_reach(connection.name):
            connections[connection.kind].append(connection)
    yield from (ReadFile(), ListFiles(), WriteFile(), DeleteFile(), Chart())
    yield from (QueryTable(), ExportTable(connections[Connection.Kind.SQL]), FillTemplate(), Zip())
    yield from (Lint(), CommitEdits())
    # Offered even with no mail server, so that a task which needs one fails with what to set up.
    yield SendEmail(connections[Connection.Kind.SMTP] or connections[Connection.Kind.MAILBOX])
    if databases := connections[Connection.Kind.SQL]:
        joins_files = rights is None or rights.may_use(QueryTable.name)
        yield from (Sql(databases, joins_files=joins_files), DescribeDatabase(databases))
    if hosts := connections[Connection.Kind.HTTP]:
        yield HttpFetch(hosts)
    if grants := connections[Connection.Kind.SHELL]:
        yield Shell(grants[0])
