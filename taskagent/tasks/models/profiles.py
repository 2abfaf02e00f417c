from fnmatch import fnmatchcase

from django.core.validators import MaxLengthValidator
from django.db import models
from django.utils.translation import gettext_lazy as _

from taskagent.tasks.acceptance import validate_expression
from taskagent.tasks.models.budget import Budget


def everything() -> list[str]:
    return ["*"]


class Agent(Budget):
    """A named profile that tasks run under. Its three scopes are lists of patterns, in which * stands for any text."""

    class Tier(models.TextChoices):
        STRONG = "strong", _("Strong")
        CHEAP = "cheap", _("Cheap")

    name = models.CharField(_("name"), max_length=100, unique=True)
    prompt = models.TextField(_("prompt"), blank=True, validators=[MaxLengthValidator(4000)])
    tier = models.CharField(_("model tier"), max_length=6, choices=Tier, default=Tier.STRONG)
    tools = models.JSONField(_("tools"), default=everything, blank=True)
    connections = models.JSONField(_("databases and HTTP hosts"), default=everything, blank=True)
    paths = models.JSONField(_("paths in the workspace"), default=everything, blank=True)

    class Meta:
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name

    @classmethod
    def default(cls) -> "Agent":
        return cls.objects.get_or_create(name="default")[0]

    def may_use(self, tool: str) -> bool:
        # The shell sees the whole workspace, so it cannot be held to a part of it.
        return any(fnmatchcase(tool, pattern) for pattern in self.tools) and (tool != "shell" or self.may_use_all_paths)

    def may_reach(self, connection: str) -> bool:
        return any(fnmatchcase(connection, pattern) for pattern in self.connections)

    @property
    def may_use_all_paths(self) -> bool:
        return "*" in self.paths


class TaskType(models.Model):
    """A kind of task, such as "weekly report". It scopes memories."""

    name = models.CharField(_("name"), max_length=100, unique=True)
    description = models.CharField(_("description"), max_length=300, blank=True)
    acceptance = models.TextField(
        _("check"),
        blank=True,
        validators=[validate_expression],
        help_text=_("CEL over goal, result and steps. If true, the result is accepted."),
    )
    is_compiled = models.BooleanField(
        _("compile into skills"), default=True, help_text=_("Turn this off for open-ended work, such as writing.")
    )
    ended_since_consolidation = models.PositiveIntegerField(default=0, editable=False)

    class Meta:
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name

    @classmethod
    def named(cls, name: str) -> "TaskType | None":
        name = " ".join(name.split())
        if not name:
            return None
        return cls.objects.filter(name__iexact=name).first() or cls.objects.get_or_create(name=name)[0]
