from django.db import models

from approvals.fields import JSONText
from taskagent.tasks.models import Task
from taskagent.tasks.rights import Rights
from taskagent.teams.models.team import TeamVersion


class TeamRun(models.Model):
    """What a task that a team carries out keeps beside its subtasks. The task's lock guards it."""

    task = models.OneToOneField(Task, models.CASCADE, primary_key=True, related_name="team_run")
    version = models.ForeignKey(TeamVersion, models.PROTECT, related_name="runs")
    plan = JSONText(null=True, help_text="The assignments, if the lead's model made the plan.")
    objections = JSONText(default=list, help_text="Why each of the model's plans was sent back.")
    opened = JSONText(default=list, help_text="The places whose subtasks have been made.")
    is_merged = models.BooleanField(default=False, help_text="Its claims are final.")

    def __str__(self) -> str:
        return f"{self.version} on task {self.task_id}"

    @property
    def lead_tier(self) -> str:
        """As the team asks, unless the task's agent has only the cheap model."""
        return Rights(self.task.agent, own_tier=self.version.definition.lead.tier).tier
