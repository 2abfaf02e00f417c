import uuid
from typing import Self
from urllib.parse import urlsplit

from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from approvals.fields import JSONText
from approvals.models import Action, Risk
from taskagent.accounts.models import Account
from taskagent.tasks.models import Task
from taskagent.tools.models import Connection, HoldsSecrets, unseal

MIN_SECRET_PATH = 16  # An address with a shorter path holds no key, and masking it would only spoil results.


class Channel(models.TextChoices):
    EMAIL = "email", _("Email")
    SLACK = "slack", _("Slack")
    WEBHOOK = "webhook", _("Webhook")


class Subscription(models.Model):
    """What a person wants to be told. Someone with no row has the defaults."""

    account = models.OneToOneField(Account, models.CASCADE, related_name="subscription")
    by_email = models.BooleanField(_("Send notices by email"), default=True)
    least_risk = models.CharField(
        _("Least risk to tell me of"),
        max_length=8,
        choices=Risk,
        default=Risk.LOW,
        help_text=_("Calls below it still wait in the inbox. Questions are always sent."),
    )
    endings = models.BooleanField(_("Tell me when a task that I requested ends"), default=True)

    def __str__(self) -> str:
        return f"subscription of {self.account}"

    @classmethod
    def of(cls, account: Account) -> Self:
        return getattr(account, "subscription", None) or cls(account_id=account.pk)

    def covers(self, risk: str) -> bool:
        return Risk.values.index(risk) >= Risk.values.index(self.least_risk)


class Webhook(HoldsSecrets):
    """Where a person's notices are posted: to Slack, or to a program of their own."""

    account = models.ForeignKey(Account, models.CASCADE, related_name="webhooks")
    channel = models.CharField(max_length=7, choices=Channel)
    sealed = models.TextField(help_text="The address and any signing secret, encrypted.")
    updated_at = models.DateTimeField(auto_now=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["account", "channel"], name="one_webhook_per_channel")]

    def __str__(self) -> str:
        return f"{self.channel} of {self.account}"

    def credentials(self) -> dict[str, str]:
        """The address and any secret. They are decrypted as a connection's are, which keeps them out of the log."""
        return unseal(Connection(name=f"the {self.channel} channel", sealed=self.sealed))

    def secrets(self) -> list[str]:
        credentials = self.credentials().items()
        return [value for name, value in credentials if name != "url" or len(urlsplit(value).path) >= MIN_SECRET_PATH]


class Notice(models.Model):
    """A row of the outbox: one message, to one person, by one channel.

    One of type PENDING gathers mentions until its first attempt, and is worded from them at each attempt.
    """

    class Type(models.TextChoices):
        PENDING = "actions.pending"
        ENDED = "task.ended"
        TAUGHT = "memory.taught"
        TEST = "test"

    class Status(models.TextChoices):
        QUEUED = "queued", _("Queued")
        SENT = "sent", _("Sent")
        FAILED = "failed", _("Failed")
        DROPPED = "dropped", _("No longer needed")

    account = models.ForeignKey(Account, models.CASCADE, related_name="notices")
    channel = models.CharField(max_length=7, choices=Channel)
    key = models.UUIDField(default=uuid.uuid4, help_text="The same in every attempt, so a receiver can spot a repeat.")
    type = models.CharField(max_length=15, choices=Type)
    data = JSONText()
    status = models.CharField(max_length=7, choices=Status, default=Status.QUEUED)
    attempts = models.PositiveSmallIntegerField(default=0)
    send_at = models.DateTimeField(null=True, default=timezone.now, help_text="When it is next tried.")
    is_gathering = models.BooleanField(default=False)
    is_urgent = models.BooleanField(default=False, help_text="It tells of an escalation, or of a near deadline.")
    tried_at = models.DateTimeField(null=True, help_text="When its last attempt began.")
    error = models.TextField(blank=True)
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        indexes = [models.Index(fields=["send_at"], condition=models.Q(send_at__isnull=False), name="notice_due")]
        constraints = [
            models.UniqueConstraint(
                fields=["account", "channel"], condition=models.Q(is_gathering=True), name="one_notice_gathers"
            )
        ]

    def __str__(self) -> str:
        return f"notice {self.pk} by {self.channel}"


class Mention(models.Model):
    """Something that a notice is to tell of: a call that waits, or else a task that has ended."""

    notice = models.ForeignKey(Notice, models.CASCADE, related_name="mentions")
    action = models.ForeignKey(Action, models.CASCADE, null=True, related_name="+")
    ended = models.ForeignKey(Task, models.CASCADE, null=True, related_name="+")

    def __str__(self) -> str:
        return f"mention {self.pk} in notice {self.notice_id}"
