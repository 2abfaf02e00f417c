"""JSON Schema as servers really write it: drafts mixed, OpenAPI's keywords, and JavaScript's patterns.

No reference is ever fetched.
"""

import json
import math
import re
from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import suppress
from decimal import Decimal
from fractions import Fraction
from functools import cache, lru_cache, wraps
from typing import Any, TypeVar

import jsonschema_rs
import pydantic_core
from jsonschema import Draft202012Validator, SchemaError, validators
from jsonschema import ValidationError as SchemaViolation
from jsonschema.exceptions import best_match
from jsonschema.protocols import Validator
from referencing import Registry
from referencing.exceptions import Unresolvable

from bounded.process import Overrun, run, weight_of
from bounded.violations import Violation, explained

Schema = Mapping[str, Any]
Errors = Iterator[SchemaViolation]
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
QUICK_WORK = 20_000  # parts of the schema, times parts of the value
QUICK_SCHEMA = 500  # parts
WEIGHT_PER_SECOND = 20_000
SCHEMA_WEIGHT_PER_SECOND = 2_000
UNPREDICTABLE = {"$dynamicRef", "$recursiveRef", "unevaluatedItems", "unevaluatedProperties", "patternProperties"}
PLAIN_PATTERN = re.compile(r"[^({]{0,50}")  # with no look-around, back-reference or counted repeat
PLAIN_REFERENCE = re.compile(r"#(/[\w$.-]+)+")

T = TypeVar("T")


def _cached(function: Callable[[str], T]) -> Callable[[str], T]:
    """Keeps many answers for short schemas and few for long ones, so that no caller can fill the memory."""
    short, long = lru_cache(maxsize=512)(function), lru_cache(maxsize=8)(function)
    return wraps(function)(lambda text: short(text) if len(text) < 20_000 else long(text))


class BrokenSchema(Exception):
    pass


def usable_schema(schema: Schema) -> dict[str, Any]:
    """The schema itself if it is valid, or else the same in today's draft. Raises BrokenSchema."""
    return dict(json.loads(usable_text(json.dumps(schema))))


@_cached
def usable_text(text: str) -> str:
    """Like `usable_schema`, from JSON to JSON."""
    if (weight := weight_of(text)) <= QUICK_SCHEMA:
        return _usable(text)
    try:
        return run(_usable, text, slack=min(weight / SCHEMA_WEIGHT_PER_SECOND, 5))
    except Overrun as overrun:
        raise BrokenSchema(f"it could not be read, as {overrun}") from None


def within_bounds(check: Callable[..., T], value: Any, usable: str, *more: Any) -> T:
    """Calls a function that goes through a value with its schema, in a child process unless it must be quick.

    Raises Overrun.
    """
    weight = weight_of(json.dumps(value, ensure_ascii=False))
    if weight * _parts(usable) <= QUICK_WORK:
        return check(value, usable, *more)
    return run(check, value, usable, *more, slack=weight / WEIGHT_PER_SECOND)


def violation(value: Any, usable: str) -> Violation | None:
    """What is most wrong with the value. It has no bound, so call it `within_bounds`. Raises BrokenSchema."""
    try:
        error = best_match(_validator(usable).iter_errors(value))
    except (Unresolvable, RecursionError, TypeError, AttributeError, ArithmeticError, re.error) as broken:
        raise BrokenSchema(str(broken)) from None
    return explained(error) if error else None


def shortened(message: str) -> str:
    """Cuts out the middle, since jsonschema starts with the whole value and ends with what is wrong."""
    return message if len(message) < 400 else f"{message[:100]} … {message[-200:]}"


def at_pointer(root: Schema, pointer: str) -> Schema:
    found: Any = root
    for part in pointer.split("/")[1:]:
        found = found.get(part) if isinstance(found, Mapping) else None
    return found if isinstance(found, Mapping) else {}


@_cached
def _parts(text: str) -> float:
    """How many parts the schema has with its references spelled out. It is infinite if that says too little."""
    root = json.loads(text)
    waiting, count = [root], 0
    while waiting:
        part, count = waiting.pop(), count + 1
        if count > QUICK_SCHEMA or (isinstance(part, dict) and not _is_predictable(part, root)):
            return math.inf
        if isinstance(part, dict):
            waiting += part.values()
            waiting += [at_pointer(root, part["$ref"])] if "$ref" in part else []
        elif isinstance(part, list):
            waiting += part
    return count + len(text) // 500


def _is_predictable(part: Schema, root: Schema) -> bool:
    texts = {keyword: value for keyword, value in part.items() if isinstance(value, str)}
    if part.keys() & UNPREDICTABLE or not PLAIN_PATTERN.fullmatch(texts.get("pattern", "")):
        return False
    if part is not root and texts.keys() & {"$schema", "$id", "id"}:  # other keywords, or another base for references
        return False
    return "$ref" not in part or bool(PLAIN_REFERENCE.fullmatch(str(part["$ref"])) and at_pointer(root, part["$ref"]))


