"""Connections' credentials, which are stored encrypted."""

from collections.abc import Mapping

from approvals.encryption import decrypt, encrypt
from taskagent.tools.errors import ToolError
from taskagent.tools.models import Connection


def seal(credentials: Mapping[str, str]) -> str:
    return encrypt(credentials) if credentials else ""


def unseal(connection: Connection) -> dict[str, str]:
    credentials = decrypt(connection.sealed) if connection.sealed else {}
    if credentials is None:
        raise ToolError(
            f"The credentials of {connection.name} were saved under another secret key. An admin must enter them again."
        )
    return dict(credentials)
