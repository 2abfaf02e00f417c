from typing import Any

from django.conf import settings
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from django.utils.translation import gettext_lazy as _

HOURS = [MinValueValidator(1), MaxValueValidator(24 * 365)]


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
            or Risk.values.index(self.risk) > Risk.values.index(other.risk)
        )
