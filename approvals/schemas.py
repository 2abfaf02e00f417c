"""Tools' JSON Schemas as servers really write them: drafts mixed, OpenAPI's keywords, and JavaScript's patterns."""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from decimal import Decimal
from fractions import Fraction
from functools import cache, lru_cache
from typing import Any

import jsonschema_rs
import pydantic_core
from jsonschema import Draft202012Validator, SchemaError, ValidationError, validators
from jsonschema.protocols import Validator
from referencing import Registry

Schema = Mapping[str, Any]
Errors = Iterator[ValidationError]

# The keywords that hold further schemas.
ONE = {"items", "additionalItems", "additionalProperties", "contains", "propertyNames", "not", "if", "then", "else"}
LISTED = {"allOf", "anyOf", "oneOf", "prefixItems", "items"}
NAMED = {"properties", "patternProperties", "dependentSchemas", "$defs", "definitions"}
PROSE = {"title": str, "description": str, "format": str, "$comment": str, "examples": list, "deprecated": bool}
PYTHON_TYPES = {
    "str": "string",
    "int": "integer",
    "float": "number",
    "bool": "boolean",
    "list": "array",
    "dict": "object",
}
MAX_BACKTRACKS = 100_000
IN_RUST = {r"\<": "<", r"\>": ">", r"\Z": "$"}  # escapes that the engines would take for something else


class BrokenSchema(Exception):
    pass


def usable(schema: Schema) -> dict[str, Any]:
    """The schema itself if it is valid, or else the same in today's draft. Raises BrokenSchema."""
    return dict(_usable(json.dumps(schema)))


def validator_for(schema: Schema) -> Validator:
    """Raises BrokenSchema."""
    return _validator(json.dumps(schema))


@lru_cache(maxsize=512)
def _usable(text: str) -> Schema:
    schema: Schema = json.loads(text)
    with suppress(BrokenSchema):
        return _checked(schema)
    try:
        return _checked(_modernised(schema))
    except RecursionError:
        raise BrokenSchema("it is nested too deeply") from None


@lru_cache(maxsize=512)
def _validator(text: str) -> Validator:
    schema = _usable(text)
    # jsonschema goes back to its own keywords wherever it meets $schema. An empty registry fetches no reference.
    undeclared = {keyword: value for keyword, value in schema.items() if keyword != "$schema"}
    return _lenient(_draft(schema))(undeclared, registry=Registry())


def _draft(schema: Schema) -> Any:
    return validators.validator_for(schema, default=Draft202012Validator)


def _checked(schema: Schema) -> Schema:
    try:
        _draft(schema).check_schema(schema, format_checker=None)  # which would hold patterns to Python's syntax
    except SchemaError as error:
        raise BrokenSchema(f"{'.'.join(map(str, error.path))}: {error.message}"[:200]) from None
    except (TypeError, AttributeError, RecursionError) as error:
        raise BrokenSchema(str(error)[:200]) from None
    return schema


def _modernised(written: Any) -> Any:
    if not isinstance(written, dict):
        return written
    schema = {keyword: _within(keyword, value) for keyword, value in written.items() if _is_kept(keyword, value)}
    for exclusive, bound in (("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")):
        if isinstance(schema.get(exclusive), bool) and schema.pop(exclusive) and bound in schema:
            schema[exclusive] = schema.pop(bound)
    if isinstance(schema.get("items"), list):
        schema["prefixItems"], schema["items"] = schema["items"], schema.pop("additionalItems", True)
        if not schema["prefixItems"]:
            del schema["prefixItems"]
    if isinstance(properties := written.get("properties"), dict) and isinstance(schema.get("required", []), list):
        flagged = [name for name, one in properties.items() if isinstance(one, dict) and one.get("required") is True]
        if required := list(dict.fromkeys([*map(str, schema.get("required", [])), *flagged])):
            schema["required"] = required
    if isinstance(dependencies := schema.pop("dependencies", None), dict):
        for name, needed in dependencies.items():
            keyword = "dependentRequired" if isinstance(needed, list) else "dependentSchemas"
            schema[keyword] = {**schema.get(keyword, {}), name: _modernised(needed)}
    return schema


