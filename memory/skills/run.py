"""A skill's next move follows from the steps done so far. It keeps no state, so any worker can go on with it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import cel

from memory.skills.definition import Definition, Step
from memory.skills.errors import ExpressionError
from memory.skills.expressions import names_in, render
from memory.skills.functions import FUNCTIONS, text


@dataclass(frozen=True)
class Done:
    tool: str
    args: Mapping[str, Any]  # as they ran, after any edit
    result: Any
    error: str  # empty on success


@dataclass(frozen=True)
class Call:
    step_id: str
    tool: str
    args: dict[str, Any]
    why: str
    fixed: frozenset[str]  # the arguments that preferences must leave alone


@dataclass(frozen=True)
class Finished:
    result: str


@dataclass(frozen=True)
class Abstain:
    reason: str


def next_move(
    skill: Definition, parameters: Mapping[str, Any], done: Sequence[Done], now: datetime
) -> Call | Finished | Abstain:
    """`parameters` holds only what the goal gave."""
    if reason := _departure(skill, done):
        return Abstain(reason)
    try:
        context = _context(skill, parameters, done, now)
        if len(done) == len(skill.steps):
            return Finished(text(render(skill.result, context)).strip())
        step = skill.steps[len(done)]
        return Call(step.id, step.tool, render(step.args, context), step.why, _fixed(skill, step, parameters))
    except (ExpressionError, ValueError) as error:
        return Abstain(f"The skill cannot go on: {error}")


def _departure(skill: Definition, done: Sequence[Done]) -> str:
    if [one.tool for one in done] != [step.tool for step in skill.steps[: len(done)]]:
        return "The steps so far are not this skill's."
    for step, one in zip(skill.steps, done, strict=False):
        if one.error:
            return f"The step “{step.id}” did not succeed: {one.error}"
    return ""


def _context(skill: Definition, given: Mapping[str, Any], done: Sequence[Done], now: datetime) -> cel.Context:
    variables: dict[str, Any] = {"now": now if now.tzinfo else now.replace(tzinfo=UTC), "today": now.date().isoformat()}
    for name, parameter in skill.parameters.items():
        try:
            variables[name] = parameter.check(given.get(name, parameter.default))
        except ValueError as error:
            raise ValueError(f"{name} {error}.") from None
    context = cel.Context(variables, FUNCTIONS)
    for step, one in zip(skill.steps, done, strict=False):
        context.add_variable(step.id, {"args": dict(one.args), "result": one.result})
        for name, template in step.keep.items():
            context.add_variable(name, render(template, context))
    return context


def _fixed(skill: Definition, step: Step, given: Mapping[str, Any]) -> frozenset[str]:
    """What the goal stated, and what tells this step from others of its tool: a preference names a tool, not a step."""
    from_goal = _from_goal(skill, given)
    siblings = [other.args for other in skill.steps if other.tool == step.tool]
    stated = {name for name, template in step.args.items() if names_in(template) & from_goal}
    distinct = {name for args in siblings for name in args | step.args if args.get(name) != step.args.get(name)}
    return frozenset(stated | distinct)


def _from_goal(skill: Definition, given: Mapping[str, Any]) -> set[str]:
    names = set(given)
    for step in skill.steps:
        for name, template in step.keep.items():
            if names_in(template) & names:
                names.add(name)
    return names
