from django.conf import settings
from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from memory.skills.definition import Definition
from memory.skills.parse import parse


class Skill(models.Model):
    name = models.SlugField(_("name"), max_length=100, unique=True)
    enabled = models.BooleanField(_("enabled"), default=True)
    current = models.OneToOneField("SkillVersion", models.SET_NULL, null=True, related_name="current_of")

    class Meta:
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name


class SkillVersion(models.Model):
    """Never changed once saved, so a task finishes with the steps that it began with."""

    skill = models.ForeignKey(Skill, models.CASCADE, related_name="versions")
    number = models.PositiveIntegerField()
    source = models.TextField()
    author = models.ForeignKey(settings.AUTH_USER_MODEL, models.SET_NULL, null=True, related_name="+")
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["skill", "number"], name="skill_version_numbered_once")]

    def __str__(self) -> str:
        return f"{self.definition.name} v{self.number}"

    @property
    def definition(self) -> Definition:
        return parse(self.source)
