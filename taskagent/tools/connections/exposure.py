"""Spots a credential among a connection's options, which are not stored encrypted."""

import re
from itertools import pairwise
from typing import Any

from taskagent.tools.mcp.server import CREDENTIAL_NAME, CREDENTIAL_WITHIN

# The options that decide who is given the credentials, and who can read them on the way.
DESTINATION = ("engine", "host", "port", "sslmode", "security", "url", "command", "args", "cwd", "env")
PASSWORD_IN_URL = re.compile(r"://[^/:@\s]*:\S+@")


def holds_a_credential(option: str, value: Any) -> bool:
    match value:
        case dict():
            return any(_is_credential(*pair) or holds_a_credential(option, pair[1]) for pair in value.items())
        case list():
            flagged = any(_is_credential(*pair) for pair in pairwise(map(str, value)) if pair[0].startswith("-"))
            return flagged or any(holds_a_credential(option, item) for item in value)
        case str() if option == "url" and re.search(r"://[^/]*@", value):
            return True
        case str():
            return bool(PASSWORD_IN_URL.search(value) or (option in DESTINATION and CREDENTIAL_WITHIN.search(value)))
    return False


def _is_credential(name: str, value: Any) -> bool:
    """What follows `--key` may also be a file, or the next flag."""
    return bool(CREDENTIAL_NAME.search(name)) and not str(value).startswith(("/", "./", "~/", "--"))
