"""What ties a skill to a tool's schema."""

from collections.abc import Mapping
from typing import Any

from memory.keys import digest

PROSE = {"description", "title", "examples", "$comment", "$schema"}
BY_NAME = {"properties", "patternProperties", "dependentSchemas", "$defs", "definitions"}
UNORDERED = {"required", "enum", "type"}
DATA = {"const", "default"}


def schema_fingerprint(schema: Mapping[str, Any] | None) -> str:
    """The same for as long as the tool takes the same arguments, however they are described or ordered."""
    return digest(_essence(schema or {}))[:16]


def _essence(schema: Any) -> Any:
    if isinstance(schema, Mapping):
        return {keyword: _value(keyword, value) for keyword, value in schema.items() if keyword not in PROSE}
    return [_essence(one) for one in schema] if isinstance(schema, list) else schema


def _value(keyword: str, value: Any) -> Any:
    if keyword in BY_NAME and isinstance(value, Mapping):  # an argument may itself be named "title"
        return {name: _essence(one) for name, one in value.items()}
    if keyword in UNORDERED and isinstance(value, list):
        return sorted(map(digest, value))
    return value if keyword in DATA else _essence(value)
