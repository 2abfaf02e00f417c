"""Which rule decides a call."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any, Self

import cel

from approvals.analysis import Call
from approvals.conditions import holds
from approvals.models import Effect, Risk, Rule

NOBODY = {"agent": "", "requester": "", "task_type": ""}


@dataclass(frozen=True)
class Verdict:
    effect: str
    why: str
    risk: str = Risk.MEDIUM
    rule: Rule | None = None

    @classmethod
    def by(cls, rule: Rule) -> Self:
        return cls(rule.effect, rule.why, rule.risk, rule)

    @property
    def rule_name(self) -> str:
        return self.rule.name if self.rule else ""


class Rulebook:
    def __init__(self, rules: Iterable[Rule]) -> None:
        self.rules = [rule for rule in rules if rule.enabled]

    @classmethod
    def current(cls) -> Self:
        return cls(Rule.objects.all())

    def classify(self, call: Call, facts: Mapping[str, Any], context: Mapping[str, str] = NOBODY) -> Verdict:
        """The first matching rule decides. After one that fails to evaluate, only a deny can overrule asking."""
        variables = _variables(call, facts, context)
        doubt = None
        for rule in self.rules:
            if not fnmatchcase(call.tool, rule.tool):
                continue
            try:
                if holds(rule.condition, variables):
                    return doubt if doubt and rule.effect != Effect.DENY else Verdict.by(rule)
            except Exception as error:
                doubt = doubt or Verdict(Effect.ASK, _failure(error), rule.risk, rule)
        return doubt or Verdict(Effect.ASK, "No rule covers this call.")


def _variables(call: Call, facts: Mapping[str, Any], context: Mapping[str, str]) -> cel.Context:
    variables = cel.Context({"tool": call.tool, "facts": dict(facts), **NOBODY, **context})
    for name, value in (("args", call.args), ("annotations", call.annotations)):
        try:
            variables.add_variable(name, dict(value))
        except (ValueError, TypeError, OverflowError):
            continue  # CEL cannot hold it, so a rule that looks at it fails, and asks
    return variables


def _failure(error: Exception) -> str:
    cause = f"the call has no {error}" if isinstance(error, KeyError) else str(error)[:200]
    return f"The rule's condition could not be evaluated: {cause}."
