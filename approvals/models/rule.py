import re
from typing import Any

from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from approvals.conditions import validate_condition
from approvals.fields import JSONText
from approvals.models.policy import Policy


class Effect(models.TextChoices):
    ALLOW = "allow", _("Allow")
    ASK = "ask", _("Ask")
    DENY = "deny", _("Deny")


class Rule(Policy):
    """Rules are tried in order, and the first that matches decides."""

    name = models.CharField(_("name"), max_length=100, unique=True)
    position = models.PositiveIntegerField(default=0, editable=False)
    tool = models.CharField(
        _("tool"), max_length=200, default="*", help_text=_("A tool's name. * stands for any text, as in ledger__*.")
    )
    condition = models.TextField(
        _("condition"),
        blank=True,
        validators=[validate_condition],
        help_text=_("A CEL expression. Leave it empty to match every call of the tool."),
    )
    effect = models.CharField(_("effect"), max_length=5, choices=Effect, default=Effect.ASK)
    why = models.CharField(_("why"), max_length=300, blank=True, help_text=_("Shown to operators and to the agent."))
    enabled = models.BooleanField(_("enabled"), default=True)
    stands_alone = models.BooleanField(
        _("use these terms even where a rule below is stricter"),
        default=False,
        help_text=_("Otherwise a call keeps the risk, quorum and approvers that the rules below give it."),
    )
    must_match = models.TextField(_("calls that it must match"), blank=True, max_length=10_000)
    must_not_match = models.TextField(_("calls that it must not match"), blank=True, max_length=10_000)
    shipped_as = models.CharField(max_length=50, blank=True, editable=False)
    updated_at = models.DateTimeField(auto_now=True)

    class Meta:
        ordering = ["position", "id"]
        constraints = [
            models.UniqueConstraint(fields=["shipped_as"], condition=~models.Q(shipped_as=""), name="rule_shipped_once")
        ]

    def __str__(self) -> str:
        return self.name

    def save(self, **options: Any) -> None:
        if options.get("update_fields"):  # cached rulebooks watch this column
            options["update_fields"] = {*options["update_fields"], "updated_at"}
        super().save(**options)


class RuleVersion(models.Model):
    """A rule as one change left it. It has no foreign keys, so that it outlives the rule, its groups and its author."""

    class Change(models.TextChoices):
        ADDED = "added", _("Added")
        EDITED = "edited", _("Edited")
        MOVED = "moved", _("Moved")
        DELETED = "deleted", _("Deleted")

    rule_id = models.PositiveBigIntegerField(db_index=True)
    change = models.CharField(max_length=7, choices=Change)
    entry = JSONText()
    differences = JSONText(default=dict, help_text="Each field that changed, with its `before` and `after`.")
    author = models.CharField(max_length=100, blank=True)
    created_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return f"{self.entry['name']} {self.change}"


class ToolAlias(models.Model):
    """Tools whose names have one start are also known by another, since their server was renamed."""

    start = models.CharField(max_length=200)
    other = models.CharField(max_length=200)

    class Meta:
        ordering = ["id"]
        constraints = [models.UniqueConstraint(fields=["start", "other"], name="tool_aliased_once")]

    def __str__(self) -> str:
        return f"{self.start}* as {self.other}*"

    def has_only_other_in(self, condition: str) -> bool:
        """Whether a rule's condition knows the server by its other name alone."""
        names = (re.escape(start.removesuffix("__")) for start in (self.start, self.other))
        has_start, has_other = (re.search(rf"(?<![\w-]){name}(?=__|[^\w-])", condition) for name in names)
        return bool(has_other and not has_start)


class Dismissal(models.Model):
    """A rule that is never suggested again, or an alias that is never inferred again."""

    key = models.CharField(max_length=64, primary_key=True)

    def __str__(self) -> str:
        return self.key
