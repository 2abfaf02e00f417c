"""An MCP server that offers other servers' tools, each through the gate."""
