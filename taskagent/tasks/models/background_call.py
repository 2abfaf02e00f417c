from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from taskagent.tasks.models.task import Task
from taskagent.tasks.models.usage import Metered


class BackgroundCall(Metered):
    """A request to a model that is no move of an agent's. The row is stored before the request is sent."""

    class Purpose(models.TextChoices):
        PREFERENCES = "preferences", _("Finding preferences in comments")
        WORDING = "wording", _("Rewording memories")
        DRAFT = "draft", _("Drafting skills")
        SKILL_CHOICE = "skill_choice", _("Choosing skills")  # the only one that is also in its task's usage

    class Outcome(models.TextChoices):
        LOST = "lost"  # no answer has come, or none was stored
        USED = "used"
        UNUSED = "unused"
        FAILED = "failed"

    purpose = models.CharField(max_length=12, choices=Purpose)
    task = models.ForeignKey(Task, models.CASCADE, null=True, related_name="background_calls")
    key = models.CharField(max_length=64, null=True, unique=True, help_text="A digest of the request.")  # noqa: DJ001
    subject = models.CharField(max_length=64, blank=True, help_text="For a draft: a digest of the kind of work.")
    outcome = models.CharField(max_length=6, choices=Outcome, default=Outcome.LOST)
    answer = models.TextField(blank=True, help_text="For the same request. Kept with a task, until the next purge.")
    is_counted = models.BooleanField(default=False, help_text="By insights. One with a task is counted with that.")
    created_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return f"{self.purpose} at {self.created_at}"
