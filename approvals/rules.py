"""Changes to the rules table."""

from importlib.resources import files

import yaml
from django.core.exceptions import ValidationError
from django.db import transaction
from django.utils.translation import gettext as _

from approvals.models import Rule


@transaction.atomic
def save_rule(rule: Rule) -> Rule:
    """A new rule goes first, since it is usually an exception to a broader one."""
    rule.full_clean()
    is_new = rule.pk is None
    rule.save()
    if is_new:
        _arrange([rule, *Rule.objects.exclude(pk=rule.pk)])
    return rule


@transaction.atomic
def move_rule(rule: Rule, places: int) -> None:
    rules = list(Rule.objects.all())
    index = rules.index(rule)
    rules.insert(max(0, index + places), rules.pop(index))
    _arrange(rules)


def delete_rule(rule: Rule) -> None:
    if rule.shipped_as:
        raise ValidationError(_("A shipped rule can be edited or switched off, but not deleted."))
    rule.delete()


@transaction.atomic
def install_shipped_rules() -> None:
    """Adds those that this installation has never had, each ahead of the shipped rule that follows it."""
    rules = list(Rule.objects.all())
    index = len(rules)
    for fields in reversed(yaml.safe_load(files("approvals").joinpath("shipped_rules.yaml").read_text())):
        keys = [rule.shipped_as for rule in rules]
        if fields["shipped_as"] in keys:
            index = keys.index(fields["shipped_as"])
        elif fields["name"] not in (rule.name for rule in rules):
            rules.insert(index, Rule.objects.create(**fields))
    _arrange(rules)


def _arrange(rules: list[Rule]) -> None:
    for position, rule in enumerate(rules, start=1):
        if rule.position != position:
            rule.position = position
            rule.save(update_fields=["position", "updated_at"])
