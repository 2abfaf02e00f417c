"""What is wrong with a value that does not fit its JSON Schema, as a plain sentence that names the field."""

import json
import re
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from jsonschema import ValidationError
from jsonschema.exceptions import best_match

Wording = list[Any]  # as in `approvals.phrases`: a message's id, and its values
MAX_LISTED = 20
LONGEST_VALUE = 100


def say(message: str, /, **values: object) -> Wording:
    """Marks `message` for translation."""
    return [message, {name: one if isinstance(one, list) else str(one) for name, one in values.items()}]


TYPES = {
    "string": say("text"),
    "integer": say("a whole number"),
    "number": say("a number"),
    "boolean": say("true or false"),
    "array": say("a list"),
    "object": say("an object with named fields"),
    "null": say("null"),
}
EMPTY = say("{field} must not be empty.")
NOT_ALLOWED = say("{field} is not allowed here.")
NO_FORM = say("{field} has none of the forms that are allowed.")
BY_KEYWORD = {  # `limit` is the keyword's value
    "minLength": say("{field} is too short: it needs at least {limit} characters."),
    "maxLength": say("{field} is too long: the limit of characters is {limit}."),
    "minItems": say("{field} needs at least {limit} items."),
    "maxItems": say("{field} has too many items: the limit is {limit}."),
    "minProperties": say("{field} needs at least {limit} fields."),
    "maxProperties": say("{field} has too many fields: the limit is {limit}."),
    "minimum": say("{field} must be at least {limit}."),
    "maximum": say("{field} must be at most {limit}."),
    "exclusiveMinimum": say("{field} must be more than {limit}."),
    "exclusiveMaximum": say("{field} must be less than {limit}."),
    "multipleOf": say("{field} must be a multiple of {limit}."),
    "const": say("{field} must be {limit}."),
    "pattern": say("{field} must match the pattern {limit}."),
    "uniqueItems": say("{field} must not have the same item twice."),
    "contains": say("{field} lacks an item of the kind that it must have."),
    "minContains": say("{field} has too few items of the kind that it must have: it needs {limit}."),
    "maxContains": say("{field} has too many items of one kind: the limit is {limit}."),
    "not": say("{field} has a value that is not allowed."),
    "anyOf": NO_FORM,
    "oneOf": NO_FORM,
    **dict.fromkeys(("items", "additionalItems", "unevaluatedItems"), say("{field} has more items than are allowed.")),
    "unevaluatedProperties": say("{field} has a field that is not allowed."),
}


class Violation(NamedTuple):
    path: tuple[str | int, ...]
    problem: Wording  # it lacks the value of `field`
    title: str = ""  # the schema's own name for the field, which forms show

    def wording(self, name: str) -> Wording:
        """The sentence, with the field called `name`. It never quotes the value, which may be a credential."""
        is_same = _letters(self.title) in ("", _letters(str(self.path[-1]) if self.path else name))
        field = f"“{_cut(name)}”" + ("" if is_same else f" ({_cut(self.title)})")
        return [self.problem[0], {**self.problem[1], "field": field}]

    def in_english(self, name: str) -> str:
        return _written(self.wording(name))


def explained(error: ValidationError) -> Violation:
    keyword, path, schema = str(error.validator), tuple(error.absolute_path), _mapping(error.schema)
    if keyword in ("anyOf", "oneOf") and (found := _of_alternatives(error)):
        return found
    if about_a_field := _of_field(error):
        name, problem = about_a_field
        return Violation((*path, name), problem, _title(_mapping(schema.get("properties")).get(name)))
    return Violation(path, _problem(error), _title(schema) if path else "")


def _problem(error: ValidationError) -> Wording:
    keyword, limit = str(error.validator), error.validator_value
    if keyword == "type":
        return _of_types([error])
    if keyword == "enum":
        return _of_choices([error])
    if keyword in ("minLength", "minItems", "minProperties") and limit == 1:
        return EMPTY
    if keyword in ("minimum", "maximum") and _mapping(error.schema).get(f"exclusive{keyword.title()}") is True:
        keyword = f"exclusive{keyword.title()}"  # as draft 4 writes it
    message = BY_KEYWORD.get(keyword, BY_KEYWORD["not"])[0]
    return [
        message,
        {"limit": _cut(str(limit)) if keyword == "pattern" else _json(limit)} if "{limit}" in message else {},
    ]


