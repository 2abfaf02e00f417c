"""Suggests a narrow rule for a kind of call that people always approve. Only an admin turns one on."""

import glob
import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import islice
from typing import Any

from django.contrib.auth.base_user import AbstractBaseUser
from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import Exists, OuterRef
from django.utils.translation import gettext as _

from approvals import audit
from approvals.analysis import Kind
from approvals.errors import Conflict
from approvals.masking import masked
from approvals.models import Decision, Dismissal, Effect, Policy, Revision, Risk, Rule
from approvals.rules import editing
from approvals.rules.backtest import (
    LIMIT,
    Backtest,
    call_in,
    objections,
    past_calls,
    reclassify,
    replay_calls,
    ruled_revisions,
)
from approvals.rules.editing import save_rule
from approvals.rules.files import stamp_of
from approvals.rules.rulebook import Rulebook, try_rule
from approvals.scrutiny import Scrutiny
from approvals.values import fingerprint

MIN_APPROVALS = 5
MIN_TASKS = 3
MAX_SHOWN = 5
MAX_TRIED = 20  # each costs a backtest
FIXED_FACTS = ("kinds", "flags", "targets", "tables", "hosts", "programs", "unrecognised")
# The only text that may vary. Any other might be a name, a command or code.
PROSE = {"subject", "title", "body", "text", "message", "comment", "note", "memo", "summary", "description"}
AMOUNTS = {"amount", "total", "price", "cents", "quantity", "count", "limit", "days", "hours", "minutes", "seconds"}


@dataclass(frozen=True)
class Suggestion:
    key: str
    rule: Rule
    ahead_of: Rule | None  # the rule that asks now; those above it keep their say
    evidence: list[Revision]
    task_count: int
    backtest: Backtest

    @property
    def stamp(self) -> str:
        return stamp_of(self.rule)


def suggestions(task_lookup: str) -> list[Suggestion]:
    """The rules to suggest. `task_lookup` is the ORM path from a revision to its task, unknown to this app."""
    candidates = islice(_candidates(task_lookup), MAX_TRIED)
    return list(islice((one for one in candidates if not one.backtest.let_through), MAX_SHOWN))


def adopt(suggestion: Suggestion, by: AbstractBaseUser, *, seen: str) -> Rule:
    if seen != suggestion.stamp:
        raise Conflict(_("This suggestion has changed since you saw it. Look at it again."))
    return save_rule(suggestion.rule, by, ahead_of=suggestion.ahead_of)


@transaction.atomic
def dismiss(suggestion: Suggestion, by: AbstractBaseUser) -> None:
    Dismissal.objects.get_or_create(key=suggestion.key)
    audit.append(by, "rule.dismissed", suggestion.rule, condition=suggestion.rule.condition)


def _candidates(task_lookup: str) -> Iterator[Suggestion]:
    rulebook, rules = Rulebook.current(), editing.all_rules()
    past = cache(lambda: list(past_calls()))
    for key, evidence in _approved_kinds():
        tasks = Revision.objects.filter(pk__in=[revision.pk for revision in evidence]).order_by().values(task_lookup)
        verdicts = [reclassify(rulebook, revision) for revision in evidence]
        if not all(verdict.effect == Effect.ASK and _is_routine(verdict.policy) for verdict in verdicts):
            continue
        rule, task_count = _rule(key, evidence), tasks.distinct().count()
        if task_count >= MIN_TASKS and _is_sound(rule, evidence):
            asking = {verdict.rule for verdict in verdicts}
            ahead_of = next((one for one in reversed(rules) if one in asking), None)
            if ahead_of:
                draft = editing.with_rule(rules, rule, ahead_of)
                yield Suggestion(
                    key, rule, ahead_of, evidence, task_count, _backtest(draft, evidence[0].action.tool, past())
                )


def _backtest(draft: list[Rule], tool: str, past: list[tuple[Revision, str]]) -> Backtest:
    """Backtests a suggested rule on the calls of its one tool, since no others can be affected."""
    result = replay_calls(draft, (call for call in past if call[0].action.tool == tool))
    result.looked_at = len({revision.action_id for revision, _objection in past})
    return result


