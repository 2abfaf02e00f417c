"""Where a draft of the rules asks on easier terms than today's. It needs no past calls."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase
from itertools import islice, takewhile

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from approvals.conditions import names_compared
from approvals.models import Effect, Rule
from approvals.rule_examples import example_call, lines_of
from approvals.rulebook import Rulebook, Verdict, inherit

MAX_EXAMPLES = 200


@dataclass(frozen=True)
class Easing:
    rule: Rule  # the one that decides in the draft
    why: str = ""
    example: str = ""
    before: Verdict | None = None
    after: Verdict | None = None


def easings(current: Rulebook, draft: Rulebook) -> list[Easing]:
    """A rule that allows is left out, since it says in so many words what it does."""
    stored = {rule.pk: rule for rule in current.rules}
    edits = (one for rule in draft.rules if rule.pk in stored for one in _of_edit(stored[rule.pk], rule))
    return [*edits, *_of_shadows(current, draft), *_of_examples(current, draft)]


def _of_edit(stored: Rule, rule: Rule) -> Iterator[Easing]:
    if Effect.ALLOW in (stored.effect, rule.effect):
        return
    if _is_eased(Verdict.by(stored), Verdict.by(rule)):
        yield Easing(rule, before=Verdict.by(stored), after=Verdict.by(rule))
    if dropped := names_compared(stored.condition) - names_compared(rule.condition):
        yield Easing(rule, _("It no longer names %(names)s.") % {"names": ", ".join(sorted(dropped))})


def _of_shadows(current: Rulebook, draft: Rulebook) -> Iterator[Easing]:
    """Nobody can tell whether two conditions overlap, so any two rules that may share a tool are taken to."""
    places = {rule.pk: place for place, rule in enumerate(current.rules)}
    for index, rule in enumerate(draft.rules):
        if rule.effect != Effect.ASK:
            continue
        below = [one for one in draft.rules[index + 1 :] if one.pk in places]
        if rule.pk in places and _reach(rule) == _reach(current.rules[places[rule.pk]]):
            below = [one for one in below if places[one.pk] < places[rule.pk]]
        if names := [f"“{_(one.name)}”" for one in below if _may_overlap(rule.tool, one.tool) and _eases(rule, one)]:
            words = _("Where both match a call, it decides in place of these stricter rules: %(rules)s.")
            yield Easing(rule, words % {"rules": ", ".join(names)})


def _of_examples(current: Rulebook, draft: Rulebook) -> Iterator[Easing]:
    guards = (rule for rule in current.rules if rule.effect != Effect.ALLOW)
    for line in islice(dict.fromkeys(line for rule in guards for line in lines_of(rule.must_match)), MAX_EXAMPLES):
        with suppress(ValidationError):
            example = example_call(line)
            before, after = current.classify(*example), draft.classify(*example)
            if _is_eased(before, after):
                yield Easing(after.rule or before.rule or Rule(), example=line, before=before, after=after)


def _is_eased(before: Verdict, after: Verdict) -> bool:
    if after.effect != Effect.ASK or before.effect == Effect.ALLOW:
        return False
    return before.effect == Effect.DENY or before.policy.demands_more_than(after.policy)


def _eases(rule: Rule, below: Rule) -> bool:
    return _is_eased(Verdict.by(below), Verdict(Effect.ASK, "", policy=inherit(rule, below)))


def _reach(rule: Rule) -> tuple[object, ...]:
    return rule.tool, rule.condition, rule.effect, rule.risk, rule.approvers_id, rule.stands_alone


def _may_overlap(pattern: str, other: str) -> bool:
    start, other_start = ("".join(takewhile(lambda letter: letter not in "*?[", one)) for one in (pattern, other))
    if start == pattern or other_start == other:
        return fnmatchcase(pattern, other) or fnmatchcase(other, pattern)
    return start.startswith(other_start) or other_start.startswith(start)
