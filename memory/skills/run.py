"""A skill's next move follows from the steps done so far. It keeps no state, so any worker can go on with it."""

from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta, timezone
from types import MappingProxyType
from typing import Any

from memory.skills.calling import Composed, called_by, compose
from memory.skills.definition import Definition
from memory.skills.errors import BadCall, Disagreement, ExpressionError
from memory.skills.fixed_arguments import FixedArguments
from memory.skills.functions import text
from memory.skills.moves import Abstain, Call, Done, Finished
from memory.skills.walk import NOT_ITS_STEPS, Due, Fault, Limit, Walk

__all__ = ["Abstain", "Call", "Done", "Finished", "compose", "next_move"]


def next_move(
    skill: Definition,
    parameters: Mapping[str, Any],
    done: Sequence[Done],
    now: datetime,
    skills: Mapping[str, Definition] = MappingProxyType({}),
) -> Call | Finished | Abstain:
    """`parameters` holds only what the goal gave, and `skills` those that it may call, by name."""
    now = now.replace(tzinfo=timezone(now.utcoffset() or timedelta()))  # CEL takes an offset, but no named zone
    try:
        return _move(skill, parameters, done, now, called_by(skill, skills))
    except Limit as limit:
        return Abstain(str(limit), is_fault=False)
    except Disagreement as error:
        return Abstain(f"The skill's explanations disagree: {error}", is_fault=False)
    except Fault as fault:
        return Abstain(str(fault))
    except (BadCall, ExpressionError, ValueError) as error:
        return Abstain(f"The skill cannot go on: {error}")


def _move(
    skill: Definition, given: Mapping[str, Any], done: Sequence[Done], now: datetime, skills: Mapping[str, Definition]
) -> Call | Finished | Abstain:
    walk = Walk(done, now, skills)
    try:
        result = walk.through(skill, given)["result"]
    except Due as due:
        return _call(skill, given, due, skills)
    return Abstain(NOT_ITS_STEPS) if walk.left else Finished(text(result).strip())


def _call(skill: Definition, given: Mapping[str, Any], due: Due, skills: Mapping[str, Definition]) -> Call:
    *callers, step = route = due.route
    owner = callers[-1].skill if callers else skill.name
    if isinstance(skill, Composed):  # Each request takes preferences as it would alone.
        skill, given, route = skills[route[0].skill], route[0].args, route[1:]
    fixed = FixedArguments(skill, skills).along(skill, given, route)
    return Call(step.id, step.tool, due.arguments, step.why, fixed, frozenset(step.preferred), owner, skill.name)
