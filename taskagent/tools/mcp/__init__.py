"""Tools from MCP servers. The SDK takes seconds to import, so it loads only once a server is configured."""

from taskagent.tools.mcp.config import config_problems, secret_values
from taskagent.tools.mcp.pool import mcp_problems, mcp_tools, probe

__all__ = ["config_problems", "mcp_problems", "mcp_tools", "probe", "secret_values"]
