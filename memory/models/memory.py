from django.conf import settings
from django.db import models
from django.db.models.functions import Coalesce
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

# A unique index takes two nulls to differ, which would let shared entries repeat.
OWNER_OR_EVERYONE = Coalesce("owner", 0, output_field=models.BigIntegerField())


class Memory(models.Model):
    """What outlives a task. Change its status through memory.standing, which keeps the word index in step."""

    class Kind(models.TextChoices):
        PREFERENCE = "preference", _("Preference")
        PROCEDURE = "procedure", _("Procedure")
        LESSON = "lesson", _("Lesson")
        FACT = "fact", _("Fact")

    class Status(models.TextChoices):
        CANDIDATE = "candidate", _("Candidate")
        ACTIVE = "active", _("Active")
        RETIRED = "retired", _("Retired")

    kind = models.CharField(_("kind"), max_length=10, choices=Kind)
    status = models.CharField(_("status"), max_length=9, choices=Status, default=Status.CANDIDATE)
    text = models.TextField(_("text"))
    owner = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.CASCADE, null=True, related_name="+", help_text="Null for everyone."
    )
    task_type = models.CharField(_("task type"), max_length=200, blank=True, help_text="Empty for all.")
    tool = models.CharField(_("tool"), max_length=200, blank=True)
    key = models.CharField(max_length=64, help_text="A digest of what it says, so that a repeat finds it.")
    topic = models.CharField(max_length=64, blank=True, help_text="A digest of what it is about. Rivals share it.")
    detail = models.JSONField(default=dict)
    strength = models.PositiveSmallIntegerField(default=0, help_text="Tasks for it less tasks against it, 0 to 3.")
    superseded_by = models.ForeignKey("self", models.SET_NULL, null=True, related_name="superseded")
    created_at = models.DateTimeField(default=timezone.now)
    updated_at = models.DateTimeField(auto_now=True)

    class Meta:
        ordering = ["-id"]
        verbose_name_plural = "memories"
        constraints = [
            models.UniqueConstraint("key", "task_type", OWNER_OR_EVERYONE, name="memory_said_once"),
            models.UniqueConstraint(
                "topic",
                "task_type",
                OWNER_OR_EVERYONE,
                condition=models.Q(status="active") & ~models.Q(topic=""),
                name="memory_one_current_value",
            ),
        ]
        indexes = [
            models.Index(fields=["status", "kind", "task_type", "owner"], name="memory_by_scope"),
            models.Index(fields=["topic"], name="memory_by_topic"),
        ]

    def __str__(self) -> str:
        return self.text


class Evidence(models.Model):
    """Why a memory is believed or doubted: an event in a task's journal, or an admin's word."""

    memory = models.ForeignKey(Memory, models.CASCADE, related_name="evidence")
    task_id = models.PositiveBigIntegerField(null=True)
    event_seq = models.PositiveIntegerField(null=True)
    author = models.ForeignKey(settings.AUTH_USER_MODEL, models.SET_NULL, null=True, related_name="+")
    quote = models.CharField(max_length=300)
    supports = models.BooleanField(default=True)
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ["id"]
        verbose_name_plural = "evidence"
        constraints = [models.UniqueConstraint(fields=["memory", "task_id", "event_seq"], name="event_cited_once")]

    def __str__(self) -> str:
        return self.quote


class Term(models.Model):
    """A row of the word index: one term of one active memory."""

    memory = models.ForeignKey(Memory, models.CASCADE, related_name="terms")
    scope = models.CharField(max_length=221, help_text="The memory's, repeated so that a search needs no join.")
    text = models.CharField(max_length=64)
    weight = models.FloatField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["scope", "text", "memory"], name="term_indexed_once")]

    def __str__(self) -> str:
        return self.text
