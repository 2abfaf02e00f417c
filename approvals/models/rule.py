"""What admins set at the gate: rules and their history, overrides, aliases and the pause."""

import re
from collections.abc import Collection
from typing import Any

from django.conf import settings
from django.core.exceptions import ValidationError
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from approvals.conditions import validate_condition
from approvals.fields import JSONText
from approvals.models.config import Configured

HOURS = [MinValueValidator(1), MaxValueValidator(24 * 365)]
MAX_HOLD = 600  # seconds. Well below the shortest expiry, within which an approved call has to start.


class Effect(models.TextChoices):
    ALLOW = "allow", _("Allow")
    ASK = "ask", _("Ask")
    DENY = "deny", _("Deny")


class Risk(models.TextChoices):
    """From the least to the greatest."""

    LOW = "low", _("Low")
    MEDIUM = "medium", _("Medium")
    HIGH = "high", _("High")
    CRITICAL = "critical", _("Critical")


class Policy(models.Model):
    """Who decides a call that asks, and by when. A revision keeps a copy of its rule's."""

    risk = models.CharField(
        _("risk"),
        max_length=8,
        choices=Risk,
        default=Risk.MEDIUM,
        help_text=_("Low can be decided in bulk. Critical needs the target’s name typed in."),
    )
    approvers = models.ForeignKey(
        settings.APPROVALS_GROUP_MODEL,
        models.SET_NULL,
        null=True,
        blank=True,
        related_name="+",
        verbose_name=_("who may approve"),
    )
    quorum = models.PositiveSmallIntegerField(
        _("how many must approve"), default=1, validators=[MinValueValidator(1), MaxValueValidator(20)]
    )
    requester_may_approve = models.BooleanField(_("the task’s requester may approve"), default=True)
    expiry_hours = models.PositiveIntegerField(
        _("expires after (hours)"), default=72, validators=HOURS, help_text=_("An expired call does not run.")
    )
    escalate_to = models.ForeignKey(
        settings.APPROVALS_GROUP_MODEL,
        models.SET_NULL,
        null=True,
        blank=True,
        related_name="+",
        verbose_name=_("escalate to"),
        help_text=_("This group is then told, and may approve too."),
    )
    escalation_hours = models.PositiveIntegerField(_("escalate after (hours)"), default=4, validators=HOURS)
    hold_seconds = models.PositiveSmallIntegerField(
        _("hold after approval (seconds)"),
        default=0,
        validators=[MaxValueValidator(MAX_HOLD)],
        help_text=_("An approved call waits this long before it starts, so that the approval can be taken back."),
    )

    class Meta:
        abstract = True

    def terms(self) -> dict[str, Any]:
        return {field.attname: getattr(self, field.attname) for field in Policy._meta.fields}

    def demands_more_than(self, other: "Policy") -> bool:
        return (
            self.quorum > other.quorum
            or self.approvers_id not in (None, other.approvers_id)
            or (self.approvers_id is not None and other.escalate_to_id not in (None, self.escalate_to_id))
            or self.requester_may_approve < other.requester_may_approve
            or self.hold_seconds > other.hold_seconds
            or Risk.values.index(self.risk) > Risk.values.index(other.risk)
        )


class Rule(Configured, Policy):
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
    covers_prose = models.BooleanField(
        _("also allow a target that came only from the text of a result"),
        default=False,
        help_text=_(
            "Whoever writes a ticket, a mail or a web page could then choose the account, address or record. "
            "Otherwise the rules below decide such a call."
        ),
    )
    must_match = models.TextField(_("calls that it must match"), blank=True, max_length=10_000)
    must_not_match = models.TextField(_("calls that it must not match"), blank=True, max_length=10_000)
    shipped_as = models.CharField(max_length=50, blank=True, editable=False)
    updated_at = models.DateTimeField(auto_now=True)

    class Meta:
        base_manager_name = "objects"  # so that deleting a group, which empties its columns here, makes a new version
        ordering = ["position", "id"]
        constraints = [
            models.UniqueConstraint(fields=["shipped_as"], condition=~models.Q(shipped_as=""), name="rule_shipped_once")
        ]

    def __str__(self) -> str:
        return self.name

    def clean_fields(self, exclude: Collection[str] | None = None) -> None:
        super().clean_fields(exclude)
        if self.hold_seconds and self.effect == Effect.ALLOW:
            words = _("A rule that allows has no approval to take back. Set the hold to 0, or make the rule ask.")
            raise ValidationError({"hold_seconds": words})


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


class Override(Configured):
    """What an admin says that some tools do, in place of what the tools say."""

    class Treatment(models.TextChoices):
        DISTRUST = "distrust", _("Ignore its annotations")
        READ = "read", _("It only reads")
        WRITE = "write", _("It changes things")
        SEND = "send", _("It sends things")
        DELETE = "delete", _("It deletes things")

    tool = models.CharField(_("tool"), max_length=200, unique=True, help_text=_("A name, or a pattern like ledger__*."))
    treatment = models.CharField(_("treatment"), max_length=8, choices=Treatment)

    class Meta:
        ordering = ["tool"]

    def __str__(self) -> str:
        return self.tool


class ToolAlias(Configured):
    """After a server's rename: rules that ask or deny for the prefix `other` also hold for the prefix `start`."""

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


class Pause(Configured):
    """While its one row exists, no call starts and no model is asked."""

    id = models.PositiveSmallIntegerField(primary_key=True, default=1)
    by = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")
    reason = models.CharField(max_length=300, blank=True)
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [models.CheckConstraint(condition=models.Q(id=1), name="paused_once")]

    def __str__(self) -> str:
        return f"paused by {self.by}"
