"""Tools from MCP servers. The SDK takes seconds to import, so it loads only once a server is configured."""

from importlib import import_module
from typing import TYPE_CHECKING

__all__ = ["config_problems", "mcp_problems", "mcp_tools", "probe", "secret_values"]

if TYPE_CHECKING:
    from taskagent.tools.mcp.config import config_problems, secret_values
    from taskagent.tools.mcp.pool import mcp_problems, mcp_tools, probe
else:

    def __getattr__(name):
        """These names need Django, and the gateway uses the rest of the package without it."""
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        module = "config" if name in ("config_problems", "secret_values") else "pool"
        return getattr(import_module(f"{__name__}.{module}"), name)
