from django.db import models
from django.utils.translation import gettext_lazy as _

from approvals.fields import JSONText
from taskagent.tasks.models import Task


class Claim(models.Model):
    """What a team's members said about one subject, once compared.

    Each piece of evidence has `supports`, `member`, `value`, `statement`, `source`, and the `task` and `events`
    (numbers in that task's journal) that it rests on.
    """

    class Status(models.TextChoices):
        VERIFIED = "verified", _("Verified")
        UNCERTAIN = "uncertain", _("Uncertain")

    task = models.ForeignKey(Task, models.CASCADE, related_name="claims")
    subject = models.TextField()
    statement = models.TextField()
    value = JSONText(null=True)
    status = models.CharField(max_length=9, choices=Status)
    why = models.TextField(blank=True)
    evidence = JSONText(default=list)

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return self.statement
