"""Undoing a call of an MCP server or an outside agent, by calling the tool that is declared to be its inverse."""
