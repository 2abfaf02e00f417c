from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from memory.models.skill import Skill, SkillVersion


class SkillUse(models.Model):
    """How one task went for one skill, and what that saved."""

    class Outcome(models.TextChoices):
        RUNNING = "running", _("Running")
        FINISHED = "finished", _("Finished")
        CHECKED = "checked", _("Accepted by a check")
        ACCEPTED = "accepted", _("Accepted")
        CONFIRMED = "confirmed", _("Reproduces a new run")  # a repaired skill, on a task that it did not drive
        STOPPED = "stopped", _("Stopped")  # by a guard or a person, through no fault of its own
        ADJUSTED = "adjusted", _("Edited to taste")
        EDITED = "edited", _("Edited")
        REJECTED = "rejected", _("Rejected")
        REFUSED = "refused", _("Result refused")
        FAULT = "fault", _("Failed")

    skill = models.ForeignKey(Skill, models.CASCADE, related_name="uses", db_index=False)
    version = models.ForeignKey(SkillVersion, models.CASCADE, related_name="uses")
    task_id = models.PositiveBigIntegerField(null=True, db_index=True)
    outcome = models.CharField(max_length=9, choices=Outcome, default=Outcome.RUNNING)
    why = models.CharField(max_length=300, blank=True)
    calls_saved = models.FloatField(default=0, help_text="Model calls, against its source runs.")
    tokens_saved = models.FloatField(default=0)
    created_at = models.DateTimeField(default=timezone.now)
    judged_at = models.DateTimeField(default=timezone.now, help_text="A late refusal is recent news.")

    class Meta:
        ordering = ["-id"]
        constraints = [models.UniqueConstraint(fields=["skill", "task_id"], name="skill_used_once_a_task")]
        indexes = [models.Index(fields=["skill", "judged_at"], name="skill_use_by_time")]

    def __str__(self) -> str:
        return f"skill {self.skill_id} in task {self.task_id}: {self.outcome}"
