"""What agents can call, and what those calls reach.

Tools         tool, catalogue, errors, ask_person, builtin/, mcp/
Outside       connections/, llm/, addresses, portal
Files         folder, workspace
Credentials   credentials, scrub, log_filter
"""
