"""Which rule decides a call."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Any, Self

import cel

from approvals.analysis import Call
from approvals.conditions import holds
from approvals.models import Effect, Policy, Rule

NOBODY = {"agent": "", "requester": "", "task_type": ""}


@dataclass(frozen=True)
class Verdict:
    effect: str
    why: str
    rule: Rule | None = None
    policy: Policy = field(default_factory=Rule)

    @classmethod
    def by(cls, rule: Rule) -> Self:
        return cls(rule.effect, rule.why, rule, rule)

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
        doubts: list[Verdict] = []
        for rule in self.rules:
            try:
                if fnmatchcase(call.tool, rule.tool) and holds(rule.condition, variables):
                    return _despite(doubts, Verdict.by(rule))
            except Exception as error:
                doubts.append(Verdict(Effect.ASK, _failure(error), rule, rule))
        return _despite(doubts, Verdict(Effect.ASK, "No rule covers this call."))


def _despite(doubts: list[Verdict], verdict: Verdict) -> Verdict:
    """Any of these rules might have been the one to decide, so the strictest of their policies holds."""
    if not doubts or verdict.effect == Effect.DENY:
        return verdict
    policy = max((one.policy for one in [*doubts, verdict]), key=lambda policy: policy.strictness)
    return Verdict(Effect.ASK, doubts[0].why, doubts[0].rule, policy)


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
