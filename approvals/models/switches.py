"""What admins set beside the rules."""

from django.conf import settings
from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _


class Pause(models.Model):
    """While its one row exists, no call starts and no model is asked."""

    id = models.PositiveSmallIntegerField(primary_key=True, default=1)
    by = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")
    reason = models.CharField(max_length=300, blank=True)
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [models.CheckConstraint(condition=models.Q(id=1), name="paused_once")]

    def __str__(self) -> str:
        return f"paused by {self.by}"


class Override(models.Model):
    """An admin's word on some tools, against what they say of themselves."""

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
