"""A tool's schema, as a list that people can read."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from django.utils.translation import gettext as _

MAX_DEPTH = 3  # A schema can refer to itself.


@dataclass(frozen=True)
class Parameter:
    name: str
    type: str
    is_required: bool
    schema: dict[str, Any]


def parameters(schema: dict[str, Any]) -> list[Parameter]:
    return list(_within(schema, schema, "", MAX_DEPTH))


def _within(schema: dict[str, Any], root: dict[str, Any], prefix: str, depth: int) -> Iterator[Parameter]:
    for name, written in schema.get("properties", {}).items() if depth else ():
        part = _resolved(written, root)
        yield Parameter(prefix + name, _type(part, root, MAX_DEPTH), name in schema.get("required", ()), part)
        yield from _within(part, root, f"{prefix}{name}.", depth - 1)
        yield from _within(_resolved(part.get("items"), root), root, f"{prefix}{name}[].", depth - 1)


def _resolved(schema: Any, root: dict[str, Any]) -> dict[str, Any]:
    match schema:
        case {"$ref": str(reference)}:
            target = (root.get("$defs") or root.get("definitions") or {}).get(reference.rpartition("/")[2])
            return {**target, **schema} if isinstance(target, dict) else dict(schema)
        case {"anyOf": [dict(only), {"type": "null"}]}:
            return {**_resolved(only, root), **schema}
    return schema if isinstance(schema, dict) else {}


def _type(schema: dict[str, Any], root: dict[str, Any], depth: int) -> str:
    words = {
        "string": _("text"),
        "integer": _("whole number"),
        "number": _("number"),
        "boolean": _("yes or no"),
        "array": _("list"),
        "object": _("object"),
        "null": _("nothing"),
    }
    match schema:
        case {"type": "array", "items": items} if depth:
            return _("list (%s)") % _type(_resolved(items, root), root, depth - 1)
        case {"type": str(name)}:
            return words.get(name, name)
        case {"type": list(names)}:
            return _(" or ").join(words.get(name, str(name)) for name in names)
        case {"anyOf": list(parts)} | {"oneOf": list(parts)} if depth:
            return _(" or ").join(_type(_resolved(part, root), root, depth - 1) for part in parts)
    return _("any value")
