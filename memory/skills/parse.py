"""From YAML to a definition whose parts agree, so that mistakes show on saving and not in the middle of a task."""

from functools import lru_cache

from pydantic import ValidationError

from memory.skills.definition import Definition
from memory.skills.document import Document, as_text
from memory.skills.errors import Mistake, at
from memory.skills.slots import SLOT
from memory.skills.step_checks import RESERVED, check_steps
from memory.skills.triggers import Trigger, aside_regex

WORDING = {
    "missing": "this field is required.",
    "extra_forbidden": "there is no such field.",
    "model_type": "this must be a mapping of fields.",
}


@lru_cache(maxsize=4096)
def parse(source: str | bytes) -> Definition:
    """Raises InvalidSkill."""
    document = Document(as_text(source))
    try:
        skill = Definition.model_validate(document.data)
        for check in (_check_parameters, _check_triggers, _check_example, _check_period, check_steps):
            check(skill)
    except ValidationError as error:
        # A misspelt field is also a missing one, and the misspelling is what has a line.
        first = min(error.errors(), key=lambda one: one["type"] != "extra_forbidden")
        raise document.error(first["loc"], WORDING.get(first["type"], f"{first['msg']}.")) from None
    except Mistake as mistake:
        raise document.error(mistake.place, str(mistake)) from None
    return skill


def _check_parameters(skill: Definition) -> None:
    for name, parameter in skill.parameters.items():
        if name in RESERVED:
            raise Mistake(("parameters", name), f"the name {name} is taken.")
        if parameter.default is not None:
            with at("parameters", name, "default"):
                parameter.check(parameter.default)


def _check_triggers(skill: Definition) -> None:
    if skill.triggers and skill.inputs:
        raise Mistake(("inputs",), "a goal cannot give inputs, so a skill with triggers has parameters instead.")
    for position, pattern in enumerate(skill.triggers):
        with at("triggers", position):
            if missing := skill.required.difference(Trigger(pattern, skill.parameters).slots):
                raise ValueError(f"{{{min(missing)}}} has no default, so every trigger needs it.")
    for position, aside in enumerate(skill.asides):
        with at("asides", position):
            aside_regex(aside)


def _check_example(skill: Definition) -> None:
    if not skill.triggers:
        return
    slots = [skill.parameters.get(name) for name in SLOT.findall(skill.triggers[0])]
    has_example = skill.given_example or all(slot and slot.default is not None for slot in slots)
    if not has_example or skill.match(skill.example) is None:
        raise Mistake(("example",), "give a goal that one of the triggers matches.")


def _check_period(skill: Definition) -> None:
    with at("valid"):
        skill.valid.check()
