"""A tool's schema, as a list that people can read."""

from collections.abc import Iterator
from dataclasses import dataclass

from django.utils.translation import gettext as _

from approvals.arguments import resolve
from approvals.schemas import Schema

MAX_DEPTH = 3  # A schema can refer to itself.


@dataclass(frozen=True)
class Parameter:
    name: str
    type: str
    is_required: bool
    schema: Schema


def parameters(schema: Schema) -> list[Parameter]:
    return list(_within(schema, schema, "", MAX_DEPTH))


def _within(schema: Schema, root: Schema, prefix: str, depth: int) -> Iterator[Parameter]:
    for name, written in schema.get("properties", {}).items() if depth else ():
        part = resolve(written, root)
        yield Parameter(prefix + name, _type(part, root, MAX_DEPTH), name in schema.get("required", ()), part)
        yield from _within(part, root, f"{prefix}{name}.", depth - 1)
        yield from _within(resolve(part.get("items"), root), root, f"{prefix}{name}[].", depth - 1)


def _type(schema: Schema, root: Schema, depth: int) -> str:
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
            return _("list (%s)") % _type(resolve(items, root), root, depth - 1)
        case {"type": str(name)}:
            return words.get(name, name)
        case {"type": list(names)}:
            return _(" or ").join(words.get(name, str(name)) for name in names)
        case {"anyOf": list(parts)} | {"oneOf": list(parts)} if depth:
            return _(" or ").join(_type(resolve(part, root), root, depth - 1) for part in parts)
    return _("any value")
