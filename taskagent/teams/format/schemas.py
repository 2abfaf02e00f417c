"""Checks JSON Schemas, and values against them. No $ref is ever fetched."""

import json
from collections.abc import Iterable, Iterator
from typing import Any

from jsonschema import Draft202012Validator, SchemaError
from referencing import Registry, Resource
from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT202012

from bounded.process import Overrun
from bounded.schemas import BrokenSchema, shortened, violation, within_bounds
from memory.skills.errors import Mistake, Place
from taskagent.teams.format.definition import Schema


def check_schema(schema: Schema, place: Place) -> None:
    """Raises Mistake."""
    if not schema:
        return
    try:
        Draft202012Validator.check_schema(schema)
    except SchemaError as error:
        raise Mistake((*place, *error.path), f"this is not JSON Schema: {shortened(error.message)}.") from None
    root = DRAFT202012.create_resource(schema)
    for reference in sorted(set(_references(root))):
        try:
            Draft202012Validator.check_schema(Registry().resolver_with_root(root).lookup(reference).contents)
        except (Unresolvable, SchemaError, ValueError, TypeError):
            raise Mistake(place, f"{shortened(reference)} is not a part of this schema, as a $ref must be.") from None


def misfit(value: Any, schema: Schema, name: str) -> str:
    """Why the value does not fit the schema, or "". The message calls the value `name`."""
    in_todays_draft = json.dumps({keyword: one for keyword, one in schema.items() if keyword != "$schema"})
    try:
        error = within_bounds(violation, value, in_todays_draft)
    except BrokenSchema:
        return f"{name}: its schema has a $ref that leads nowhere."
    except Overrun as overrun:
        return f"{name}: it could not be checked against its schema, as {overrun}."
    return error.in_english(dotted([name, *error.path])) if error else ""


def clash(offered: Any, wanted: Any, name: str) -> str:
    """Why values of one schema cannot fit another, or "". Only types and required fields are compared."""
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
    return shortened("".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in path).lstrip("."))


def _types(schema: Schema) -> set[str]:
    named = schema.get("type", [])
    return {"number" if one == "integer" else one for one in ([named] if isinstance(named, str) else named)}


def _references(resource: Resource[Any]) -> Iterator[str]:
    if isinstance(resource.contents, dict):
        yield from (resource.contents[key] for key in ("$ref", "$dynamicRef") if key in resource.contents)
    for inner in resource.subresources():
        yield from _references(inner)
