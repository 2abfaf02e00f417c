"""Changes to the rules table. Each leaves a version in the history, and ends with an entry in the audit log.

The functions named `with…` make a draft of the table, and save nothing.
"""

from copy import copy
from fnmatch import fnmatchcase

from django.contrib.auth.base_user import AbstractBaseUser
from django.core.exceptions import ValidationError
from django.db import transaction
from django.utils.translation import gettext as _

from approvals import audit
from approvals.arguments import changes
from approvals.errors import Conflict
from approvals.models import Effect, Rule, RuleVersion
from approvals.rules.examples import require_examples_hold
from approvals.rules.files import GROUPS, Plan, entry_of, plan_import, stamp_of
from approvals.rules.shipped import shipped_rules

Author = AbstractBaseUser | None
Change = RuleVersion.Change


def all_rules() -> list[Rule]:
    return list(Rule.objects.select_related(*GROUPS))


def shipped_set(name: str) -> list[Rule]:
    """The shipped rules that are switched on together, such as those for "coding"."""
    return list(Rule.objects.select_related(*GROUPS).filter(shipped_as__startswith=f"{name}-"))


def with_rule(rules: list[Rule], rule: Rule, ahead_of: Rule | None = None) -> list[Rule]:
    """A draft with the rule added or replaced. A new one goes first by default, as it is usually an exception."""
    if rule in rules:
        return [rule if one == rule else one for one in rules]
    index = rules.index(ahead_of) if ahead_of and ahead_of in rules else 0
    return [*rules[:index], rule, *rules[index:]]


def without_rule(rules: list[Rule], rule: Rule) -> list[Rule]:
    return [one for one in rules if one != rule]


def with_rule_moved(rules: list[Rule], rule: Rule, places: int) -> list[Rule]:
    index = rules.index(rule)
    others = without_rule(rules, rule)
    others.insert(max(0, index + places), rules[index])
    return others


def with_rule_switched(rules: list[Rule], rule: Rule, *, enabled: bool) -> list[Rule]:
    draft = copy(rule)
    draft.enabled = enabled
    return with_rule(rules, draft)


@transaction.atomic
def save_rule(rule: Rule, by: Author = None, *, seen: str | None = None, ahead_of: Rule | None = None) -> Rule:
    """Validates and saves a rule. `seen` is its stamp from when the author began to edit."""
    rules = locked_rules()
    stored = _find(rules, rule) if rule.pk else None
    if stored and seen not in (None, stamp_of(stored)):
        raise Conflict(_("Someone else changed this rule while you were editing it."))
    rule.full_clean()
    require_examples_hold(rule)
    version = _store(rule, stored, by)
    _save_order(with_rule(rules, rule, ahead_of))
    if version:
        audit.append(by, "rule.saved", rule, changes=version.differences)
    return rule


@transaction.atomic
def switch_rule(rule: Rule, by: Author, *, enabled: bool) -> None:
    """Turns a rule on or off. It is not validated, so that a broken rule can always be switched off."""
    stored = _find(locked_rules(), rule)
    if _store(with_rule_switched([stored], stored, enabled=enabled)[0], stored, by):
        audit.append(by, "rule.switched", stored, enabled=enabled)


@transaction.atomic
def save_together(drafts: list[Rule], by: Author, *, seen: str) -> None:
    """Saves or switches all of these stored rules, or none. `seen` is their stamp from when they were shown."""
    rules = locked_rules()
    stored = [_find(rules, draft) for draft in drafts]
    if seen != stamp_of(*stored):
        raise Conflict(_("Someone else changed these rules meanwhile. Check them on the Rules page, then try again."))
    for before, draft in zip(stored, drafts, strict=True):
        if changes(entry_of(before), entry_of(draft)).keys() <= {"enabled"}:
            switch_rule(draft, by, enabled=draft.enabled)
        else:
            save_rule(draft, by)


@transaction.atomic
def move_rule(rule: Rule, places: int, by: Author = None) -> None:
    rules = locked_rules()
    stored = _find(rules, rule)
    _save_order(with_rule_moved(rules, stored, places))
    if version := _add_move_version(stored, rules.index(stored) + 1, by):
        audit.append(by, "rule.moved", stored, changes=version.differences)


@transaction.atomic
def delete_rule(rule: Rule, by: Author = None) -> None:
    stored = _find(locked_rules(), rule)
    require_deletable(stored)
    _remove(stored, by)
    audit.append(by, "rule.deleted", stored, rule=entry_of(stored))


