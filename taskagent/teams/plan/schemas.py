"""JSON Schemas, which never fetch anything."""

from collections.abc import Iterable, Iterator
from typing import Any

from jsonschema import Draft202012Validator, SchemaError
from jsonschema.exceptions import best_match
from referencing import Registry, Resource
from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT202012

from memory.skills.errors import Mistake, Place
from taskagent.teams.plan.definition import Schema

MAX_REASON = 300


def check_schema(schema: Schema, place: Place) -> None:
    """Raises Mistake."""
    if not schema:
        return
    try:
        Draft202012Validator.check_schema(schema)
    except SchemaError as error:
        raise Mistake((*place, *error.path), f"this is not JSON Schema: {_short(error.message)}.") from None
    root = DRAFT202012.create_resource(schema)
    for reference in sorted(set(_references(root))):
        try:
            Draft202012Validator.check_schema(Registry().resolver_with_root(root).lookup(reference).contents)
        except (Unresolvable, SchemaError, ValueError, TypeError):
            raise Mistake(place, f"{_short(reference)} is not a part of this schema, as a $ref must be.") from None


def misfit(value: Any, schema: Schema, name: str) -> str:
    """Why the value, which is called `name`, does not fit. Empty if it does."""
    try:
        error = best_match(Draft202012Validator(schema, registry=Registry()).iter_errors(value))
    except (Unresolvable, RecursionError):
        return f"{name}: its schema has a $ref that leads nowhere."
    return f"{dotted([name, *error.absolute_path])}: {_short(error.message)}." if error else ""


def clash(offered: Any, wanted: Any, name: str) -> str:
    """Why what one schema promises will not do for another, judged by types and required fields. Empty if it may."""
    if not isinstance(offered, dict) or not isinstance(wanted, dict):
        return ""
    if _types(offered) and _types(wanted) and not _types(offered) & _types(wanted):
        return f"{name}: the type is {offered['type']}, and must be {wanted['type']}."
    fields = offered.get("properties", {})
    if fields and not offered.get("additionalProperties") and (lacking := {*wanted.get("required", [])} - {*fields}):
        return f"{name}: it has no field {min(lacking)}, which is required."
    inner = [clash(fields.get(key), schema, f"{name}.{key}") for key, schema in wanted.get("properties", {}).items()]
    return next(filter(None, inner), "") or clash(offered.get("items"), wanted.get("items"), f"{name}[]")


def dotted(path: Iterable[str | int]) -> str:
    return _short("".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in path).lstrip("."))


def _types(schema: Schema) -> set[str]:
    named = schema.get("type", [])
    return {"number" if one == "integer" else one for one in ([named] if isinstance(named, str) else named)}


def _references(resource: Resource[Any]) -> Iterator[str]:
    if isinstance(resource.contents, dict):
        yield from (resource.contents[key] for key in ("$ref", "$dynamicRef") if key in resource.contents)
    for inner in resource.subresources():
        yield from _references(inner)


def _short(text: str) -> str:
    """jsonschema starts with the value, however long, and ends with what is wrong with it."""
    return text if len(text) <= MAX_REASON else f"{text[: MAX_REASON // 2]} … {text[-MAX_REASON // 2 :]}"
