from typing import TYPE_CHECKING, Any

from django.conf import settings
from django.db import models
from django.utils import timezone

if TYPE_CHECKING:
    from memory.models.skill import Skill

RUNS_FOR_TRUST = 5


class Trust(models.Model):
    """How far a learned skill is from writing without being asked. Change it through memory.trust.

    It has a row of its own so that ending it never waits for the compiler, which locks the skill.
    """

    skill = models.OneToOneField("Skill", models.CASCADE, related_name="trust")
    covers: "models.ManyToManyField[Skill, Any]" = models.ManyToManyField(
        "Skill", related_name="+", help_text="The skill, and all that it calls."
    )
    task_ids = models.JSONField(default=list, help_text="Its runs that people approved unedited, as far as needed.")
    counted_from = models.DateTimeField(null=True, help_text="Earlier approvals do not count.")
    restarts = models.PositiveIntegerField(default=0, help_text="Tells a page that shows an earlier count.")
    offered_at = models.DateTimeField(null=True, help_text="Set while an admin may trust it.")
    granted_at = models.DateTimeField(null=True, help_text="Set while it is trusted.")
    granted_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.SET_NULL, null=True, related_name="+")
    restarted_because = models.CharField(max_length=300, blank=True)
    needs_audit = models.BooleanField(default=False, help_text="It has ended, and the audit log is yet to say so.")

    def __str__(self) -> str:
        return f"trust in skill {self.skill_id}"

    def restart(self, why: str) -> None:
        """Ends it, and starts the count again. The caller has locked it."""
        self.task_ids, self.counted_from, self.restarts = [], timezone.now(), self.restarts + 1
        self.offered_at = self.granted_at = self.granted_by = None
        self.restarted_because = why[:300]
        self.save()
        self.covers.clear()
