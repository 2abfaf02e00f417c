"""Puts Claude Code behind the gate.

It starts before every tool call, so it must import little. It also runs as one file on the Python that macOS ships,
so it may use only the client and the standard library of Python 3.9.
"""

USER_AGENT = "taskagent-hook"
VERSION = 1  # raise it when the hook tells the server something new
OLDEST_VERSION = 1  # raise it when the server cannot judge a call safely without that
