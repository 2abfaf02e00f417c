from fnmatch import fnmatchcase

from django.db import models
from django.utils.translation import gettext_lazy as _


def every_tool() -> list[str]:
    return ["*"]


class Agent(models.Model):
    """A named profile that tasks run under."""

    name = models.CharField(_("name"), max_length=100, unique=True)
    prompt = models.TextField(_("prompt"), blank=True)
    tools = models.JSONField(_("tools"), default=every_tool)
    max_steps = models.PositiveIntegerField(_("most steps"), default=100)

    class Meta:
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name

    @classmethod
    def default(cls) -> "Agent":
        return cls.objects.get_or_create(name="default")[0]

    def may_use(self, tool: str) -> bool:
        return any(fnmatchcase(tool, pattern) for pattern in self.tools)


class TaskType(models.Model):
    """A kind of task, such as "weekly report". It scopes memories."""

    name = models.CharField(_("name"), max_length=100, unique=True)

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
