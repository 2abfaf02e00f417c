"""Fits arguments to a tool's schema before anyone sees them, so that the card shows what will run."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from copy import deepcopy
from functools import lru_cache
from typing import Any

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _
from jsonschema import Draft202012Validator, SchemaError, validators
from jsonschema.exceptions import best_match
from jsonschema.protocols import Validator
from referencing import Registry
from referencing.exceptions import Unresolvable

from approvals.values import MAX_DEPTH, canonical, require_storable

Schema = Mapping[str, Any]
Path = tuple[str | None, ...]  # None stands for each item of a list
JSON_TYPES = {bool: "boolean", int: "integer", float: "number", list: "array", dict: "object", type(None): "null"}


def conform(args: Any, schema: Schema | None) -> dict[str, Any]:
    if not isinstance(args, dict):
        raise ValidationError(_("The arguments must be a JSON object."))
    require_storable(args, "args")
    if schema is None:
        return args
    validator = _validator(json.dumps(schema))
    try:
        completed: dict[str, Any] = _complete(args, schema, root=schema, depth=0)
        error = best_match(validator.iter_errors(completed))
    except (Unresolvable, RecursionError, TypeError, AttributeError, ArithmeticError, re.error) as broken:
        raise _broken_schema(broken) from None
    if error:
        place = ".".join(map(str, error.absolute_path)) or "args"
        message = error.message if len(error.message) < 400 else f"{error.message[:100]} … {error.message[-200:]}"
        raise ValidationError(f"{place}: {message}")
    require_storable(completed, "args")
    return completed


def changes(before: Mapping[str, Any], after: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    """Each argument that differs, with its `before` and `after`. A side on which it is absent is left out."""
    sides = {"before": before, "after": after}
    values = {name: {side: args[name] for side, args in sides.items() if name in args} for name in {**before, **after}}
    return {
        name: pair for name, pair in values.items() if len(pair) == 1 or len(set(map(canonical, pair.values()))) > 1
    }


def defaults_for(args: Mapping[str, Any], schema: Schema) -> dict[Path, Any]:
    """The defaults that bear on these arguments, whether or not they were used."""
    return dict(_defaults_within(args, schema, schema, ()))


def resolve(schema: Any, root: Schema) -> Schema:
    """Looks through a local reference, and through "this or null", to the schema that describes the value."""
    for _hop in range(MAX_DEPTH):
        if not isinstance(schema, Mapping):
            break
        rest = {key: value for key, value in schema.items() if key not in ("$ref", "anyOf")}
        any_of = schema.get("anyOf")  # a reference may lead to a part that no validator has checked
        options = [option for option in any_of if option != {"type": "null"}] if isinstance(any_of, list) else []
        if str(schema.get("$ref")).startswith("#/"):
            schema = {**_at(root, schema["$ref"]), **rest}
        elif len(options) == 1 and isinstance(options[0], Mapping):
            schema = {**options[0], **rest}
        else:
            return schema
    return {}


def _at(root: Schema, pointer: str) -> Schema:
    found: Any = root
    for part in pointer.split("/")[1:]:
        found = found.get(part) if isinstance(found, Mapping) else None
    return found if isinstance(found, Mapping) else {}


def _complete(value: Any, schema: Any, root: Schema, depth: int) -> Any:
    schema = resolve(schema, root) if depth <= MAX_DEPTH else {}
    value = _coerce(value, schema.get("type"))
    if isinstance(value, list):
        return [_complete(item, schema.get("items"), root, depth + 1) for item in value]
    if isinstance(value, dict):
        properties = schema.get("properties") or {}
        given = value | {name: default for name, default in _defaults(properties, root).items() if name not in value}
        return {name: _complete(item, properties.get(name), root, depth + 1) for name, item in given.items()}
    return value


def _defaults(properties: Schema, root: Schema) -> dict[str, Any]:
    defaults = {name: resolve(schema, root).get("default") for name, schema in properties.items()}
    return {name: deepcopy(default) for name, default in defaults.items() if default is not None}


def _defaults_within(value: Any, schema: Any, root: Schema, at: Path) -> Iterator[tuple[Path, Any]]:
    schema = resolve(schema, root)
    if isinstance(value, list):
        for item in value:
            yield from _defaults_within(item, schema.get("items"), root, (*at, None))
    elif isinstance(value, dict):
        properties = schema.get("properties") or {}
        yield from (((*at, name), default) for name, default in _defaults(properties, root).items())
        for name, item in value.items():
            yield from _defaults_within(item, properties.get(name), root, (*at, name))


def _coerce(value: Any, declared: Any) -> Any:
    """Models often quote a number or a list. Only changes that lose nothing are made."""
    types = declared if isinstance(declared, list) else [declared]
    if isinstance(value, float) and value.is_integer() and types == ["integer"]:
        return int(value)
    if isinstance(value, str) and declared and "string" not in types:
        with suppress(ValueError, RecursionError):
            parsed = json.loads(value)
            kind = JSON_TYPES.get(type(parsed))
            if kind in types or (kind == "integer" and "number" in types):
                return parsed
    return value


@lru_cache(maxsize=512)
def _validator(schema_text: str) -> Validator:
    schema = json.loads(schema_text)
    try:
        kind = validators.validator_for(schema, default=Draft202012Validator)
        kind.check_schema(schema)
    except (SchemaError, TypeError, AttributeError) as error:
        raise _broken_schema(error) from None
    return kind(schema, registry=Registry())  # an empty registry, so that no reference is fetched over the network


def _broken_schema(error: Exception) -> ValidationError:
    return ValidationError(_("The tool's own schema is broken: %(cause)s") % {"cause": str(error).split("\n")[0][:200]})