def _of_field(error: ValidationError) -> tuple[str, Wording] | None:
    """The field that an object lacks or must not have, and what to say of it."""
    given, wanted, schema = _mapping(error.instance), error.validator_value, _mapping(error.schema)
    if list(error.schema_path)[-2:-1] == ["propertyNames"]:
        return str(error.instance), say("{field} is not an allowed name.")
    if error.validator == "required" and isinstance(wanted, list):
        return next(name for name in wanted if name not in given), say("{field} is required.")
    if error.validator in ("dependentRequired", "dependencies"):
        needs = ((name, one) for name, names in _mapping(wanted).items() if isinstance(names, list) for one in names)
        for name, needed in needs:
            if name in given and needed not in given:
                return needed, say("{field} is required when “{other}” is given.", other=_cut(name))
    if error.validator == "additionalProperties":
        known = _mapping(schema.get("properties"))
        extra = [name for name in given if name not in known]
        name = next((one for one in extra if repr(one) in error.message), extra[0])  # the others may fit a pattern
        if known and "patternProperties" not in schema:
            return name, say("{field} is not a known field. These are: {names}.", names=_listed(map(_cut, known)))
        return name, NOT_ALLOWED
    return None


def _of_alternatives(error: ValidationError) -> Violation | None:
    """Most alternatives are only "this or null", or a list of types or values, and can be said as one."""
    path, title = tuple(error.absolute_path), _title(error.schema) if error.absolute_path else ""
    if not error.context:
        return Violation(path, say("{field} fits several forms, and must fit exactly one."), title)
    of_type = [one for one in error.context if one.validator == "type" and not one.relative_path]
    ruled_out = {one.relative_schema_path[0] for one in of_type}
    others = [one for one in error.context if one.relative_schema_path and one.relative_schema_path[0] not in ruled_out]
    if not others:
        return Violation(path, _of_types(of_type), title) if of_type else None
    if all(one.validator in ("const", "enum") and not one.relative_path for one in others):
        return Violation(path, _of_choices(others), title)
    if len({one.relative_schema_path[0] for one in others}) == 1:
        return explained(best_match(others))
    if all(one.validator == "required" and not one.relative_path for one in others):
        names = dict.fromkeys(_cut(str(explained(one).path[-1])) for one in others)
        return Violation(path, say("{field} needs one or more of these fields: {names}.", names=_listed(names)), title)
    return None


def _of_types(errors: list[ValidationError]) -> Wording:
    named = (one.validator_value for one in errors)
    names = dict.fromkeys(str(name) for one in named for name in (one if isinstance(one, list) else [one]))
    kind, *others = (TYPES.get(name, name) for name in names)
    for other in others:
        kind = say("{first} or {second}", first=kind, second=other)
    return say("{field} must be {kind}.", kind=kind)


def _of_choices(errors: list[ValidationError]) -> Wording:
    choices: list[Any] = [one.validator_value if one.validator == "enum" else [one.validator_value] for one in errors]
    return say("{field} must be one of: {choices}.", choices=_listed(_json(one) for some in choices for one in some))


def _listed(texts: Iterable[str]) -> str:
    found = list(texts)
    return ", ".join(found[:MAX_LISTED] + ["…"] * (len(found) > MAX_LISTED))


def _json(value: Any) -> str:
    return _cut(json.dumps(value, ensure_ascii=False))


def _cut(text: str) -> str:
    return text if len(text) <= LONGEST_VALUE else f"{text[:LONGEST_VALUE]}…"


def _mapping(value: Any) -> Mapping[str, Any]:
    return value if isinstance(value, Mapping) else {}


def _title(schema: Any) -> str:
    return str(_mapping(schema).get("title", ""))


def _letters(name: str) -> str:
    return re.sub(r"[\W_]", "", name).casefold()


def _written(value: Any) -> str:
    return value if isinstance(value, str) else str(value[0].format_map({k: _written(v) for k, v in value[1].items()}))
