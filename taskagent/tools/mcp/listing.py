"""A server's list of tools, mended one by one, since the SDK refuses a whole list over one odd tool."""

from contextlib import suppress
from typing import Any

from mcp_types.methods import validate_server_result
from pydantic import ValidationError

from approvals.schemas import BrokenSchema, usable
from approvals.values import decoded

Listed = dict[str, Any]

STRICTEST = "2025-11-25"  # the revision that asks most of a tool, and that the gateway's clients may speak
EXTRAS = ("title", "description", "outputSchema", "icons")


class OddTool(Exception):
    """The message is a clause about the tool."""


def mended(listed: Any) -> Listed:
    """With whichever of its optional parts are well formed."""
    if not isinstance(listed, dict) or not isinstance(listed.get("name"), str) or not listed["name"]:
        raise OddTool("a tool with no name")
    try:
        tool = {"name": listed["name"], "inputSchema": _input_schema(listed.get("inputSchema"))}
        _check(tool)
    except (BrokenSchema, ValidationError) as error:
        cause = error if isinstance(error, BrokenSchema) else error.errors()[0]["msg"]
        raise OddTool(f"{listed['name'][:100]} with a schema that is not valid ({cause})") from None
    for key in EXTRAS & listed.keys():
        with suppress(ValidationError):
            tool = _check(tool | {key: listed[key]})
    if isinstance(hints := listed.get("annotations"), dict):
        # The SDK would take the text "yes" for true, and a hint can let a call pass.
        kept = {name: hint for name, hint in hints.items() if isinstance(hint, str if name == "title" else bool)}
        tool["annotations"] = kept
    return tool


def _input_schema(written: Any) -> dict[str, Any]:
    """Arguments are always an object, whether or not the schema says so."""
    schema = decoded(written)
    if schema in (None, [], True):
        schema = {}
    if not isinstance(schema, dict):
        raise BrokenSchema("it is not an object")
    schema = usable(schema)
    if "object" not in (declared if isinstance(declared := schema.get("type", "object"), list) else [declared]):
        raise BrokenSchema("its arguments are not an object")
    if properties := schema.get("properties"):
        spelled: dict[bool, Any] = {True: {}, False: {"not": {}}}
        schema["properties"] = {
            name: spelled[one] if isinstance(one, bool) else one for name, one in properties.items()
        }
    return schema | {"type": "object"}


def _check(tool: Listed) -> Listed:
    validate_server_result("tools/list", STRICTEST, {"tools": [tool]})
    return tool
