"""The tools that can be used now."""

from collections import defaultdict
from collections.abc import Callable, Iterator

from taskagent.tools.builtin.chart import Chart
from taskagent.tools.builtin.commit_edits import CommitEdits
from taskagent.tools.builtin.describe_database import DescribeDatabase
from taskagent.tools.builtin.export_table import ExportTable
from taskagent.tools.builtin.files import DeleteFile, ListFiles, ReadFile, WriteFile
from taskagent.tools.builtin.fill_template import FillTemplate
from taskagent.tools.builtin.http_fetch import HttpFetch
from taskagent.tools.builtin.lint import Lint
from taskagent.tools.builtin.query_table import QueryTable
from taskagent.tools.builtin.send_email import SendEmail
from taskagent.tools.builtin.shell import Shell
from taskagent.tools.builtin.sql import Sql
from taskagent.tools.builtin.zip import Zip
from taskagent.tools.mcp import mcp_tools
from taskagent.tools.mcp.config import read_config
from taskagent.tools.mcp.names import may_be_of
from taskagent.tools.models import Connection
from taskagent.tools.tool import Tool


def available_tools(
    may_reach: Callable[[str], bool] = lambda name: True, *, reads_tables: bool = True
) -> dict[str, Tool]:
    """`may_reach` picks the databases and HTTP hosts, by name. `sql` takes files only for one who `reads_tables`."""
    tools = {tool.name: tool for tool in _built_in(may_reach, reads_tables)}
    for tool in mcp_tools():
        tools.setdefault(tool.name, tool)
    return tools


def offers(name: str, may_reach: Callable[[str], bool]) -> bool:
    """Whether there is such a tool, as far as can be told without asking the MCP servers."""
    if is_served(name):
        return any(may_be_of(server.name, name) for server in read_config().servers)
    return built_in(name, may_reach) is not None


def built_in(name: str, may_reach: Callable[[str], bool]) -> Tool | None:
    return next((tool for tool in _built_in(may_reach) if tool.name == name), None)


def is_served(name: str) -> bool:
    """Whether the name is that of an MCP server's tool."""
    return "__" in name


def _built_in(may_reach: Callable[[str], bool], reads_tables: bool = True) -> Iterator[Tool]:
    connections = defaultdict(list)
    for connection in Connection.objects.all():
        if connection.kind not in (Connection.Kind.SQL, Connection.Kind.HTTP) or may_reach(connection.name):
            connections[connection.kind].append(connection)
    yield from (ReadFile(), ListFiles(), WriteFile(), DeleteFile(), Chart())
    yield from (QueryTable(), ExportTable(connections[Connection.Kind.SQL]), FillTemplate(), Zip())
    yield from (Lint(), CommitEdits())
    # Offered even with no mail server, so that a task which needs one fails with what to set up.
    yield SendEmail(connections[Connection.Kind.SMTP] or connections[Connection.Kind.MAILBOX])
    if databases := connections[Connection.Kind.SQL]:
        yield from (Sql(databases, joins_files=reads_tables), DescribeDatabase(databases))
    if hosts := connections[Connection.Kind.HTTP]:
        yield HttpFetch(hosts)
    if grants := connections[Connection.Kind.SHELL]:
        yield Shell(grants[0])
