from django.db import models

from approvals.fields import JSONText
from taskagent.accounts.models import Account
from taskagent.tasks.models.step import Step
from taskagent.tasks.models.task import Task


class Allowance(models.Model):
    """A person's approval of one step, extended to the same call for the rest of its task."""

    task = models.ForeignKey(Task, models.CASCADE, related_name="allowances")
    step = models.OneToOneField(Step, models.CASCADE, related_name="allowance")
    by = models.ForeignKey(Account, models.CASCADE, related_name="+")
    varying = JSONText(default=list, help_text="The arguments that may differ.")

    def __str__(self) -> str:
        return f"allowance for {self.step}"
