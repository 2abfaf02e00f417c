"""Which rule decides a call."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from functools import lru_cache, reduce
from typing import Any, Self

from approvals.analysis import Call, Facts, Kind
from approvals.analysis.facts import combined
from approvals.analysis.names import file_read
from approvals.conditions import holds, tests_scrutiny
from approvals.models import Effect, Override, Policy, Risk, Rule, ToolAlias
from approvals.phrases import say, sentences
from approvals.rules.overrides import examine
from approvals.rules.prose import why_not_covered
from approvals.rules.shipped import rule_text
from approvals.scrutiny import Scrutiny
from bounded.expressions import Variables

NOBODY = {"agent": "", "requester": "", "task_type": ""}
NOTHING_FOUND = Scrutiny()
INFERRED = "is_type_inferred"  # in a context whose task type nobody chose


@dataclass(frozen=True)
class Verdict:
    effect: str
    why: str
    rule: Rule | None = None
    policy: Policy = field(default_factory=Rule)
    allowance: int | None = None  # the id of the one that lets the call pass, if no rule does

    @classmethod
    def by(cls, rule: Rule) -> Self:
        return cls(rule.effect, rule_text(rule.why), rule, rule)

    @property
    def rule_name(self) -> str:
        return rule_text(self.rule.name) if self.rule else ""


@dataclass(frozen=True)
class Trial:
    """What one rule makes of one call."""

    rule: Rule
    covers_tool: bool
    matches: bool = False
    failure: str = ""
    exception: str = ""  # why it does not cover the call, though its condition holds

    @property
    def misses(self) -> bool:
        return not (self.matches or self.failure)


class Rulebook:
    """The rules, with the overrides and the former names of tools that they are applied under."""

    def __init__(
        self, rules: Iterable[Rule], aliases: Iterable[ToolAlias] = (), overrides: Iterable[Override] = ()
    ) -> None:
        self.rules = [rule for rule in rules if rule.enabled]
        self.aliases = list(aliases)
        self.overrides = list(overrides)
        self._matching_tool = lru_cache(maxsize=1024)(self._find_matching_tool)

    @classmethod
    def current(cls) -> Self:
        return cls(Rule.objects.all(), ToolAlias.objects.all(), Override.objects.all())

    def redrafted(self, rules: Iterable[Rule]) -> "Rulebook":
        return Rulebook(rules, self.aliases, self.overrides)

    def classify(
        self,
        call: Call,
        facts: Mapping[str, Any],
        context: Mapping[str, str] = NOBODY,
        scrutiny: Scrutiny | None = NOTHING_FOUND,
    ) -> Verdict:
        """The first matching rule decides. After one that fails to evaluate, only a deny can overrule asking.

        The call is also tried under its tool's aliases, with an inferred task type, and as each file read that it
        includes. These can only make the verdict stricter. With no `scrutiny`, a condition that needs it fails.
        """
        certain = {**context, "task_type": ""} if context.get(INFERRED) else context
        readings = [(replace(call, tool=name), context) for name in self.other_names(call.tool)]
        verdict = self._decide(call, facts, certain, scrutiny)
        for other_call, other_context in readings + ([] if certain is context else [(call, context)]):
            other = self._decide(other_call, facts, other_context, scrutiny)
            rule = other.rule
            is_named = rule and (rule == verdict.rule or try_rule(rule, call, facts, certain, scrutiny).misses)
            if is_named or self._leaves_out(verdict.rule, call.tool, other_call.tool):
                verdict = stricter(verdict, other)
        for read, its_facts in _reads_within(call, facts, self.overrides):
            verdict = stricter(verdict, self.classify(read, its_facts.as_json(), context, scrutiny))
        return verdict

    def rules_for(self, tool: str) -> list[Rule]:
        """The rules that may apply: those that match the tool, and those that ask or deny under an alias of it."""
        guards = [
            rule for name in self.other_names(tool) for rule in self._matching_tool(name) if rule.effect != Effect.ALLOW
        ]
        return [rule for rule in self.rules if rule in guards or fnmatchcase(tool, rule.tool)]

    def tests_scrutiny(self, tool: str) -> bool:
        """Whether a rule that may apply to the tool names `sources` or `concerns`."""
        rules = (rule for name in (tool, *self.other_names(tool)) for rule in self._matching_tool(name))
        return any(tests_scrutiny(rule.condition) for rule in rules if rule.condition)

    def other_names(self, tool: str) -> list[str]:
        return [one.other + tool.removeprefix(one.start) for one in self.aliases if tool.startswith(one.start)]

    def trials(
        self,
        call: Call,
        facts: Mapping[str, Any],
        context: Mapping[str, str] = NOBODY,
        scrutiny: Scrutiny = NOTHING_FOUND,
    ) -> Iterator[Trial]:
        """Tries each rule in turn, as far as the first that matches."""
        for rule in self.rules:
            yield (trial := try_rule(rule, call, facts, context, scrutiny))
            if trial.matches:
                return

    def _leaves_out(self, rule: Rule | None, tool: str, other_name: str) -> bool:
        """Whether the rule may exclude the tool by its other name, as one that allows all but `prod__*` does."""
        if rule is None or not fnmatchcase(other_name, rule.tool):
            return False
        return any(one.has_only_other_in(rule.condition) for one in self.aliases if tool.startswith(one.start))

    def _decide(
        self, call: Call, facts: Mapping[str, Any], context: Mapping[str, str], scrutiny: Scrutiny | None
    ) -> Verdict:
        """The first matching rule's verdict. If it asks, it inherits stricter terms from the matching rules below."""
        verdicts = []
        for verdict in self._matches(call, facts, context, scrutiny):
            verdicts.append(verdict)
            if verdicts[0].effect != Effect.ASK or verdict.effect == Effect.ALLOW:
                break
        policies = [one.policy for one in verdicts if one.effect == Effect.ASK]
        if not policies:
            return verdicts[0]
        return replace(verdicts[0], policy=reduce(lambda below, policy: inherit(policy, below), reversed(policies)))

    def _matches(
        self, call: Call, facts: Mapping[str, Any], context: Mapping[str, str], scrutiny: Scrutiny | None
    ) -> Iterator[Verdict]:
        """The verdict, then what it would be without the rule that gave it, and so on."""
        failed: list[Verdict] = []
        variables, is_covered, exception = _variables(call, facts, context, scrutiny), False, ""
        for rule in self._matching_tool(call.tool):
            try:
                matches = holds(rule.condition, variables)
            except Exception as error:
                failed.append(Verdict(Effect.ASK, _failure(error), rule, rule))
                continue
            if matches and (why := _exception(rule, call, facts, context, scrutiny)):
                exception = exception or why
            elif matches:
                yield _with_exception(exception, _with_failed_rules(failed, Verdict.by(rule)))
                failed, is_covered = [], True
        if failed or not is_covered:
            uncovered = Verdict(Effect.ASK, say("No rule covers this call."))
            yield _with_exception(exception, _with_failed_rules(failed, uncovered))

    def _find_matching_tool(self, tool: str) -> list[Rule]:
        return [rule for rule in self.rules if fnmatchcase(tool, rule.tool)]


