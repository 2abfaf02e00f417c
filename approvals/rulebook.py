"""Which rule decides a call."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from functools import lru_cache, reduce
from typing import Any, ClassVar, Self

import cel
from django.db import connection

from approvals.analysis import Call, Facts, Kind
from approvals.analysis.facts import combined
from approvals.analysis.places import file_read
from approvals.conditions import holds
from approvals.models import Effect, Policy, Risk, Rule, ToolAlias
from approvals.overrides import examine

NOBODY = {"agent": "", "requester": "", "task_type": ""}
INFERRED = "is_type_inferred"  # in a context whose task type nobody chose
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

    @property
    def misses(self) -> bool:
        return not (self.matches or self.failure)


class Rulebook:
    _latest: ClassVar["tuple[tuple[str | None, ...], Rulebook] | None"] = None

    def __init__(self, rules: Iterable[Rule], aliases: Iterable[ToolAlias] = ()) -> None:
        self.rules = [rule for rule in rules if rule.enabled]
        self.aliases = list(aliases)
        self._naming = lru_cache(maxsize=1024)(self._rules_naming)

    @classmethod
    def current(cls) -> "Rulebook":
        """Shared between threads, so its rules must not be changed.

        It is kept while every row bears the same marks. A counter or a newest time would not do: a rollback reuses
        the first, and another machine's clock hides behind the second.
        """
        marks, latest = _marks(), Rulebook._latest
        if latest and latest[0] == marks:
            return latest[1]
        rulebook = cls(Rule.objects.all(), ToolAlias.objects.all())
        if _marks() == marks:  # or a change came in between, and these are not the rules that bear those marks
            Rulebook._latest = (marks, rulebook)
        return rulebook

    def redrafted(self, rules: Iterable[Rule]) -> "Rulebook":
        return Rulebook(rules, self.aliases)

    def classify(self, call: Call, facts: Mapping[str, Any], context: Mapping[str, str] = NOBODY) -> Verdict:
        """The first matching rule decides. After one that fails to evaluate, only a deny can overrule asking.

        A name that is not certain can only tighten the verdict: a renamed tool's other one, or an inferred task type.
        So can the reads that a call makes in another tool's stead.
        """
        certain = {**context, "task_type": ""} if context.get(INFERRED) else context
        readings = [(replace(call, tool=name), context) for name in self.other_names(call.tool)]
        verdict = self._decide(call, facts, certain)
        for other_call, other_context in readings + ([] if certain is context else [(call, context)]):
            other = self._decide(other_call, facts, other_context)
            is_named = other.rule and (other.rule == verdict.rule or try_rule(other.rule, call, facts, certain).misses)
            if is_named or self._leaves_out(verdict.rule, call.tool, other_call.tool):
                verdict = _stricter(verdict, other)
        for read, its_facts in _reads_within(call, facts):
            verdict = _stricter(verdict, self.classify(read, its_facts.as_json(), context))
        return verdict

    def rules_for(self, tool: str) -> list[Rule]:
        """Those that may have a say: the ones that name the tool, and those that guard it under another name."""
        guards = [rule for name in self.other_names(tool) for rule in self._naming(name) if rule.effect != Effect.ALLOW]
        return [rule for rule in self.rules if rule in guards or fnmatchcase(tool, rule.tool)]

    def other_names(self, tool: str) -> list[str]:
        return [one.other + tool.removeprefix(one.start) for one in self.aliases if tool.startswith(one.start)]

    def trials(self, call: Call, facts: Mapping[str, Any], context: Mapping[str, str] = NOBODY) -> Iterator[Trial]:
        """Each rule in turn, as far as the first that matches."""
        for rule in self.rules:
            yield (trial := try_rule(rule, call, facts, context))
            if trial.matches:
                return

    def _leaves_out(self, rule: Rule | None, tool: str, other_name: str) -> bool:
        """Whether the rule may exclude the tool by its other name, as one that allows all but `prod__*` does."""
        if rule is None or not fnmatchcase(other_name, rule.tool):
            return False
        return any(one.has_only_other_in(rule.condition) for one in self.aliases if tool.startswith(one.start))

    def _decide(self, call: Call, facts: Mapping[str, Any], context: Mapping[str, str]) -> Verdict:
        """A rule that asks is not the last to be tried, since it inherits from what the rules below would say."""
        verdicts = []
        for verdict in self._matches(call, _variables(call, facts, context)):
            verdicts.append(verdict)
            if verdicts[0].effect != Effect.ASK or verdict.effect == Effect.ALLOW:
                break
        policies = [one.policy for one in verdicts if one.effect == Effect.ASK]
        if not policies:
            return verdicts[0]
        return replace(verdicts[0], policy=reduce(lambda below, policy: inherit(policy, below), reversed(policies)))

    def _matches(self, call: Call, variables: cel.Context) -> Iterator[Verdict]:
        """The verdict, then what it would be without the rule that gave it, and so on."""
        doubts: list[Verdict] = []
        is_covered = False
        for rule in self._naming(call.tool):
            try:
                matches = holds(rule.condition, variables)
            except Exception as error:
                doubts.append(Verdict(Effect.ASK, _failure(error), rule, rule))
                continue
            if matches:
                yield _despite(doubts, Verdict.by(rule))
                doubts, is_covered = [], True
        if doubts or not is_covered:
            yield _despite(doubts, Verdict(Effect.ASK, "No rule covers this call."))

    def _rules_naming(self, tool: str) -> list[Rule]:
        return [rule for rule in self.rules if fnmatchcase(tool, rule.tool)]


def inherit(policy: Policy, below: Policy) -> Policy:
    """The terms of a rule that asks, above one that would have asked too. Nobody chooses low risk by default."""
    if getattr(policy, "stands_alone", False):
        return policy
    terms = _strictest([policy, below]) | {"expiry_hours": policy.expiry_hours}
    terms |= {"risk": Risk.LOW} if policy.risk == Risk.LOW else {}
    return policy if terms == policy.terms() else Rule(**terms)


def try_rule(rule: Rule, call: Call, facts: Mapping[str, Any], context: Mapping[str, str] = NOBODY) -> Trial:
    if not fnmatchcase(call.tool, rule.tool):
        return Trial(rule, covers_tool=False)
    try:
        return Trial(rule, covers_tool=True, matches=holds(rule.condition, _variables(call, facts, context)))
    except Exception as error:
        return Trial(rule, covers_tool=True, failure=_failure(error))


def _reads_within(call: Call, facts: Mapping[str, Any]) -> Iterator[tuple[Call, Facts]]:
    """`sql` can join files, and what guards a file from the file tools must hold there too."""
    if call.tool != "sql" or not call.args.get("join_query"):
        return
    reads = {path: Facts.of(Kind.READ) | file_read(path) for path in facts["paths"]}
    for path, its_facts in reads.items():
        yield examine(Call("read_file", {**call.args, "path": path}), its_facts)
    yield examine(Call("query_table", {**call.args, "query": call.args["join_query"]}), combined(reads.values()))


def _marks() -> tuple[str | None, ...]:
    """One text for the whole table, since fetching 200 rows takes longer than trying 200 rules."""
    join = "string_agg" if connection.vendor == "postgresql" else "group_concat"
    with connection.cursor() as cursor:
        aliases = f"SELECT {join}(start || '=' || other, ',') FROM {ToolAlias._meta.db_table}"
        cursor.execute(f"SELECT {join}({MARKS}, ','), ({aliases}) FROM {Rule._meta.db_table}")
        return tuple(cursor.fetchone())


def _despite(doubts: list[Verdict], verdict: Verdict) -> Verdict:
    """Any of these rules might have been the one to decide, so the strictest of each of their terms holds."""
    if not doubts or verdict.effect == Effect.DENY:
        return verdict
    policies = [one.policy for one in [verdict, *doubts] if one.rule and one.rule.effect != Effect.ALLOW] or [Rule()]
    denying = [one for one in doubts if one.rule and one.rule.effect == Effect.DENY]
    terms = _strictest([*policies, *([Rule(risk=Risk.HIGH)] if denying else [])])
    first = [*denying, *doubts][0]
    return Verdict(Effect.ASK, f"It might be denied. {first.why}" if denying else first.why, first.rule, Rule(**terms))


def _stricter(verdict: Verdict, other: Verdict) -> Verdict:
    if verdict.effect == other.effect == Effect.ASK:
        return replace(other, policy=Rule(**_strictest([other.policy, verdict.policy])))
    return max(verdict, other, key=lambda one: Effect.values.index(one.effect))


def _strictest(policies: list[Policy]) -> dict[str, Any]:
    """The first that names its approvers also says who else may join them, and when."""
    return next((policy for policy in policies if policy.approvers_id), policies[0]).terms() | {
        "risk": max((policy.risk for policy in policies), key=Risk.values.index),
        "quorum": max(policy.quorum for policy in policies),
        "requester_may_approve": all(policy.requester_may_approve for policy in policies),
    }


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
