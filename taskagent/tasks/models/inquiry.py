from django.db import models
from django.utils import timezone

from approvals.fields import JSONText
from approvals.phrases import restored
from taskagent.accounts.models import Account
from taskagent.tasks.models.step import Step
from taskagent.tasks.models.task import Task


class Inquiry(models.Model):
    """A person's question to the agent about a call that waits, with the answer. It changes under its task's lock."""

    class Status(models.TextChoices):
        WAITING = "waiting"
        ANSWERED = "answered"
        UNANSWERED = "unanswered"

    task = models.ForeignKey(Task, models.CASCADE, related_name="inquiries")
    step = models.ForeignKey(Step, models.CASCADE, related_name="inquiries")
    revision = models.PositiveIntegerField(help_text="The call's, when the question was asked.")
    asker = models.ForeignKey(Account, models.PROTECT, related_name="+", db_index=False)
    text = models.TextField()
    status = models.CharField(max_length=10, choices=Status, default=Status.WAITING)
    answer = models.TextField(blank=True)
    is_for_skill = models.BooleanField(default=False, help_text="The answer is a skill's explanation, not a model's.")
    remark = models.TextField(blank=True, help_text="Our own words: why there is no answer, or what else came with it.")
    remark_wording = JSONText(null=True)
    attempts = models.PositiveSmallIntegerField(default=0, help_text="Counted before each request is sent.")
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ["id"]
        verbose_name_plural = "inquiries"

    def __str__(self) -> str:
        return self.text

    @property
    def remark_phrase(self) -> str:
        return restored(self.remark, self.remark_wording)
