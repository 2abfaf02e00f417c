"""Fits arguments to a tool's JSON Schema before anyone sees them, so that the card shows what will run."""

import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from approvals.phrases import for_reader, from_wording
from approvals.values import MAX_DEPTH, canonical, exact_number, require_storable, storable
from bounded.process import Overrun
from bounded.schemas import BrokenSchema, Schema, at_pointer, usable_text, violation, within_bounds
from bounded.violations import Violation

Path = tuple[str | None, ...]  # None stands for each item of a list
JSON_TYPES = {bool: "boolean", int: "integer", float: "number", list: "array", dict: "object", type(None): "null"}


class Misfit(ValidationError):
    """The arguments do not fit their schema. `phrase` says so for storing, and the message in the active language."""

    def __init__(self, phrase: str) -> None:
        super().__init__(for_reader(phrase))
        self.phrase = phrase


def conform(args: Any, schema: Schema | None) -> dict[str, Any]:
    """The arguments, validated and converted to the schema's types. Only required ones get their defaults."""
    if not isinstance(args, dict):
        raise ValidationError(_("The arguments must be a JSON object."))
    require_storable(args, "args")
    if schema is None:
        return args
    try:
        usable = usable_text(json.dumps(schema))
        typed, completed, error = within_bounds(_conformed, args, usable, schema)
    except (BrokenSchema, RecursionError) as broken:
        cause = str(broken).split("\n")[0][:200]
        raise ValidationError(_("The tool's own schema is broken: %(cause)s") % {"cause": cause}) from None
    except Overrun as overrun:
        words = _("The arguments could not be checked against the tool's schema: %(cause)s.")
        raise ValidationError(words % {"cause": overrun}) from None
    if error:
        raise Misfit(from_wording(error.wording(".".join(map(str, error.path)) or "args")))
    require_storable(completed, "args")
    return typed


def with_defaults(args: Mapping[str, Any], schema: Schema | None) -> dict[str, Any]:
    """The arguments with the defaults that the tool will apply. This is what rules judge."""
    return dict(_completed(args, schema, schema, ()) if schema else args)


def left_to_defaults(args: Mapping[str, Any], schema: Schema | None) -> dict[str, Any]:
    """The default of each argument that is left out, by its place, such as `lines[0].count`."""
    return dict(_added(args, with_defaults(args, schema), ""))


def leaves_out(args: Any, other: Any) -> bool:
    """Whether the other call gives an argument, at any depth, that this one does not."""
    return any(_added(args, other, ""))


