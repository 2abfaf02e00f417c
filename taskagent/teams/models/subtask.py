from django.db import models
from django.utils.translation import gettext_lazy as _

from approvals.fields import JSONText
from taskagent.tasks.models import Task


class Subtask(models.Model):
    """One member's piece of a team's task. The parent's lock guards it."""

    class State(models.TextChoices):
        QUEUED = "queued", _("Queued")
        RUNNING = "running", _("Running")
        DONE = "done", _("Done")
        FAILED = "failed", _("Failed")  # until it is reassigned or dropped
        DROPPED = "dropped", _("Dropped")  # the team goes on without it
        CANCELLED = "cancelled", _("Cancelled")  # with its parent

    RECHECK = "recheck"  # the member name of the neutral agent

    parent = models.ForeignKey(Task, models.CASCADE, related_name="subtasks", db_index=False)
    member = models.CharField(max_length=100, help_text="Whose place in the plan it fills.")
    position = models.PositiveIntegerField(default=0, help_text="Among the member's subtasks.")
    element = JSONText(
        null=True, help_text="Its item of `for_each`, its id in a model's plan, or a re-check's subject."
    )
    assignee = models.CharField(max_length=100, help_text="The member who does it: another, once reassigned.")
    contract = JSONText(default=dict, help_text="The member's definition, with its goal and inputs worked out.")
    priority = models.IntegerField(default=0, help_text="Higher ones start first.")
    state = models.CharField(max_length=9, choices=State, default=State.QUEUED)
    attempts = models.PositiveIntegerField(default=0, help_text="How many child tasks it has had.")
    child = models.OneToOneField(Task, models.SET_NULL, null=True, related_name="+", help_text="The latest of them.")
    result = JSONText(null=True, help_text="Conclusions, evidence, confidence and claims: all that others see.")
    error = models.TextField(blank=True)
    is_for_person = models.BooleanField(default=False, help_text="The lead has no answer to its failure.")

    class Meta:
        ordering = ["id"]
        constraints = [models.UniqueConstraint(fields=["parent", "member", "position"], name="subtask_made_once")]

    def __str__(self) -> str:
        return self.member if self.element is None else f"{self.member} {self.position + 1}"

    @property
    def is_settled(self) -> bool:
        return self.state in (self.State.DONE, self.State.DROPPED)


class Attempt(models.Model):
    """One child task's go at a subtask. The child's lock guards it, so a child never needs its parent's."""

    task = models.OneToOneField(Task, models.CASCADE, primary_key=True, related_name="attempt")
    subtask = models.ForeignKey(Subtask, models.CASCADE, related_name="tries")
    member = models.CharField(max_length=100)
    contract = JSONText(default=dict)
    objections = JSONText(default=list, help_text="Why each of its outputs was sent back.")
    refused = models.TextField(blank=True, help_text="The last of those outputs.")
    result = JSONText(null=True)
    shortfall = JSONText(default=dict, help_text="The least that it needs more of, by limit, while it waits for that.")
    counted = JSONText(default=dict, help_text="How much of its usage is in the parent's books.")

    class Meta:
        ordering = ["task_id"]

    def __str__(self) -> str:
        return f"{self.member} in task {self.task_id}"
