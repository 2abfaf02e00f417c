"""Changes to the rules table. Each leaves a version in the history, and ends with an entry in the audit log."""

from importlib.resources import files

import yaml
from django.contrib.auth.base_user import AbstractBaseUser
from django.core.exceptions import ValidationError
from django.db import transaction
from django.utils.translation import gettext as _

from approvals import audit, rule_drafts
from approvals.arguments import changes
from approvals.errors import Conflict
from approvals.models import Rule, RuleVersion
from approvals.rule_entries import entry_of, stamp_of
from approvals.rule_examples import require_examples_hold
from approvals.rule_import import Plan, plan_import

Author = AbstractBaseUser | None
Change = RuleVersion.Change
SAFE_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


@transaction.atomic
def save_rule(rule: Rule, by: Author = None, *, seen: str | None = None, ahead_of: Rule | None = None) -> Rule:
    """`seen` is the stamp of the rule when its author began to edit."""
    rules = locked_rules()
    stored = _among(rules, rule) if rule.pk else None
    if stored and seen not in (None, stamp_of(stored)):
        raise Conflict(_("Someone else changed this rule while you were editing it."))
    rule.full_clean()
    require_examples_hold(rule)
    version = _store(rule, stored, by)
    _arrange(rule_drafts.with_rule(rules, rule, ahead_of))
    if version:
        audit.append(by, "rule.saved", rule, changes=version.differences)
    return rule


@transaction.atomic
def switch_rule(rule: Rule, by: Author, *, enabled: bool) -> None:
    """It is not validated, so that a rule which has gone wrong can always be switched off."""
    stored = _among(locked_rules(), rule)
    if _store(rule_drafts.switched([stored], stored, enabled=enabled)[0], stored, by):
        audit.append(by, "rule.switched", stored, enabled=enabled)


@transaction.atomic
def move_rule(rule: Rule, places: int, by: Author = None) -> None:
    rules = locked_rules()
    stored = _among(rules, rule)
    _arrange(rule_drafts.moved(rules, stored, places))
    if version := _note_move(stored, rules.index(stored) + 1, by):
        audit.append(by, "rule.moved", stored, changes=version.differences)


@transaction.atomic
def delete_rule(rule: Rule, by: Author = None) -> None:
    stored = _among(locked_rules(), rule)
    require_deletable(stored)
    _remove(stored, by)
    audit.append(by, "rule.deleted", stored, rule=entry_of(stored))


def require_deletable(rule: Rule) -> None:
    if rule.shipped_as:
        raise ValidationError(_("A shipped rule can be edited or switched off, but not deleted."))


@transaction.atomic
def import_rules(text: str, by: Author, *, prune: bool, seen: str) -> Plan:
    """`seen` is the stamp of the plan that was shown."""
    plan = plan_import(text, locked_rules(), prune=prune)
    if plan.stamp != seen:
        raise Conflict(_("The file or the rules have changed since they were checked. Look again before applying."))
    versions = [_remove(rule, by) for rule in plan.deleted]
    versions += filter(None, [_store(rule, plan.stored(rule), by) for rule in plan.rules])
    _arrange(plan.rules)
    versions += filter(None, [_note_move(rule, plan.before.index(rule) + 1, by) for rule in plan.moved])
    for version in versions:
        audit.append(by, "rule.imported", version.entry["name"], change=version.change, changes=version.differences)
    return plan


@transaction.atomic
def install_shipped_rules() -> None:
    """Adds those that this installation has never had, each ahead of the shipped rule that follows it."""
    rules = list(Rule.objects.all())
    index = len(rules)
    for fields in reversed(yaml.load(files("approvals").joinpath("shipped_rules.yaml").read_text(), SAFE_LOADER)):
        keys = [rule.shipped_as for rule in rules]
        if fields["shipped_as"] in keys:
            index = keys.index(fields["shipped_as"])
        elif fields["name"] not in (rule.name for rule in rules):
            rules.insert(index, Rule(**fields))
            _store(rules[index], None, None)
    _arrange(rules)


def store_followers(pairs: list[tuple[Rule, Rule]], by: Author, *, renamed: dict[str, str]) -> None:
    """Each pair is a locked rule, and the same as it follows a rename."""
    versions = [(rule, _store(rule, stored, by)) for stored, rule in pairs]
    for rule, version in versions:
        audit.append(by, "rule.saved", rule, changes=version and version.differences, renamed=renamed)


def locked_rules() -> list[Rule]:
    """The lock is the weaker kind, which lets actions that cite a rule be stored meanwhile."""
    list(Rule.objects.select_for_update(no_key=True).order_by("pk").values_list("pk"))
    return rule_drafts.table()


def _among(rules: list[Rule], rule: Rule) -> Rule:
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
    return _note(rule, Change.EDITED if stored else Change.ADDED, by, differences)


def _remove(rule: Rule, by: Author) -> RuleVersion:
    version = _note(rule, Change.DELETED, by, {})
    rule.delete()
    return version


def _note_move(rule: Rule, origin: int, by: Author) -> RuleVersion | None:
    differences = changes({"position": origin}, {"position": rule.position})
    return _note(rule, Change.MOVED, by, differences) if differences else None


def _note(rule: Rule, change: str, by: Author, differences: object) -> RuleVersion:
    return RuleVersion.objects.create(
        rule_id=rule.pk, change=change, entry=entry_of(rule), differences=differences, author=str(by or "")
    )


def _arrange(rules: list[Rule]) -> None:
    for position, rule in enumerate(rules, start=1):
        if rule.position != position:
            rule.position = position
            rule.save(update_fields=["position"])