def changes(before: Mapping[str, Any], after: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    """Each argument that differs, with its `before` and `after`. A side on which it is absent is left out."""
    sides = {"before": before, "after": after}
    values = {name: {side: args[name] for side, args in sides.items() if name in args} for name in {**before, **after}}
    return {
        name: pair for name, pair in values.items() if len(pair) == 1 or len(set(map(canonical, pair.values()))) > 1
    }


def defaults_for(args: Mapping[str, Any], schema: Schema) -> dict[Path, Any]:
    """The defaults of the objects in these arguments, by path, whether or not they were used."""
    return dict(_defaults_within(args, schema, schema, ()))


def resolve(schema: Any, root: Schema) -> Schema:
    """Looks through a local reference, and through "this or null", to the schema that describes the value."""
    for _hop in range(MAX_DEPTH):
        if not isinstance(schema, Mapping):
            break
        if "$ref" not in schema and "anyOf" not in schema:
            return schema
        rest = {key: value for key, value in schema.items() if key not in ("$ref", "anyOf")}
        any_of = schema.get("anyOf")  # a reference may lead to a part that no validator has checked
        options = [option for option in any_of if option != {"type": "null"}] if isinstance(any_of, list) else []
        if str(schema.get("$ref")).startswith("#/"):
            schema = {**at_pointer(root, schema["$ref"]), **rest}
        elif len(options) == 1 and isinstance(options[0], Mapping):
            schema = {**options[0], **rest}
        else:
            return schema
    return {}


def _conformed(args: Any, usable: str, schema: Schema) -> tuple[dict[str, Any], dict[str, Any], Violation | None]:
    """The arguments in the schema's types, the same with every default, and what is wrong with them."""
    try:
        typed = _typed(args, schema, root=schema, depth=0)
        error = violation(typed, usable)
        return typed, {} if error else with_defaults(typed, schema), error
    except (TypeError, AttributeError, ArithmeticError) as error:
        raise BrokenSchema(str(error)) from None


def _typed(value: Any, schema: Any, root: Schema, depth: int) -> Any:
    schema = resolve(schema, root) if depth <= MAX_DEPTH else {}
    value = _coerce(value, schema.get("type"))
    if isinstance(value, list):
        return [_typed(item, schema.get("items"), root, depth + 1) for item in value]
    if isinstance(value, dict):
        properties, required = _properties(schema), schema.get("required")
        lacking = {name for name in required if name not in value} if isinstance(required, list) else set()
        given = value | {name: default for name, default in _defaults(properties, root).items() if name in lacking}
        return {name: _typed(item, properties.get(name), root, depth + 1) for name, item in given.items()}
    return value


def _completed(value: Any, schema: Any, root: Schema, filling: tuple[int, ...]) -> Any:
    """The value with its defaults. `filling` has the objects whose defaults enclose it, to end a recursion."""
    schema = resolve(schema, root)
    if isinstance(value, list):
        return [_completed(item, schema.get("items"), root, filling) for item in value]
    if not isinstance(value, Mapping) or not (properties := _properties(schema)) or id(properties) in filling:
        return value
    completed = {name: _completed(item, properties.get(name), root, filling) for name, item in value.items()}
    for name, default in _defaults(properties, root).items():
        if name not in value:
            typed = _coerce(default, resolve(properties[name], root).get("type"))
            completed[name] = _completed(typed, properties[name], root, (*filling, id(properties)))
    return completed


def _added(given: Any, fuller: Any, place: str) -> Iterator[tuple[str, Any]]:
    if isinstance(given, list) and isinstance(fuller, list):
        for index, (one, other) in enumerate(zip(given, fuller, strict=False)):
            yield from _added(one, other, f"{place}[{index}]")
    elif isinstance(given, Mapping) and isinstance(fuller, Mapping):
        for name, value in fuller.items():
            within = f"{place}.{name}" if place else name
            yield from _added(given[name], value, within) if name in given else [(within, value)]


def _properties(schema: Schema) -> Schema:
    return properties if isinstance(properties := schema.get("properties"), Mapping) else {}


def _defaults(properties: Schema, root: Schema) -> dict[str, Any]:
    defaults = {name: resolve(schema, root).get("default") for name, schema in properties.items()}
    return {name: storable(default) for name, default in defaults.items() if default is not None}


def _defaults_within(value: Any, schema: Any, root: Schema, at: Path) -> Iterator[tuple[Path, Any]]:
    schema = resolve(schema, root)
    if isinstance(value, list):
        for item in value:
            yield from _defaults_within(item, schema.get("items"), root, (*at, None))
    elif isinstance(value, dict):
        properties = _properties(schema)
        yield from (((*at, name), default) for name, default in _defaults(properties, root).items())
        for name, item in value.items():
            yield from _defaults_within(item, properties.get(name), root, (*at, name))


def _coerce(value: Any, declared: Any) -> Any:
    """Converts to the declared type if that loses nothing. Models often quote a number or a list."""
    types = declared if isinstance(declared, list) else [declared]
    if isinstance(value, float) and value.is_integer() and types == ["integer"]:
        return int(value)
    if isinstance(value, str) and declared and "string" not in types:
        with suppress(ValueError, RecursionError):
            parsed = json.loads(value, parse_float=exact_number)
            kind = JSON_TYPES.get(type(parsed))
            if kind in types or (kind == "integer" and "number" in types):
                return parsed
    return value
