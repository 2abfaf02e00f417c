"""Each member gets the inputs that it needs, in a form that fits, as far as the team's text can tell."""

import re
from typing import Any

from memory.skills.errors import Mistake, Place
from memory.skills.expressions import expressions_in, names_in, sole_expression
from taskagent.teams.plan.checks import RECHECK_INPUTS, texts_in
from taskagent.teams.plan.definition import Member, Schema, TeamDefinition
from taskagent.teams.plan.results import Result
from taskagent.teams.plan.schemas import clash, misfit

# A path that is read outright. The first two choices use up texts, and has(), which asks whether a field exists.
PATH = re.compile(
    r""""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|\bhas\([^)]*\)|(?<![\w.])([A-Za-z]\w*(?:\.\w+\b(?!\s*\())*)"""
)


def check_fit(team: TeamDefinition) -> None:
    """Raises Mistake."""
    known = _schemas_of_names(team)
    for name, member in team.everyone.items():
        _check_paths(member.templates, known, team.place_of(name))
        _check_inputs(team, name, known)
    _check_paths({"until": team.until, "result": team.result}, known, ())


def _schemas_of_names(team: TeamDefinition) -> Schema:
    inputs = {"type": "object", "properties": {name: {"const": value} for name, value in team.inputs.items()}}
    # A model's plan may use a member any number of times.
    results = {name: _result_of(member) if team.lead.plan == "fixed" else {} for name, member in team.members.items()}
    return {"inputs": inputs | {"additionalProperties": False}, **results}


def _result_of(member: Member) -> Schema:
    fields: Schema = {name: {} for name in Result.model_fields} | {"conclusions": member.output}
    result = {"type": "object", "properties": fields}
    return result if member.for_each is None else {"type": "array", "items": result}


def _check_paths(templates: dict[str, Any], known: Schema, place: Place) -> None:
    for inner, text in texts_in(templates, place):
        for expression in expressions_in(text):
            for path in PATH.findall(expression.written):
                if path.partition(".")[0] in expression.names:
                    _schema_at(path, known, inner)


def _schema_at(path: str, known: Schema, place: Place) -> Schema:
    """Empty if nothing is promised there. A schema that lists its properties promises no others."""
    walked, *fields = path.split(".")
    schema: Schema = known.get(walked, {})
    for field in fields:
        listed, is_open = schema.get("properties", {}), schema.get("additionalProperties", "properties" not in schema)
        if schema.get("type") == "array":
            raise Mistake(place, f"{walked} is a list, and has no field {field}.")
        if field not in listed and is_open is False and not schema.keys() & {"$ref", "allOf", "anyOf", "oneOf"}:
            raise Mistake(place, f"{walked} has no field {field}. It has: {', '.join(listed) or 'none'}.")
        schema, walked = listed[field] if isinstance(listed.get(field), dict) else {}, f"{walked}.{field}"
    return schema


def _check_inputs(team: TeamDefinition, name: str, known: Schema) -> None:
    member, place = team.everyone[name], team.place_of(name)
    offered = {key: _schema_of(template, known, place) for key, template in member.inputs.items()}
    if before := team.stage_before(name):
        offered["previous"] = known[before]
    if name == "recheck":
        offered |= {key: {} for key in RECHECK_INPUTS}
    if team.lead.plan == "fixed" and (missing := set(member.input_schema.get("required", [])) - offered.keys()):
        raise Mistake((*place, "inputs"), f"its input_schema requires {min(missing)}, which nothing gives.")
    for key, schema in offered.items():
        if reason := _unfit(key, schema, member.input_schema):
            raise Mistake((*place, "inputs", key), f"this does not fit the input_schema. {reason}")


def _unfit(key: str, offered: Schema, input_schema: Schema) -> str:
    if "const" in offered:
        about_one = {word: input_schema[word] for word in input_schema.keys() & {"properties", "$defs", "definitions"}}
        return misfit({key: offered["const"]}, about_one, "inputs")
    return clash(offered, input_schema.get("properties", {}).get(key, {}), key)


def _schema_of(template: Any, known: Schema, place: Place) -> Schema:
    if not any(expressions_in(template)):
        return {"const": template}
    if not isinstance(template, str):
        return {"type": "array" if isinstance(template, list) else "object"}
    if not (whole := sole_expression(template)):
        return {"type": "string"}
    is_path = re.fullmatch(r"[\w.]+", whole.written) and names_in(template)
    return _schema_at(whole.written, known, place) if is_path else {}
