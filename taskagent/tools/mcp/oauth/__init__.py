"""OAuth for hosted MCP servers. The SDK runs the protocol, and lets one process at a time refresh the tokens.

Without Django   options, store, client (the only one that imports the SDK)
With Django      grants, connecting
"""
