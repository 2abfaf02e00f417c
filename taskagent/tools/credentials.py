"""Connections' credentials, encrypted with a key derived from the installation's secret key."""

import base64
import json
from collections.abc import Mapping

from cryptography.fernet import Fernet, InvalidToken
from django.utils.crypto import salted_hmac

from taskagent.tools.errors import ToolError
from taskagent.tools.models import Connection


def seal(credentials: Mapping[str, str]) -> str:
    return _cipher().encrypt(json.dumps(credentials).encode()).decode() if credentials else ""


def unseal(connection: Connection) -> dict[str, str]:
    try:
        return dict(json.loads(_cipher().decrypt(connection.sealed))) if connection.sealed else {}
    except InvalidToken:
        raise ToolError(
            f"The credentials of {connection.name} were saved under another secret key. An admin must enter them again."
        ) from None


def _cipher() -> Fernet:
    return Fernet(base64.urlsafe_b64encode(salted_hmac("taskagent.credentials", "", algorithm="sha256").digest()))
