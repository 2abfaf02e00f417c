"""A team's parts agree: each template names only what will be known, and nobody waits for ever."""

from collections.abc import Iterator
from typing import Any

from memory.skills.errors import Mistake, Place, at
from memory.skills.expressions import names_in, sole_expression
from taskagent.teams.plan.definition import Member, TeamDefinition
from taskagent.teams.plan.errors import Cycle
from taskagent.teams.plan.graph import CLAIMS, dependencies, layers, with_merge
from taskagent.teams.plan.results import Result
from taskagent.teams.plan.schemas import check_schema

GIVEN = {"goal", "today", "inputs"}
IN_LOOP = {"item", "index"}
RECHECK_INPUTS = {"subject", "values", "sources"}
RESERVED = GIVEN | IN_LOOP | {CLAIMS, "messages", "previous", "lead", "recheck", "true", "false", "null", "in"}
ADDRESSES = {"everyone", "lead", "person", "runtime"}  # of messages
ONE_SHAPE_ONLY = {"lead": "orchestrator", "until": "mesh"}


def check_team(team: TeamDefinition) -> None:
    """Raises Mistake."""
    for field, shape in ONE_SHAPE_ONLY.items():
        if field in team.model_fields_set and team.shape != shape:
            raise Mistake((field,), f"only the shape {shape} has this field.")
    known = GIVEN | {*team.members, CLAIMS}
    for name, member in team.members.items():
        _check_colleagues(team, name, ("members", name))
        _check_member(member, known, ("members", name))
    if team.recheck:
        _check_neutral(team.recheck, ("recheck",))
    _check_condition(team.until, known - {CLAIMS} | {"messages"}, ("until",))
    _check_template(team.result, known | ({"messages"} if team.shape == "mesh" else set()), ("result",))
    _check_order(team)


def texts_in(template: Any, place: Place) -> Iterator[tuple[Place, str]]:
    if isinstance(template, str):
        yield place, template
    elif isinstance(template, dict | list):
        for key, inner in template.items() if isinstance(template, dict) else enumerate(template):
            yield from texts_in(inner, (*place, key))


def _check_colleagues(team: TeamDefinition, name: str, place: Place) -> None:
    member = team.members[name]
    if name in RESERVED | ADDRESSES:
        raise Mistake(place, f"the name {name} is taken.")
    for position, needed in enumerate(member.needs):
        if needed not in (*team.members, CLAIMS):
            raise Mistake((*place, "needs", position), f"there is no member {needed}.")
    if member.talks_to and team.shape == "mesh":
        raise Mistake((*place, "talks_to"), "in a mesh, every peer talks to every other.")
    if strangers := set(member.talks_to) - team.members.keys():
        raise Mistake((*place, "talks_to"), f"there is no member {min(strangers)}.")
    if member.fallback and member.fallback not in team.members.keys() - {name}:
        raise Mistake((*place, "fallback"), "this must name another member.")
    if team.stage_before(name) and "previous" in member.inputs:
        raise Mistake((*place, "inputs", "previous"), "the stage before gives this input.")


def _check_member(member: Member, known: set[str], place: Place) -> None:
    if member.for_each is not None:
        _check_template(member.for_each, known, (*place, "for_each"))
        if not isinstance(member.for_each, list) and not _is_expression(member.for_each):
            raise Mistake((*place, "for_each"), "this must be a list, or one expression between ${{ and }}.")
        known = known | IN_LOOP
    _check_template({"goal": member.goal, "inputs": member.inputs}, known, place)
    _check_condition(member.check, set(Result.model_fields), (*place, "check"))
    check_schema(member.input_schema, (*place, "input_schema"))
    check_schema(member.output, (*place, "output"))


def _check_neutral(recheck: Member, place: Place) -> None:
    """It can name no member, so nobody's reasoning can reach it."""
    if stray := recheck.model_fields_set & {"for_each", "needs", "fallback", "talks_to"}:
        raise Mistake((*place, min(stray)), "the re-check runs alone, once for each conflict, and has no such field.")
    if given := RECHECK_INPUTS & recheck.inputs.keys():
        raise Mistake((*place, "inputs", min(given)), "the conflict gives this input.")
    _check_member(recheck, GIVEN | RECHECK_INPUTS, place)


def _check_condition(template: str, known: set[str], place: Place) -> None:
    _check_template(template, known, place)
    if template and not _is_expression(template):
        raise Mistake(place, "this must give true or false. Write one expression, between ${{ and }}.")


def _check_template(template: Any, known: set[str], place: Place) -> None:
    for inner, text in texts_in(template, place):
        with at(*inner):
            if unknown := names_in(text) - known:
                raise ValueError(f"{min(unknown)} is not known here. These are: {', '.join(sorted(known))}.")


def _is_expression(template: Any) -> bool:
    return isinstance(template, str) and bool(sole_expression(template))


def _check_order(team: TeamDefinition) -> None:
    try:
        layers(dependencies(team))
    except Cycle as cycle:
        raise Mistake(_where_named(team, *cycle.names[:2]), str(cycle)) from None
    if not with_merge(team)[CLAIMS]:
        raise Mistake(("members",), "every member waits for the claims, so nobody is left to make any.")


def _where_named(team: TeamDefinition, name: str, other: str) -> Place:
    member, place = team.members[name], ("members", name)
    if other in member.needs:
        return (*place, "needs")
    return next((inner for inner, text in texts_in(member.templates, place) if other in names_in(text)), place)
