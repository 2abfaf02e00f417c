"""Which rule decides a call."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import Any, ClassVar, Self

import cel
from django.db import connection

from approvals.analysis import Call
from approvals.conditions import holds
from approvals.models import Effect, Policy, Risk, Rule

NOBODY = {"agent": "", "requester": "", "task_type": ""}
# Deleting a group empties its columns without a save.
MARKS = " || ' ' || ".join(["id", "updated_at", "enabled", "coalesce(approvers_id, 0)", "coalesce(escalate_to_id, 0)"])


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


@dataclass(frozen=True)
class Trial:
    """What one rule makes of one call."""

    rule: Rule
    covers_tool: bool
    matches: bool = False
    failure: str = ""


class Rulebook:
    _latest: ClassVar["tuple[str | None, Rulebook] | None"] = None

    def __init__(self, rules: Iterable[Rule]) -> None:
        self.rules = [rule for rule in rules if rule.enabled]
        self.rules_for = lru_cache(maxsize=1024)(self._rules_for)

    @classmethod
    def current(cls) -> "Rulebook":
        """Shared between threads, so its rules must not be changed.

        It is kept while every row bears the same marks. A counter or a newest time would not do: a rollback reuses
        the first, and another machine's clock hides behind the second.
        """
        marks, latest = _marks(), Rulebook._latest
        if latest and latest[0] == marks:
            return latest[1]
        rulebook = cls(Rule.objects.all())
        if _marks() == marks:  # or a change came in between, and these are not the rules that bear those marks
            Rulebook._latest = (marks, rulebook)
        return rulebook

    def classify(self, call: Call, facts: Mapping[str, Any], context: Mapping[str, str] = NOBODY) -> Verdict:
        """The first matching rule decides. After one that fails to evaluate, only a deny can overrule asking."""
        variables = _variables(call, facts, context)
        doubts: list[Verdict] = []
        for rule in self.rules_for(call.tool):
            try:
                if holds(rule.condition, variables):
                    return _despite(doubts, Verdict.by(rule))
            except Exception as error:
                doubts.append(Verdict(Effect.ASK, _failure(error), rule, rule))
        return _despite(doubts, Verdict(Effect.ASK, "No rule covers this call."))

    def trials(self, call: Call, facts: Mapping[str, Any], context: Mapping[str, str] = NOBODY) -> Iterator[Trial]:
        """Each rule in turn, as far as the first that matches."""
        for rule in self.rules:
            yield (trial := try_rule(rule, call, facts, context))
            if trial.matches:
                return

    def _rules_for(self, tool: str) -> list[Rule]:
        return [rule for rule in self.rules if fnmatchcase(tool, rule.tool)]


def try_rule(rule: Rule, call: Call, facts: Mapping[str, Any], context: Mapping[str, str] = NOBODY) -> Trial:
    if not fnmatchcase(call.tool, rule.tool):
        return Trial(rule, covers_tool=False)
    try:
        return Trial(rule, covers_tool=True, matches=holds(rule.condition, _variables(call, facts, context)))
    except Exception as error:
        return Trial(rule, covers_tool=True, failure=_failure(error))


def _marks() -> str | None:
    """One text for the whole table, since fetching 200 rows takes longer than trying 200 rules."""
    join = "string_agg" if connection.vendor == "postgresql" else "group_concat"
    with connection.cursor() as cursor:
        cursor.execute(f"SELECT {join}({MARKS}, ',') FROM {Rule._meta.db_table}")
        marks: str | None = cursor.fetchone()[0]
    return marks


def _despite(doubts: list[Verdict], verdict: Verdict) -> Verdict:
    """Any of these rules might have been the one to decide, so the strictest of each of their terms holds."""
    if not doubts or verdict.effect == Effect.DENY:
        return verdict
    policies = [one.policy for one in [verdict, *doubts] if one.rule and one.rule.effect != Effect.ALLOW] or [Rule()]
    denying = [one for one in doubts if one.rule and one.rule.effect == Effect.DENY]
    risks = [*(policy.risk for policy in policies), *([Risk.HIGH] if denying else [])]
    terms = next((policy for policy in policies if policy.approvers_id), policies[0]).terms() | {
        "risk": max(risks, key=Risk.values.index),
        "quorum": max(policy.quorum for policy in policies),
        "requester_may_approve": all(policy.requester_may_approve for policy in policies),
    }
    first = [*denying, *doubts][0]
    return Verdict(Effect.ASK, f"It might be denied. {first.why}" if denying else first.why, first.rule, Rule(**terms))


def _variables(call: Call, facts: Mapping[str, Any], context: Mapping[str, str]) -> cel.Context:
    variables = cel.Context({"tool": call.tool, "facts": dict(facts), **NOBODY, **context})
    for name, value in (("args", call.args), ("annotations", call.annotations)):
        try:
            variables.add_variable(name, dict(value))
        except (ValueError, TypeError, OverflowError):
            continue  # CEL cannot hold it, so a rule that looks at it fails, and asks
    return variables


def _failure(error: Exception) -> str:
    cause = f"the call has no {error}" if isinstance(error, KeyError) else str(error).split(". ")[0][:200]
    return f"The rule's condition could not be evaluated: {cause}."
