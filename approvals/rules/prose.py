"""An allow rule does not cover a target that came only from a result's prose, which an outsider may have written."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import replace
from itertools import starmap
from typing import Any

from approvals.analysis import Call
from approvals.analysis.facts import CONTAINED
from approvals.masking import masked
from approvals.models import Effect, Rule
from approvals.phrases import say
from approvals.rules.shipped import rule_text
from approvals.scrutiny import Scrutiny, argument_of
from approvals.sources.source import Origin, Source

MAX_QUOTED = 80
Test = Callable[[Call, Mapping[str, Any]], bool]


def minds_prose(rule: Rule, kinds: Collection[str]) -> bool:
    """Whether the rule would leave out a call of these kinds, if its target came from prose."""
    return rule.effect == Effect.ALLOW and not rule.covers_prose and not set(kinds) <= CONTAINED


def why_not_covered(rule: Rule, call: Call, facts: Mapping[str, Any], scrutiny: Scrutiny, misses: Test) -> str:
    """Why the rule does not cover a call that it matches, or "". `misses` tells if its condition is false of a call.

    A target that the condition insists on was chosen by the rule's author, wherever else it was seen.
    """
    targets = scrutiny.prose_targets if minds_prose(rule, facts["kinds"]) else []
    for value, source in {one.value: one for one in targets}.items():
        holders = {argument_of(one, call.args) for one in targets if one.value == value}
        others = (_aimed_at(other, value, holders, call, facts) for other in _near_misses(value, rule.condition))
        if not (_is_named(value, rule.condition) and all(starmap(misses, others))):
            return _reason(source, rule=rule_text(rule.name), value=masked(value)[:MAX_QUOTED])
    return ""


def _reason(source: Source, **names: str) -> str:
    if source.origin == Origin.TEXT:
        return say("The rule “{rule}” does not cover it, since {value} came only from the text of a result.", **names)
    if source.origin == Origin.MEMORY:
        return say(
            "The rule “{rule}” does not cover it, since {value} is only in a memory that may quote a tool.", **names
        )
    if source.origin == Origin.NONE:
        return say(
            "The rule “{rule}” does not cover it, since {value} has no known source, and a result may hide it.",
            **names,
        )
    return say("The rule “{rule}” does not cover it, since there was too much to search for {value}.", **names)


def _is_named(value: str, condition: str) -> bool:
    return bool(re.search(rf"(?<![\w@.-]){re.escape(value)}(?![\w@-]|\.\w)", condition))


def _near_misses(value: str, condition: str) -> Iterator[str]:
    """The value with its first, its middle or its last character changed. A test of a domain or a prefix passes one."""
    places = [at for at, character in enumerate(value) if character.isalnum()] or [0]
    for at in {places[0], places[len(places) // 2], places[-1]}:
        alphabet = "987654321" if value[at].isdigit() else "ZQXJ" if value[at].isupper() else "zqxj"
        changed = (value[:at] + character + value[at + 1 :] for character in alphabet)
        yield next((one for one in changed if not _is_named(one, condition)), f"{value}9")


def _aimed_at(
    other: str, target: str, holders: Collection[str], call: Call, facts: Mapping[str, Any]
) -> tuple[Call, Mapping[str, Any]]:
    """The call and its facts with another target. `holders` are the arguments that have it as their target."""
    args = {name: _replaced(one, target, other) if name in holders else one for name, one in call.args.items()}
    return replace(call, args=args), _replaced(facts, target, other)


def _replaced(value: Any, old: str, new: str) -> Any:
    if isinstance(value, Mapping):
        return {name: _replaced(one, old, new) for name, one in value.items()}
    if isinstance(value, list):
        return [_replaced(one, old, new) for one in value]
    if isinstance(value, str):
        return value.replace(old, new)
    return int(new) if type(value) is int and str(value) == old else value