def require_deletable(rule: Rule) -> None:
    if rule.shipped_as:
        raise ValidationError(_("A shipped rule can be edited or switched off, but not deleted."))


def import_rules(text: str, by: Author, *, prune: bool, seen: str) -> Plan:
    """Applies a file of rules. `seen` is the stamp of the plan that was shown."""
    return _apply(plan_import(text, all_rules(), prune=prune), by, seen)  # trying its examples is slow


@transaction.atomic
def install_shipped_rules() -> None:
    """Adds the shipped rules that this installation lacks, each ahead of the shipped rule that follows it.

    One goes further down if it would loosen a rule there. Rules above that ask still take on its risk.
    """
    rules = list(Rule.objects.all())
    index = len(rules)
    for fields in reversed(shipped_rules()):
        keys = [rule.shipped_as for rule in rules]
        if fields["shipped_as"] in keys:
            index = keys.index(fields["shipped_as"])
        elif fields["name"] not in (rule.name for rule in rules):
            new = Rule(**fields)
            rules.insert(max([index, *(at + 1 for at, rule in enumerate(rules) if _would_loosen(new, rule))]), new)
            _store(new, None, None)
    _save_order(rules)


def save_renamed(pairs: list[tuple[Rule, Rule]], by: Author, *, renamed: dict[str, str]) -> None:
    """Saves rules that follow a rename. Each pair is a locked rule and its new form."""
    versions = [(rule, _store(rule, stored, by)) for stored, rule in pairs]
    for rule, version in versions:
        audit.append(by, "rule.saved", rule, changes=version and version.differences, renamed=renamed)


def locked_rules() -> list[Rule]:
    """All the rules, locked. Actions that cite one can still be stored meanwhile."""
    list(Rule.objects.select_for_update(no_key=True).order_by("pk").values_list("pk"))
    return all_rules()


@transaction.atomic
def _apply(plan: Plan, by: Author, seen: str) -> Plan:
    rules = locked_rules()
    if plan.stamp != seen or (rules, stamp_of(*rules)) != (plan.before, stamp_of(*plan.before)):
        raise Conflict(_("The file or the rules have changed since they were checked. Look again before applying."))
    versions = [_remove(rule, by) for rule in plan.deleted]
    versions += filter(None, [_store(rule, plan.stored(rule), by) for rule in plan.rules])
    _save_order(plan.rules)
    versions += filter(None, [_add_move_version(rule, plan.before.index(rule) + 1, by) for rule in plan.moved])
    for version in versions:
        audit.append(by, "rule.imported", version.entry["name"], change=version.change, changes=version.differences)
    return plan


def _would_loosen(new: Rule, below: Rule) -> bool:
    """Whether a new rule would set aside something of one below it: a denial, or terms that are not inherited."""
    if not new.enabled or not (new.tool == "*" or fnmatchcase(new.tool, below.tool)):
        return False
    has_own_times = below.expiry_hours < new.expiry_hours or below.escalate_to_id is not None
    return below.effect == Effect.DENY or (below.effect == Effect.ASK and has_own_times)


def _find(rules: list[Rule], rule: Rule) -> Rule:
    if rule not in rules:
        raise Conflict(_("Someone else has deleted this rule."))
    return rules[rules.index(rule)]


def _store(rule: Rule, stored: Rule | None, by: Author) -> RuleVersion | None:
    if stored:
        rule.position = stored.position
    differences = changes(entry_of(stored or Rule()), entry_of(rule))
    if not differences:
        return None
    rule.save()
    return _add_version(rule, Change.EDITED if stored else Change.ADDED, by, differences)


def _remove(rule: Rule, by: Author) -> RuleVersion:
    version = _add_version(rule, Change.DELETED, by, {})
    rule.delete()
    return version


def _add_move_version(rule: Rule, origin: int, by: Author) -> RuleVersion | None:
    differences = changes({"position": origin}, {"position": rule.position})
    return _add_version(rule, Change.MOVED, by, differences) if differences else None


def _add_version(rule: Rule, change: str, by: Author, differences: object) -> RuleVersion:
    return RuleVersion.objects.create(
        rule_id=rule.pk, change=change, entry=entry_of(rule), differences=differences, author=str(by or "")
    )


def _save_order(rules: list[Rule]) -> None:
    for position, rule in enumerate(rules, start=1):
        if rule.position != position:
            rule.position = position
            rule.save(update_fields=["position"])