def _usable(text: str) -> str:
    schema: Schema = json.loads(text)
    with suppress(BrokenSchema):
        return json.dumps(_checked(schema))
    try:
        return json.dumps(_checked(_modernised(schema)))
    except RecursionError:
        raise BrokenSchema("it is nested too deeply") from None


@_cached
def _validator(usable: str) -> Validator:
    schema = json.loads(usable)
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
    schema = {
        keyword: _modernised_value(keyword, value) for keyword, value in written.items() if _is_kept(keyword, value)
    }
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
    """Whether a keyword belongs in the modern schema. Go writes null for an empty list, and PHP [] for an object."""
    if keyword in ("default", "const"):
        return True
    if keyword == "$schema" or value is None or (keyword in NAMED and value == []):
        return False
    if keyword in PROSE:
        return isinstance(value, PROSE[keyword])
    is_flag = keyword == "required" and isinstance(value, bool)
    return not is_flag and (keyword, value) != ("type", "any") and not (keyword == "$id" and "#" in str(value))


def _modernised_value(keyword: str, value: Any) -> Any:
    if keyword in NAMED and isinstance(value, dict):
        return {name: _modernised(one) for name, one in value.items()}
    if keyword in LISTED and isinstance(value, list):
        return [_modernised(one) for one in value]
    if keyword == "type" and isinstance(value, str):
        return PYTHON_TYPES.get(value, value.lower())  # Google's APIs write STRING
    if keyword == "type" and isinstance(value, list):
        return list(dict.fromkeys(_modernised_value(keyword, str(one)) for one in value))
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
            matched = {name: True for name in value if any(_matches_pattern(pattern, name) for pattern in patterns)}
            schema = {"properties": {**schema.get("properties", {}), **matched}}
        yield from draft.VALIDATORS["additionalProperties"](validator, allowed, value, schema)

    keywords = {
        **{
            word: nullable(word)
            for word in draft.VALIDATORS.keys() & {"type", "enum", "$ref", "allOf", "anyOf", "oneOf"}
        },
        "multipleOf": _multiple_of,
        "uniqueItems": _unique_items,
        "pattern": _pattern,
        "patternProperties": _pattern_properties,
        "additionalProperties": additional_properties,
    }
    extended: Callable[..., Validator] = validators.extend(draft, keywords)  # type: ignore[no-untyped-call]
    return extended


def _multiple_of(validator: Any, step: float, value: Any, schema: Schema) -> Errors:
    """Compares the numbers as decimals. As floats, 19.99 is no multiple of 0.01."""
    if validator.is_type(value, "number") and Fraction(Decimal(str(value))) % Fraction(Decimal(str(step))):
        yield SchemaViolation(f"{value!r} is not a multiple of {step}")


def _unique_items(validator: Any, is_wanted: bool, value: Any, schema: Schema) -> Errors:
    """The library's own compares each object with every other."""
    if is_wanted and isinstance(value, list) and len(set(map(_hashable, value))) < len(value):
        yield SchemaViolation(f"{value!r} has non-unique elements")


def _hashable(value: Any) -> Hashable:
    """Equal for equal JSON values: 1 is 1.0, but is not true."""
    if isinstance(value, dict):
        return frozenset((name, _hashable(item)) for name, item in value.items())
    if isinstance(value, list):
        return tuple(map(_hashable, value))
    return (bool, value) if isinstance(value, bool) else value


def _pattern(validator: Any, pattern: str, value: Any, schema: Schema) -> Errors:
    if isinstance(value, str) and not _matches_pattern(pattern, value):
        yield SchemaViolation(f"{value!r} does not match {pattern!r}")


def _pattern_properties(validator: Any, patterns: Schema, value: Any, schema: Schema) -> Errors:
    for name, item in value.items() if isinstance(value, dict) else ():
        for pattern, part in patterns.items():
            if _matchers(pattern) and _matches_pattern(pattern, name):
                yield from validator.descend(item, part, path=name, schema_path=pattern)


def _matches_pattern(pattern: str, text: str) -> bool:
    """True also if no engine here can read the pattern, which is then left to the tool."""
    matchers = _matchers(pattern)
    return not matchers or any(search(text) for search in matchers)


@lru_cache(maxsize=1024)
def _matchers(pattern: str) -> list[Callable[[str], bool]]:
    """The pattern in ECMA-262, as the standard says, and in Pydantic's dialect, where \\w also covers é.

    Unlike `re`, neither engine can backtrack without end.
    """
    pattern = re.sub(r"\\.", lambda escape: IN_RUST.get(escape[0], escape[0]), pattern)
    matchers: list[Callable[[str], bool]] = []
    with suppress(pydantic_core.SchemaError):
        in_rust = pydantic_core.core_schema.str_schema(pattern=pattern, regex_engine="rust-regex")
        matchers.append(pydantic_core.SchemaValidator(in_rust).isinstance_python)
    with suppress(ValueError):
        bounded = jsonschema_rs.FancyRegexOptions(backtrack_limit=MAX_BACKTRACKS)
        matchers.append(jsonschema_rs.validator_for({"pattern": pattern}, pattern_options=bounded).is_valid)
    return matchers
