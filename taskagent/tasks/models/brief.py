from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from approvals.fields import JSONText
from taskagent.accounts.models import Account
from taskagent.tasks.models.profiles import Agent, TaskType


class Brief(models.Model):
    """What someone wants done: all that it takes to start a task."""

    goal = models.TextField()
    constraints = JSONText(default=list)
    attachments = JSONText(default=dict, help_text="The SHA-256 of each file handed over, by name.")
    requester = models.ForeignKey(Account, models.PROTECT, related_name="%(class)ss")
    agent = models.ForeignKey(Agent, models.PROTECT, related_name="%(class)ss")
    type = models.ForeignKey(TaskType, models.PROTECT, null=True, related_name="%(class)ss")
    team = models.ForeignKey("teams.Team", models.PROTECT, null=True, blank=True, related_name="%(class)ss")
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        abstract = True

    @property
    def type_name(self) -> str:
        return self.type.name if self.type else ""


class Template(Brief):
    """A brief kept to start tasks from."""

    name = models.CharField(_("name"), max_length=100, unique=True)

    class Meta:
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name
