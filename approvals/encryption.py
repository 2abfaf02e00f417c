"""Encrypts JSON for storage, with a key derived from the installation's secret key."""

import base64
import json
import zlib
from typing import Any

from cryptography.fernet import Fernet, InvalidToken
from django.utils.crypto import salted_hmac
from pydantic_core import PydanticSerializationError, to_json


def encrypt(value: Any) -> str:
    return _cipher().encrypt(json.dumps(value).encode()).decode()


def decrypt(sealed: str) -> Any:
    """The value, or None if it was encrypted under another secret key."""
    try:
        return json.loads(_cipher().decrypt(sealed))
    except InvalidToken:
        return None


def encrypt_large(value: Any) -> bytes:
    """As `encrypt`, compressed and for a binary column."""
    try:
        text = to_json(value)  # four times as fast as the standard library
    except PydanticSerializationError:  # a file's name that is not UTF-8
        text = json.dumps(value).encode()
    return base64.urlsafe_b64decode(_cipher().encrypt(zlib.compress(text, level=1)))


def decrypt_large(sealed: bytes) -> Any:
    try:
        return json.loads(zlib.decompress(_cipher().decrypt(base64.urlsafe_b64encode(sealed))))
    except InvalidToken:
        return None


def digest_key() -> bytes:
    """For digests that must tell nothing of their values to someone who has only the database."""
    return salted_hmac("taskagent.digests", "", algorithm="sha256").digest()


def digest_key_marker() -> int:
    """A number that changes with that key, and does not give it away."""
    return int.from_bytes(salted_hmac("taskagent.digests", "marker", algorithm="sha256").digest()[:6])


def _cipher() -> Fernet:
    return Fernet(base64.urlsafe_b64encode(salted_hmac("taskagent.credentials", "", algorithm="sha256").digest()))
