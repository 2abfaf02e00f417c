"""Notices as JSON, signed by the Standard Webhooks scheme."""

import base64
import hmac
import json
import secrets
import time

from taskagent.notices.models import Notice
from taskagent.notices.posting import credentials_for, post

PREFIX = "whsec_"


def new_secret() -> str:
    return PREFIX + base64.b64encode(secrets.token_bytes(32)).decode()


def send(notice: Notice) -> None:
    credentials = credentials_for(notice)
    data = {"recipient": notice.account.name, **notice.data}
    body = json.dumps({"type": notice.type, "timestamp": notice.created_at.isoformat(), "data": data}).encode()
    key, now = f"msg_{notice.key.hex}", str(int(time.time()))
    signed = signature(credentials["secret"], key, now, body)
    headers = {"webhook-id": key, "webhook-timestamp": now, "webhook-signature": signed}
    post(notice.account, credentials["url"], body, headers)


def signature(secret: str, key: str, timestamp: str, body: bytes) -> str:
    digest = hmac.digest(base64.b64decode(secret.removeprefix(PREFIX)), f"{key}.{timestamp}.".encode() + body, "sha256")
    return f"v1,{base64.b64encode(digest).decode()}"
