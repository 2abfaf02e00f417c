"""Proposes a narrow rule for a kind of call that people always approve. Only an admin turns one on."""

import glob
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from itertools import islice

from django.contrib.auth.base_user import AbstractBaseUser
from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import Exists, OuterRef
from django.utils.translation import gettext as _

from approvals import audit, rule_drafts
from approvals.backtest import (
    LIMIT,
    Backtest,
    call_in,
    objections,
    past_calls,
    reclassify,
    replay_calls,
    ruled_revisions,
)
from approvals.errors import Conflict
from approvals.likeness import condition_for, likeness
from approvals.masking import masked
from approvals.models import Decision, Dismissal, Effect, Policy, Revision, Risk, Rule
from approvals.rule_entries import stamp_of
from approvals.rulebook import Rulebook, try_rule
from approvals.rules import save_rule

MIN_APPROVALS = 5
MIN_TASKS = 3
MAX_SHOWN = 5
MAX_TRIED = 20  # each costs a backtest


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
    """`task_lookup` leads from a revision to its task, which this app does not know."""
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
    rulebook, rules = Rulebook.current(), rule_drafts.table()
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
                draft = rule_drafts.with_rule(rules, rule, ahead_of)
                yield Suggestion(
                    key, rule, ahead_of, evidence, task_count, _backtest(draft, evidence[0].action.tool, past())
                )


def _backtest(draft: list[Rule], tool: str, past: list[tuple[Revision, str]]) -> Backtest:
    """The new rule names one tool, so only that tool's calls can fare differently."""
    result = replay_calls(draft, (call for call in past if call[0].action.tool == tool))
    result.looked_at = len({revision.action_id for revision, _objection in past})
    return result


def _approved_kinds() -> list[tuple[str, list[Revision]]]:
    """The most often approved first."""
    barred = {likeness(revision) for revision in ruled_revisions().filter(pk__in=objections()).iterator(100)}
    barred |= set(Dismissal.objects.values_list("key", flat=True))
    approval = Exists(Decision.objects.filter(revision=OuterRef("pk"), approved=True))
    kinds = defaultdict(list)
    for revision in ruled_revisions().filter(approval, number=1)[:LIMIT]:
        if _is_routine(revision):
            kinds[likeness(revision)].append(revision)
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
        condition=condition_for(evidence),
        effect=Effect.ALLOW,
        why="People approved this kind of call many times, and never edited or rejected it.",
    )


def _is_sound(rule: Rule, evidence: list[Revision]) -> bool:
    """It can be saved, quotes no secret, and says what was meant."""
    try:
        rule.full_clean()
    except ValidationError:
        return False
    return all(
        not one.sealed
        and masked([one.args, one.facts]) == [one.args, one.facts]
        and try_rule(rule, call_in(one), one.facts).matches
        for one in evidence
    )
