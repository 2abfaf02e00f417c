"""The values that one skill's expressions can name."""

from collections.abc import Mapping
from typing import Any

import cel

from memory.skills.expressions import Expression, fill
from memory.skills.functions import FUNCTIONS


class Scope:
    """A name is bound once, so an expression is worked out once.

    A CEL context converts all its variables again whenever one is added. Each expression therefore gets a context of
    its own, with only what it mentions: a loop's elements do not pay for the large result that they came from.
    """

    def __init__(self, values: Mapping[str, Any], outer: "Scope | None" = None) -> None:
        self.values = dict(values)
        self._outer = outer
        self._worked_out: dict[Expression, Any] = {}

    def render(self, template: Any) -> Any:
        return fill(template, self._value)

    def _value(self, expression: Expression) -> Any:
        if self._outer and expression.mentions.isdisjoint(self.values):
            return self._outer._value(expression)
        if expression not in self._worked_out:
            known = self._outer.values | self.values if self._outer else self.values
            mentioned = {name: known[name] for name in expression.mentions if name in known}
            functions = {name: FUNCTIONS[name] for name in expression.functions}
            self._worked_out[expression] = expression.value(cel.Context(mentioned, functions))
        return self._worked_out[expression]