def _approved_kinds() -> list[tuple[str, list[Revision]]]:
    """The kinds of call that were often approved and never objected to, the most frequent first."""
    barred = {_kind_key(revision) for revision in ruled_revisions().filter(pk__in=objections()).iterator(100)}
    barred |= set(Dismissal.objects.values_list("key", flat=True))
    approval = Exists(Decision.objects.filter(revision=OuterRef("pk"), approved=True, is_taken_back=False))
    kinds = defaultdict(list)
    for revision in ruled_revisions().filter(approval, number=1)[:LIMIT]:
        if _is_routine(revision):
            kinds[_kind_key(revision)].append(revision)
    common = [(key, alike) for key, alike in kinds.items() if len(alike) >= MIN_APPROVALS and key not in barred]
    return sorted(common, key=lambda kind: -len(kind[1]))


def _is_routine(policy: Policy) -> bool:
    return not policy.demands_more_than(Rule(risk=Risk.MEDIUM))


def _rule(key: str, evidence: list[Revision]) -> Rule:
    tool = evidence[0].action.tool
    subject = ": ".join([tool, *evidence[0].facts["targets"][:1]])
    return Rule(
        name=f"{subject[:80]} ({key[:6]})",
        tool=glob.escape(tool),
        condition=_condition_for(evidence),
        effect=Effect.ALLOW,
        why="People approved this kind of call many times, and never edited or rejected it.",
    )


def _is_sound(rule: Rule, evidence: list[Revision]) -> bool:
    """Whether the rule is valid, quotes no secret, and matches all the calls that it was made from."""
    try:
        rule.full_clean()
    except ValidationError:
        return False
    return all(
        not one.sealed
        and masked([one.args, one.facts]) == [one.args, one.facts]
        and try_rule(rule, call_in(one), one.facts, scrutiny=Scrutiny.of(one)).matches
        for one in evidence
    )


def _kind_key(revision: Revision) -> str:
    """The same for calls that differ only in prose and amounts."""
    facts = [revision.facts.get(name, []) for name in FIXED_FACTS]
    shape = {"facts": facts, "names": sorted(revision.judged_args), "constants": _constants(revision)}
    return fingerprint(revision.action.tool, shape)


def _condition_for(alike: Sequence[Revision]) -> str:
    first, calls = alike[0], [revision.judged_args for revision in alike]
    facts = (f"facts.{name} == {_literal(first.facts.get(name, []))}" for name in FIXED_FACTS)
    names = f"size(args) == {len(calls[0])} && args.all(name, name in {_literal(sorted(calls[0]))})"
    return "\n&& ".join([names, *_limits(calls), " && ".join(facts)])


def _limits(calls: Sequence[dict[str, Any]]) -> Iterator[str]:
    for name, first in sorted(calls[0].items()):
        argument, values = f"args[{_literal(name)}]", [args[name] for args in calls]
        if all(value == first for value in values):
            yield f"{argument} == {_literal(first)}"
        elif all(map(_is_number, values)):
            yield f"{argument} >= {_literal(min(values))} && {argument} <= {_literal(max(values))}"


def _constants(revision: Revision) -> dict[str, Any]:
    """The value of each argument that may not vary, and the type of each that may."""
    facts, args = revision.facts, revision.judged_args
    has_prose = facts["kind"] in (Kind.SEND, Kind.WRITE) and not (facts["programs"] or facts["tables"])
    prose = {name for name, value in args.items() if has_prose and name in PROSE and isinstance(value, str)}
    amounts = {name for name, value in args.items() if _is_number(value) and _is_amount(name)}
    constants = {name: [value] for name, value in args.items() if name not in prose | amounts}
    if not constants and not facts["targets"]:  # the text is all that says what the call does
        constants = {name: [args[name]] for name in prose}
    return dict.fromkeys(prose, "text") | dict.fromkeys(amounts, "number") | constants


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def _is_amount(name: str) -> bool:
    """Whether the name is an amount's. Other numbers may be ids: approving accounts 3 and 9 says nothing of 5."""
    return not AMOUNTS.isdisjoint(re.findall("[a-z]+", re.sub("([A-Z])", r"_\1", name).lower())[-1:])


def _literal(value: Any) -> str:
    """The value in CEL, which reads JSON as long as no character is escaped as a surrogate pair."""
    return json.dumps(value, ensure_ascii=False)