def _is_kept(keyword: str, value: Any) -> bool:
    """Go writes null for an empty list, and PHP [] for an empty object. `required: true` moves to the parent."""
    if keyword in ("default", "const"):
        return True
    if keyword == "$schema" or value is None or (keyword in NAMED and value == []):
        return False
    if keyword in PROSE:
        return isinstance(value, PROSE[keyword])
    is_flag = keyword == "required" and isinstance(value, bool)
    return not is_flag and (keyword, value) != ("type", "any") and not (keyword == "$id" and "#" in str(value))


def _within(keyword: str, value: Any) -> Any:
    if keyword in NAMED and isinstance(value, dict):
        return {name: _modernised(one) for name, one in value.items()}
    if keyword in LISTED and isinstance(value, list):
        return [_modernised(one) for one in value]
    if keyword == "type" and isinstance(value, str):
        return PYTHON_TYPES.get(value, value.lower())  # Google's APIs write STRING
    if keyword == "type" and isinstance(value, list):
        return list(dict.fromkeys(_within(keyword, str(one)) for one in value))
    if keyword == "$ref" and isinstance(value, str):
        return re.sub(r"/items(?=/\d+(/|$))", "/prefixItems", value)
    return _modernised(value) if keyword in ONE else value


@cache
def _lenient(draft: Any) -> Callable[..., Validator]:
    def nullable(keyword: str) -> Callable[[Any, Any, Any, Schema], Errors]:
        def check(validator: Any, expected: Any, value: Any, schema: Schema) -> Errors:
            if value is not None or schema.get("nullable") is not True:
                yield from draft.VALIDATORS[keyword](validator, expected, value, schema)

        return check

    def additional_properties(validator: Any, allowed: Any, value: Any, schema: Schema) -> Errors:
        if isinstance(value, dict) and (patterns := schema.get("patternProperties")):
            matched = {name: True for name in value if any(_fits(pattern, name) for pattern in patterns)}
            schema = {"properties": {**schema.get("properties", {}), **matched}}
        yield from draft.VALIDATORS["additionalProperties"](validator, allowed, value, schema)

    keywords = {
        **{
            word: nullable(word)
            for word in draft.VALIDATORS.keys() & {"type", "enum", "$ref", "allOf", "anyOf", "oneOf"}
        },
        "multipleOf": _multiple_of,
        "pattern": _pattern,
        "patternProperties": _pattern_properties,
        "additionalProperties": additional_properties,
    }
    extended: Callable[..., Validator] = validators.extend(draft, keywords)  # type: ignore[no-untyped-call]
    return extended


def _multiple_of(validator: Any, step: float, value: Any, schema: Schema) -> Errors:
    """As the numbers are written. Among floats, 19.99 is no multiple of 0.01."""
    if validator.is_type(value, "number") and Fraction(Decimal(str(value))) % Fraction(Decimal(str(step))):
        yield ValidationError(f"{value!r} is not a multiple of {step}")


def _pattern(validator: Any, pattern: str, value: Any, schema: Schema) -> Errors:
    if isinstance(value, str) and not _fits(pattern, value):
        yield ValidationError(f"{value!r} does not match {pattern!r}")


def _pattern_properties(validator: Any, patterns: Schema, value: Any, schema: Schema) -> Errors:
    for name, item in value.items() if isinstance(value, dict) else ():
        for pattern, part in patterns.items():
            if _readings(pattern) and _fits(pattern, name):
                yield from validator.descend(item, part, path=name, schema_path=pattern)


def _fits(pattern: str, text: str) -> bool:
    """A pattern that cannot be read here is left to the tool."""
    readings = _readings(pattern)
    return not readings or any(search(text) for search in readings)


@lru_cache(maxsize=1024)
def _readings(pattern: str) -> list[Callable[[str], bool]]:
    """The standard says ECMA-262, but servers in Python mean Pydantic's dialect, in which \\w also covers é.

    Unlike `re`, neither engine can backtrack without end.
    """
    pattern = re.sub(r"\\.", lambda escape: IN_RUST.get(escape[0], escape[0]), pattern)
    readings: list[Callable[[str], bool]] = []
    with suppress(pydantic_core.SchemaError):
        in_rust = pydantic_core.core_schema.str_schema(pattern=pattern, regex_engine="rust-regex")
        readings.append(pydantic_core.SchemaValidator(in_rust).isinstance_python)
    with suppress(ValueError):
        bounded = jsonschema_rs.FancyRegexOptions(backtrack_limit=MAX_BACKTRACKS)
        readings.append(jsonschema_rs.validator_for({"pattern": pattern}, pattern_options=bounded).is_valid)
    return readings
