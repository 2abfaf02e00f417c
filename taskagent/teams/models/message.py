from typing import Any

from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _
from django.utils.translation import pgettext_lazy

from taskagent.tasks.models import Step, Task


class Message(models.Model):
    """A sender, a recipient, a type and a body. The other columns are the bus's own, and no member sees them.

    It is written under the lock of the team's task.
    """

    class Type(models.TextChoices):
        REQUEST = "request", _("Request")
        RESPONSE = "response", _("Response")
        NOTICE = "notice", _("Notice")
        APPROVAL = (
            "approval",
            pgettext_lazy("agreement", "Approval"),
        )  # agreement between agents, never a decision on an action

    MAX_BODY = 2000  # characters
    # Addresses beside those of subtasks. No member can have one of these names.
    EVERYONE, LEAD, PERSON, RUNTIME = "everyone", "lead", "person", "runtime"

    sender = models.CharField(max_length=120)
    recipient = models.CharField(max_length=120)
    type = models.CharField(max_length=8, choices=Type)
    body = models.TextField()

    task = models.ForeignKey(Task, models.CASCADE, related_name="messages", help_text="The team's.")
    sent_in = models.OneToOneField(Step, models.CASCADE, null=True, related_name="+", help_text="So it is sent once.")
    read_in = models.ManyToManyField(Step, related_name="+", help_text="The call by which each recipient got it.")
    is_held = models.BooleanField(default=False, help_text="It began a fourth round trip, and was not delivered.")
    awaits_answer = models.BooleanField(default=False, help_text="The lead or a person has yet to answer or rule.")
    answers = models.ForeignKey("self", models.CASCADE, null=True, related_name="rulings")
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return f"{self.type} from {self.sender} to {self.recipient}"

    @property
    def is_ruling(self) -> bool:
        return self.answers is not None and self.answers.is_held

    def as_json(self) -> dict[str, Any]:
        return {"sender": self.sender, "recipient": self.recipient, "type": self.type, "body": self.body}
