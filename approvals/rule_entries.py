"""A rule as plain values, with its groups by name: the form that history and files keep."""

import hashlib
from collections.abc import Mapping
from typing import Any

from django.apps import apps
from django.conf import settings
from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from approvals.models import Rule
from approvals.rule_examples import lines_of
from approvals.values import canonical

Entry = dict[str, Any]
GROUPS = ("approvers", "escalate_to")
EXAMPLES = ("must_match", "must_not_match")
POLICY = ("risk", "approvers", "quorum", "requester_may_approve", "expiry_hours", "escalate_to", "escalation_hours")
FIELDS = ("name", "tool", "condition", "effect", "why", "enabled", *POLICY, "stands_alone", *EXAMPLES)


def entry_of(rule: Rule) -> Entry:
    return {name: _plain(name, getattr(rule, name)) for name in FIELDS}


def stamp_of(*rules: Rule) -> str:
    """Differs whenever what these rules say does, or their order."""
    return hashlib.sha256(canonical([entry_of(rule) for rule in rules]).encode()).hexdigest()


def fill(rule: Rule, entry: Mapping[str, Any]) -> Rule:
    for name, value in entry.items():
        if name in GROUPS:
            value = _group(value) if value else None
        setattr(rule, name, "\n".join(value) if name in EXAMPLES else value)
    return rule


def _plain(name: str, value: Any) -> Any:
    if name in EXAMPLES:
        return lines_of(value)
    return value if isinstance(value, int) else str(value or "")


def _group(name: str) -> Any:
    group = apps.get_model(settings.APPROVALS_GROUP_MODEL).objects.filter(name__iexact=name).first()
    if group is None:
        raise ValidationError(_("There is no group named “%(name)s”.") % {"name": name})
    return group
