"""The `connection` argument of the tools that reach a database."""

from collections.abc import Sequence

from approvals.proposal import Destination
from taskagent.tools import destinations
from taskagent.tools.builtin.schema import field
from taskagent.tools.connections.database import Database
from taskagent.tools.connections.sql import database
from taskagent.tools.errors import ToolError
from taskagent.tools.models import Connection
from taskagent.tools.tool import Args


class Databases:
    def __init__(self, connections: Sequence[Connection]) -> None:
        self.connections = {connection.name: connection for connection in connections}
        self.names = list(self.connections)
        default = {"default": self.names[0]} if len(self.names) == 1 else {}
        self.required = [] if default else ["connection"]
        self.field = field("string", "Database", "The connection to run it on.", enum=self.names, **default)

    def __str__(self) -> str:
        return ", ".join(map(_describe, self.connections.values()))

    def chosen(self, args: Args) -> Database:
        name = args.get("connection") or self.field.get("default")
        if name not in self.connections:
            raise ToolError(f"Name one of these as the connection: {', '.join(self.names)}.")
        return database(self.connections[name])

    def destination(self, args: Args) -> Destination:
        return destinations.of_connection(self.chosen(args).connection)


def _describe(connection: Connection) -> str:
    rights = "writable" if connection.options.get("writable") is True else "read-only"
    return f"{connection.name} ({connection.options.get('engine')}, {rights})"
