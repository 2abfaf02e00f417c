"""A server's tool as a waiting call remembers it, so that people can decide and edit the call without the server."""

from typing import Any

from approvals.analysis import Call
from approvals.proposal import Destination
from taskagent.tools.errors import PassingFault
from taskagent.tools.tool import Args, Grant, Tool


class LastListed(Tool):
    def __init__(self, call: Call, schema: dict[str, Any], server: Destination) -> None:
        self.name, self.description, self.annotations = call.tool, call.description, call.annotations
        self.schema = schema
        self.server = server

    def destination(self, args: Args) -> Destination:
        return self.server

    def run(self, args: Args, grant: Grant) -> Any:
        raise PassingFault(f"The MCP server {self.server.name} is not connected.")
