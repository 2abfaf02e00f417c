"""The digests by which a repeat finds what is already stored."""

import hashlib
import json
import unicodedata

from memory.changes import Change


def digest(*parts: object) -> str:
    """A key of fixed length for any JSON values."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


def text_key(kind: str, text: str) -> str:
    return digest(kind, unicodedata.normalize("NFKC", text).split())


def change_key(tool: str, change: Change) -> str:
    return digest(tool, change.as_json())


def topic_key(tool: str, change: Change) -> str:
    """Shared by a preference and its rivals."""
    return digest(tool, change.topic)