def inherit(policy: Policy, below: Policy) -> Policy:
    """The terms of a rule that asks, made as strict as those of the one below. Its expiry and a low risk stay."""
    if getattr(policy, "stands_alone", False):
        return policy
    terms = strictest([policy, below]) | {"expiry_hours": policy.expiry_hours}
    terms |= {"risk": Risk.LOW} if policy.risk == Risk.LOW else {}
    return policy if terms == policy.terms() else Rule(**terms)


def try_rule(
    rule: Rule,
    call: Call,
    facts: Mapping[str, Any],
    context: Mapping[str, str] = NOBODY,
    scrutiny: Scrutiny | None = NOTHING_FOUND,
) -> Trial:
    if not fnmatchcase(call.tool, rule.tool):
        return Trial(rule, covers_tool=False)
    try:
        matches = holds(rule.condition, _variables(call, facts, context, scrutiny))
    except Exception as error:
        return Trial(rule, covers_tool=True, failure=_failure(error))
    exception = _exception(rule, call, facts, context, scrutiny) if matches else ""
    return Trial(rule, covers_tool=True, matches=matches and not exception, exception=exception)


def _exception(
    rule: Rule, call: Call, facts: Mapping[str, Any], context: Mapping[str, str], scrutiny: Scrutiny | None
) -> str:
    def misses(other: Call, its_facts: Mapping[str, Any]) -> bool:
        with suppress(Exception):
            return not holds(rule.condition, _variables(other, its_facts, context, scrutiny))
        return False

    return why_not_covered(rule, call, facts, scrutiny, misses) if scrutiny else ""


