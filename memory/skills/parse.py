"""From YAML to a definition whose parts agree, so that mistakes show on saving and not in the middle of a task."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

from pydantic import ValidationError

from memory.skills.definition import Definition
from memory.skills.document import Document, as_text
from memory.skills.errors import ExpressionError, Mistake, Place
from memory.skills.expressions import names_in
from memory.skills.triggers import SLOT, Trigger

CLOCK = {"now", "today"}
RESERVED = CLOCK | {"true", "false", "null", "in"}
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
        for check in (_check_parameters, _check_triggers, _check_example, _check_steps):
            check(skill)
    except ValidationError as error:
        # A misspelt field is also a missing one, and the misspelling is what has a line.
        first = min(error.errors(), key=lambda one: one["type"] != "extra_forbidden")
        raise document.error(first["loc"], WORDING.get(first["type"], f"{first['msg']}.")) from None
    except Mistake as mistake:
        raise document.error(mistake.place, str(mistake)) from None
    return skill


@contextmanager
def _at(*place: str | int) -> Iterator[None]:
    try:
        yield
    except (ValueError, ExpressionError) as error:
        raise Mistake(place, str(error)) from None


def _check_parameters(skill: Definition) -> None:
    for name, parameter in skill.parameters.items():
        if name in RESERVED:
            raise Mistake(("parameters", name), f"the name {name} is taken.")
        if parameter.default is not None:
            with _at("parameters", name, "default"):
                parameter.check(parameter.default)


def _check_triggers(skill: Definition) -> None:
    required = {name for name, parameter in skill.parameters.items() if parameter.default is None}
    for position, pattern in enumerate(skill.triggers):
        with _at("triggers", position):
            if missing := required.difference(Trigger(pattern, skill.parameters).slots):
                raise ValueError(f"{{{min(missing)}}} has no default, so every trigger needs it.")


def _check_example(skill: Definition) -> None:
    slots = [skill.parameters.get(name) for name in SLOT.findall(skill.triggers[0])]
    has_example = skill.given_example or all(slot and slot.default is not None for slot in slots)
    if not has_example or skill.match(skill.example) is None:
        raise Mistake(("example",), "give a goal that one of the triggers matches.")


def _check_steps(skill: Definition) -> None:
    known = CLOCK | set(skill.parameters)
    for position, step in enumerate(skill.steps):
        for name, template in step.args.items():
            _check_template(template, known, ("steps", position, "args", name))
        _declare(step.id, known, ("steps", position, "id"))
        for name, template in step.keep.items():
            _check_template(template, known, ("steps", position, "keep", name))
            _declare(name, known, ("steps", position, "keep", name))
    _check_template(skill.result, known, ("result",))


def _declare(name: str, known: set[str], place: Place) -> None:
    if name in known | RESERVED:
        raise Mistake(place, f"the name {name} is taken.")
    known.add(name)


def _check_template(template: Any, known: set[str], place: Place) -> None:
    with _at(*place):
        if unknown := names_in(template) - known:
            raise ValueError(f"{min(unknown)} is not a parameter, an earlier step or a kept value.")
