"""The rules table as a change would leave it. Nothing here is saved."""

from copy import copy

from approvals.models import Rule
from approvals.rule_entries import GROUPS


def table() -> list[Rule]:
    return list(Rule.objects.select_related(*GROUPS))


def with_rule(rules: list[Rule], rule: Rule, ahead_of: Rule | None = None) -> list[Rule]:
    """A new rule goes first unless it is given a place, since it is usually an exception to a broader one."""
    if rule in rules:
        return [rule if one == rule else one for one in rules]
    index = rules.index(ahead_of) if ahead_of and ahead_of in rules else 0
    return [*rules[:index], rule, *rules[index:]]


def without(rules: list[Rule], rule: Rule) -> list[Rule]:
    return [one for one in rules if one != rule]


def moved(rules: list[Rule], rule: Rule, places: int) -> list[Rule]:
    index = rules.index(rule)
    others = without(rules, rule)
    others.insert(max(0, index + places), rules[index])
    return others


def switched(rules: list[Rule], rule: Rule, *, enabled: bool) -> list[Rule]:
    draft = copy(rule)
    draft.enabled = enabled
    return with_rule(rules, draft)
