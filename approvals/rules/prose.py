"""An allow rule does not cover a target that came only from a result's prose, which an outsider may have written."""

import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from typing import Any

from approvals.analysis import Call
from approvals.analysis.facts import CONTAINED
from approvals.masking import masked
from approvals.models import Effect, Rule
from approvals.phrases import say
from approvals.rules.shipped import rule_text
from approvals.scrutiny import Scrutiny
from approvals.values import canonical

ANOTHER = "another"  # stands for any other target
MAX_QUOTED = 80
Test = Callable[[Call, Mapping[str, Any]], bool]


def minds_prose(rule: Rule, kinds: Collection[str]) -> bool:
    """Whether the rule would leave out a call of these kinds, if its target came from prose."""
    return rule.effect == Effect.ALLOW and not rule.covers_prose and not set(kinds) <= CONTAINED


def why_not_covered(rule: Rule, call: Call, facts: Mapping[str, Any], scrutiny: Scrutiny, misses: Test) -> str:
    """Why the rule does not cover a call that it matches, or "". `misses` tells if its condition is false of a call.

    A target that the condition insists on was chosen by the rule's author, wherever else it was seen.
    """
    targets = [one.value for one in scrutiny.prose_targets]
    for value in targets if targets and minds_prose(rule, facts["kinds"]) else ():
        is_named = _is_named(value, rule.condition)
        if not (is_named and misses(replace(call, args=_without(value, call.args)), _without(value, facts))):
            return say(
                "The rule “{rule}” does not cover it, since {value} came only from the text of a result.",
                rule=rule_text(rule.name),
                value=masked(value)[:MAX_QUOTED],
            )
    return ""


def _is_named(value: str, condition: str) -> bool:
    return bool(re.search(rf"(?<![\w@.-]){re.escape(value)}(?![\w@-]|\.\w)", condition))


def _without(target: str, value: Any) -> Any:
    if isinstance(value, Mapping):
        return {name: _without(target, one) for name, one in value.items()}
    if isinstance(value, list):
        return [_without(target, one) for one in value]
    if isinstance(value, str):
        return value.replace(target, ANOTHER)
    return ANOTHER if canonical(value) == target else value
