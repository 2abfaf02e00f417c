"""A run of steps taken out of its skill, under names that follow from its content alone."""

import re
from collections.abc import Collection, Mapping
from typing import Any

from memory.skills.expressions import Expression, expressions_in, parts
from memory.skills.step_checks import RESERVED
from memory.skills.tokens import CEL_WORDS, rename

NOT_NAMES = {*RESERVED, *CEL_WORDS, "item", "index"}


class Excerpt:
    """It grows by a step at a time. Names once given stay, so each length is a sequence of its own."""

    def __init__(self, declared: Collection[str], step_ids: Collection[str]) -> None:
        self.steps: list[dict[str, Any]] = []
        self.inputs: dict[str, str] = {}  # by the name in the skill that it came from
        self.outputs: dict[str, str] = {}
        self._declared = declared
        self._step_ids = step_ids
        self._taken = set(NOT_NAMES)

    def add(self, step: Mapping[str, Any]) -> bool:
        """False for a step that cannot be moved safely, which leaves the excerpt unfit to grow."""
        bound = {name for one in expressions_in(templates_of(step)) for name in one.mentions - one.names}
        in_use = {*self._declared, *self.inputs.values(), *self.outputs.values()}
        if "skill" in step or not bound.isdisjoint(in_use) or ("as" in step and bound & {"item", step["as"]}):
            return False
        self._taken |= bound
        self.steps.append(self._moved(step))
        return True

    def _moved(self, step: Mapping[str, Any]) -> dict[str, Any]:
        step_id = self.outputs[step["id"]] = self._fresh(step["tool"])
        element = {step.get("as", "item"): "item", "index": "index"} if "for_each" in step else {}
        fields = {
            "when": self._renamed(step.get("when"), "condition", {}),
            "for_each": self._renamed(step.get("for_each"), "elements", {}),
            "guards": [self._guard(guard) for guard in step.get("guards", [])] or None,
            "tolerate": step.get("tolerate"),
            "preferred": sorted(step.get("preferred", [])) or None,
            "args": {k: self._renamed(v, k, element) for k, v in sorted(step.get("args", {}).items())} or None,
            "keep": dict(self._kept(step_id, *one) for one in step.get("keep", {}).items()) or None,
        }
        given = {name: value for name, value in fields.items() if value is not None}
        return {"id": step_id, "tool": step["tool"], "why": step["why"], **given}

    def _guard(self, guard: Mapping[str, Any]) -> dict[str, Any]:
        return {"that": self._renamed(guard["that"], "value", {}), "why": guard["why"]}

    def _kept(self, step_id: str, name: str, template: Any) -> tuple[str, Any]:
        renamed = self._renamed(template, "value", {})
        self.outputs[name] = self._fresh(f"{step_id}_value")
        return self.outputs[name], renamed

    def _renamed(self, template: Any, use: str, element: Mapping[str, str]) -> Any:
        if isinstance(template, dict):
            return {key: self._renamed(value, use, element) for key, value in sorted(template.items())}
        if isinstance(template, list):
            return [self._renamed(value, use, element) for value in template]
        if not isinstance(template, str):
            return template
        return "".join(one if isinstance(one, str) else self._expression(one, use, element) for one in parts(template))

    def _expression(self, expression: Expression, use: str, element: Mapping[str, str]) -> str:
        return "${{ " + rename(expression.written, lambda name: element.get(name) or self._name(name, use)) + " }}"

    def _name(self, name: str, use: str) -> str:
        """A value from outside is named after its first use."""
        if name in self.outputs or name not in self._declared:
            return self.outputs.get(name, name)
        if name not in self.inputs:
            self.inputs[name] = self._fresh("earlier" if name in self._step_ids else use)
        return self.inputs[name]

    def _fresh(self, wish: str) -> str:
        self._taken.add(name := unused(wish, self._taken))
        return name


def unused(wish: str, taken: Collection[str]) -> str:
    name = stem = re.sub(r"[^A-Za-z0-9]+", "_", wish).lstrip("_0123456789")[:50] or "value"
    count = 1
    while name in taken:
        count += 1
        name = f"{stem}_{count}"
    return name


def templates_of(step: Mapping[str, Any]) -> list[Any]:
    conditions = [guard["that"] for guard in step.get("guards", [])]
    return [*conditions, *(step.get(field) for field in ("when", "for_each", "args", "keep"))]
