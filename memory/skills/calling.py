"""Skills that call skills."""

from collections.abc import Mapping, Sequence
from typing import Any

from memory.skills.definition import Definition, Step
from memory.skills.errors import BadCall
from memory.skills.expressions import Verbatim

MAX_DEPTH = 5


class Composed(Definition):
    """One goal that holds several requests. It is never stored, so it carries the skills that it calls."""

    parts: dict[str, Definition]


def compose(parts: Sequence[tuple[Definition, Mapping[str, Any]]]) -> Definition:
    """A skill that calls each in turn, with the parameters that the goal gave it."""
    steps = [
        Step(id=f"part_{at}", skill=skill.name, why=skill.description, args={k: Verbatim(v) for k, v in given.items()})
        for at, (skill, given) in enumerate(parts, 1)
    ]
    return Composed(
        name="several-requests",
        description=" ".join(step.why for step in steps)[:500],
        steps=steps,
        result="\n\n".join(f"${{{{ {step.id}.result }}}}" for step in steps),
        parts={skill.name: skill for skill, _ in parts},
    )


def called_by(skill: Definition, skills: Mapping[str, Definition]) -> dict[str, Definition]:
    """Every skill that it calls, at any depth. Raises BadCall for a call that cannot work."""
    is_composed = isinstance(skill, Composed)
    parts = skill.parts if isinstance(skill, Composed) else {}
    found: dict[str, Definition] = {}
    depths: dict[str, int] = {}

    def visit(caller: Definition, chain: tuple[str, ...]) -> None:
        for step in caller.steps:
            if step.skill:
                callee = found[step.skill] = _callee(step, parts.get(step.skill) or skills.get(step.skill), chain)
                if depths.get(step.skill, -1) < len(chain):
                    depths[step.skill] = len(chain)
                    visit(callee, (*chain, step.skill))

    visit(skill, () if is_composed else (skill.name,))
    return found


def _callee(step: Step, callee: Definition | None, chain: tuple[str, ...]) -> Definition:
    route = " → ".join((*chain, step.skill))
    if step.skill in chain:
        raise BadCall(f"its calls go round in a circle: {route}.")
    if len(chain) > MAX_DEPTH:
        raise BadCall(f"calls can nest at most {MAX_DEPTH} deep: {route}.")
    if callee is None:
        raise BadCall(f"the step “{step.id}” calls the skill {step.skill}, which is not available.")
    if unknown := step.args.keys() - callee.parameters.keys() - set(callee.inputs):
        raise BadCall(f"the step “{step.id}” gives {min(unknown)}, which {step.skill} does not take.")
    if missing := callee.required.union(callee.inputs) - step.args.keys():
        raise BadCall(f"the step “{step.id}” does not give {min(missing)}, which {step.skill} needs.")
    return callee