def _with_exception(exception: str, verdict: Verdict) -> Verdict:
    """Says first why a rule above did not allow the call."""
    is_told = exception and verdict.effect != Effect.ALLOW
    return replace(verdict, why=sentences(exception, verdict.why)) if is_told else verdict


def _reads_within(call: Call, facts: Mapping[str, Any], overrides: list[Override]) -> Iterator[tuple[Call, Facts]]:
    """The file reads in a `sql` call that joins files, so that the rules for the file tools apply to them too."""
    if call.tool != "sql" or not call.args.get("join_query"):
        return
    reads = {path: Facts.of(Kind.READ) | file_read(path) for path in facts["paths"]}
    for path, its_facts in reads.items():
        yield examine(Call("read_file", {**call.args, "path": path}), its_facts, overrides)
    query = Call("query_table", {**call.args, "query": call.args["join_query"]})
    yield examine(query, combined(reads.values()), overrides)


def _with_failed_rules(failed: list[Verdict], verdict: Verdict) -> Verdict:
    """Turns the verdict into asking if rules above it failed to evaluate, on the strictest of all their terms."""
    if not failed or verdict.effect == Effect.DENY:
        return verdict
    policies = [one.policy for one in [verdict, *failed] if one.rule and one.rule.effect != Effect.ALLOW] or [Rule()]
    denying = [one for one in failed if one.rule and one.rule.effect == Effect.DENY]
    terms = strictest([*policies, *([Rule(risk=Risk.HIGH)] if denying else [])])
    first = [*denying, *failed][0]
    why = say("It might be denied. {why}", why=first.why) if denying else first.why
    return Verdict(Effect.ASK, why, first.rule, Rule(**terms))


def stricter(verdict: Verdict, other: Verdict) -> Verdict:
    if verdict.effect == other.effect == Effect.ASK:
        return replace(other, policy=Rule(**strictest([other.policy, verdict.policy])))
    return max(verdict, other, key=lambda one: Effect.values.index(one.effect))


def strictest(policies: list[Policy]) -> dict[str, Any]:
    """The strictest of each term. Approvers, escalation and expiry come from the first that names approvers."""
    return next((policy for policy in policies if policy.approvers_id), policies[0]).terms() | {
        "risk": max((policy.risk for policy in policies), key=Risk.values.index),
        "quorum": max(policy.quorum for policy in policies),
        "hold_seconds": max(policy.hold_seconds for policy in policies),
        "requester_may_approve": all(policy.requester_may_approve for policy in policies),
    }


def _variables(
    call: Call, facts: Mapping[str, Any], context: Mapping[str, str], scrutiny: Scrutiny | None
) -> Variables:
    about_call = {"tool": call.tool, "args": dict(call.args), "annotations": dict(call.annotations)}
    found = scrutiny.variables(call.args) if scrutiny else {}
    return Variables({**about_call, "facts": dict(facts), **found, **NOBODY, **context})


def _failure(error: Exception) -> str:
    cause = f"the call has no {error}" if isinstance(error, KeyError) else str(error).split(". ")[0][:200]
    return say("The rule's condition could not be evaluated: {cause}.", cause=cause)
