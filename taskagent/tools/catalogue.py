"""The tools that can be used now."""

from taskagent.tools.mcp import mcp_tools
from taskagent.tools.tool import Tool


def available_tools() -> dict[str, Tool]:
    return {tool.name: tool for tool in mcp_tools()}
