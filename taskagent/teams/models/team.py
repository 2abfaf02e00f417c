from functools import cached_property

from django.conf import settings
from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from taskagent.teams.plan.definition import TeamDefinition
from taskagent.teams.plan.parse import parse


class Team(models.Model):
    """Agents joined as a pipeline, an orchestrator with workers, or a mesh."""

    name = models.CharField(_("name"), max_length=100, unique=True)
    current = models.OneToOneField("TeamVersion", models.SET_NULL, null=True, related_name="current_of")
    changed_at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name

    @property
    def version(self) -> "TeamVersion":
        """`current` is null only while a team's first version is being saved."""
        return self.current or self.versions.latest("number")

    @property
    def definition(self) -> TeamDefinition:
        return self.version.definition


class TeamVersion(models.Model):
    """Never changed once saved, so a task finishes with the members that it began with."""

    team = models.ForeignKey(Team, models.CASCADE, related_name="versions")
    number = models.PositiveIntegerField()
    source = models.TextField()
    author = models.ForeignKey(settings.AUTH_USER_MODEL, models.SET_NULL, null=True, related_name="+")
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["team", "number"], name="team_version_numbered_once")]

    def __str__(self) -> str:
        return f"{self.definition.name} v{self.number}"

    @cached_property
    def definition(self) -> TeamDefinition:
        return parse(self.source)
