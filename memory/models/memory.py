"""A memory, with its versions, its evidence and what recall searches."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime, time, timedelta
from typing import Any, Self
from zoneinfo import ZoneInfo

from django.conf import settings
from django.core.exceptions import ValidationError
from django.core.serializers.json import DjangoJSONEncoder
from django.db import models
from django.db.models.functions import Coalesce
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from memory.changes import Change

DAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
MAX_TEXT = 4000
MAX_CUE = 500
# A unique index takes two nulls to differ, which would let shared entries repeat.
OWNER_OR_EVERYONE = Coalesce("owner", 0, output_field=models.BigIntegerField())


@dataclass(frozen=True)
class Window:
    """A weekly window in a time zone, such as a maintenance slot. It runs past midnight if it ends before it starts."""

    days: tuple[str, ...]  # on which it starts
    start: time
    end: time
    zone: ZoneInfo

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        try:
            start, end = (time.fromisoformat(stored[name]).replace(tzinfo=None) for name in ("start", "end"))
            window = cls(tuple(sorted(set(stored["days"]), key=DAYS.index)), start, end, ZoneInfo(stored["zone"]))
        except (KeyError, TypeError, ValueError, OSError):
            window = None
        if window is None or not window.days or window.start == window.end:
            words = _("A window needs days (mon to sun), a start and a different end like 08:00, and a time zone.")
            raise ValidationError(words)
        return window

    def as_json(self) -> dict[str, Any]:
        start, end = (at.isoformat("seconds" if at.second else "minutes") for at in (self.start, self.end))
        return {"days": list(self.days), "start": start, "end": end, "zone": self.zone.key}

    def __str__(self) -> str:
        return f"{', '.join(map(str.title, self.days))} {self.start:%H:%M} to {self.end:%H:%M} {self.zone}"

    def closes_at(self, moment: datetime) -> datetime | None:
        """When the window that this moment is in closes, or None if the moment is outside it."""
        today = moment.astimezone(self.zone).date()
        for day in (today, today - timedelta(days=1)):
            last_day = day + timedelta(days=self.end < self.start)
            opens = datetime.combine(day, self.start, self.zone).astimezone(UTC)
            # Where the clocks go back, the later reading of the end is the safe one.
            closes = max(
                datetime.combine(last_day, self.end.replace(fold=fold), self.zone).astimezone(UTC) for fold in (0, 1)
            )
            if DAYS[day.weekday()] in self.days and opens <= moment < closes:
                return closes
        return None


class Memory(models.Model):
    """What outlives a task. Change its status through memory.entries.lifecycle, which keeps the word index in step."""

    class Kind(models.TextChoices):
        PREFERENCE = "preference", _("Preference")
        PROCEDURE = "procedure", _("Procedure")
        LESSON = "lesson", _("Lesson")
        FACT = "fact", _("Fact")

    class Status(models.TextChoices):
        CANDIDATE = "candidate", _("Candidate")
        ACTIVE = "active", _("Active")
        RETIRED = "retired", _("Retired")

    EDITABLE = ("text", "owner_id", "task_type", "tool", "pinned", "valid_from", "valid_until", "window")

    kind = models.CharField(_("kind"), max_length=10, choices=Kind)
    status = models.CharField(_("status"), max_length=9, choices=Status, default=Status.CANDIDATE)
    text = models.TextField(_("text"))
    worded_from = models.TextField(blank=True, help_text="The plain text, once a model has been asked to word it.")
    cue = models.TextField(blank=True, help_text="The goal that it was learned under. Searched, and never shown.")
    owner = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.CASCADE, null=True, related_name="+", help_text="Null for everyone."
    )
    task_type = models.CharField(_("task type"), max_length=200, blank=True, help_text="Empty for all.")
    tool = models.CharField(_("tool"), max_length=200, blank=True)
    key = models.CharField(max_length=64, help_text="A digest of what it says, so that a repeat finds it.")
    topic = models.CharField(max_length=64, blank=True, help_text="A digest of what it is about. Rivals share it.")
    detail = models.JSONField(default=dict)
    needs = models.JSONField(default=dict, help_text="The further tools, and the connections, that it is about.")
    strength = models.PositiveSmallIntegerField(default=0, help_text="Tasks for it less tasks against it, 0 to 3.")
    superseded_by = models.ForeignKey("self", models.SET_NULL, null=True, related_name="superseded")
    pinned = models.BooleanField(_("pinned"), default=False)
    valid_from = models.DateTimeField(_("valid from"), null=True, blank=True)
    valid_until = models.DateTimeField(_("valid until"), null=True, blank=True)
    window = models.JSONField(null=True, blank=True, help_text="For a fact: when calls of its tool wait.")
    is_curated = models.BooleanField(default=False, help_text="A person has ruled on it, so learning treads lightly.")
    is_reworded = models.BooleanField(default=False, help_text="Its text is a person's, which learning leaves alone.")
    is_disputed = models.BooleanField(default=False, help_text="Someone called it wrong, and no admin has looked yet.")
    taught_by = models.ForeignKey(
        settings.AUTH_USER_MODEL,
        models.SET_NULL,
        null=True,
        related_name="+",
        db_index=False,
        help_text="Who asked for it with “Do this from now on”. Every task in its scope is then given it.",
    )
    is_new_to_owner = models.BooleanField(
        default=False, help_text="Someone else asked for it, and its owner has yet to say that it may stay."
    )
    reviewed_at = models.DateTimeField(null=True)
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
            models.Index(fields=["tool", "kind", "status"], name="memory_by_tool"),
            models.Index(fields=["status"], condition=models.Q(pinned=True), name="memory_pinned"),
            models.Index(fields=["status"], condition=models.Q(window__isnull=False), name="memory_with_window"),
        ]

    def __str__(self) -> str:
        return self.text

    @property
    def change(self) -> Change | None:
        """What a learned preference does to a skill's arguments."""
        return Change.from_json(self.detail) if "verb" in self.detail else None

    @property
    def is_instruction(self) -> bool:
        """Whether a person asked that these words be followed in calls of its tool, which no skill can do."""
        return bool(self.taught_by_id and self.tool and not self.change)

    @property
    def has_expired(self) -> bool:
        return self.valid_until is not None and self.valid_until <= timezone.now()

    def snapshot(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.EDITABLE}

    def validate(self) -> None:
        if self.kind not in self.Kind.values:
            raise ValidationError(_("The kind must be one of: %(kinds)s.") % {"kinds": ", ".join(self.Kind.values)})
        if not self.text:
            raise ValidationError(_("A memory needs some text."))
        if len(self.text) > MAX_TEXT:
            raise ValidationError(_("A memory can have at most %(limit)d characters.") % {"limit": MAX_TEXT})
        if max(len(self.task_type), len(self.tool)) > 200:
            raise ValidationError(_("A task type or a tool can have at most 200 characters."))
        if re.search(r"[\x00\ud800-\udfff]", self.text + self.task_type + self.tool):
            raise ValidationError(_("A memory cannot contain NUL characters or broken Unicode."))
        if self.valid_from and self.valid_until and self.valid_until <= self.valid_from:
            raise ValidationError(_("Its validity ends before it begins."))
        if self.window is not None:
            Window.from_json(self.window)
            if self.kind != self.Kind.FACT or not self.tool:
                raise ValidationError(_("Only a fact that names a tool can have a window."))


class Version(models.Model):
    """What a memory said until it was changed."""

    memory = models.ForeignKey(Memory, models.CASCADE, related_name="versions")
    fields = models.JSONField(encoder=DjangoJSONEncoder)
    replaced_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.SET_NULL, null=True, related_name="+")
    replaced_at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ["-id"]

    def __str__(self) -> str:
        return str(self.fields["text"])

    def values(self) -> dict[str, Any]:
        times = {
            name: datetime.fromisoformat(at) for name in ("valid_from", "valid_until") if (at := self.fields[name])
        }
        return dict(self.fields) | times


class Spent(models.Model):
    """A task that taught a memory which has since been deleted, and so must not teach it again."""

    key = models.CharField(max_length=64)
    task_id = models.PositiveBigIntegerField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["key", "task_id"], name="evidence_spent_once")]

    def __str__(self) -> str:
        return f"task {self.task_id}"


class Evidence(models.Model):
    """Why a memory is believed or doubted: an event in a task's journal, or an admin's word."""

    memory = models.ForeignKey(Memory, models.CASCADE, related_name="evidence")
    task_id = models.PositiveBigIntegerField(null=True)
    event_seq = models.PositiveIntegerField(null=True)
    author = models.ForeignKey(settings.AUTH_USER_MODEL, models.SET_NULL, null=True, related_name="+")
    quote = models.CharField(max_length=300)
    supports = models.BooleanField(default=True)
    before = models.JSONField(null=True, help_text="The memory's standing until then, in case this is retracted.")
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ["id"]
        verbose_name_plural = "evidence"
        constraints = [models.UniqueConstraint(fields=["memory", "task_id", "event_seq"], name="event_cited_once")]
        indexes = [models.Index(fields=["task_id"], name="evidence_by_task")]

    def __str__(self) -> str:
        return self.quote


class Term(models.Model):
    """A row of the word index: one term of one active memory."""

    memory = models.ForeignKey(Memory, models.CASCADE, related_name="terms")
    scope = models.CharField(max_length=221, help_text="The memory's, repeated so that a search needs no join.")
    text = models.CharField(max_length=64)
    weight = models.FloatField()

    class Meta:
        # With the weight in it, a search never has to visit the table.
        indexes = [models.Index(fields=["scope", "text", "memory", "weight"], name="term_by_scope")]

    def __str__(self) -> str:
        return self.text


class Vector(models.Model):
    """A memory's embedding by one model. Every indexed memory has a row, so a model set later finds its work."""

    memory = models.OneToOneField(Memory, models.CASCADE, primary_key=True, related_name="vector")
    digest = models.CharField(max_length=64, help_text="Of the text to embed.")
    model = models.CharField(max_length=64, blank=True, help_text="A digest of its name. Empty until embedded.")
    numbers = models.BinaryField(default=b"", help_text="Little-endian float32, of unit length.")
    embed_at = models.DateTimeField(default=timezone.now, help_text="The earliest time for the next attempt.")
    attempts = models.PositiveIntegerField(default=0, help_text="Since the last one that worked.")

    class Meta:
        indexes = [models.Index(fields=["model", "embed_at"], name="vector_by_model")]

    def __str__(self) -> str:
        return f"vector of memory {self.pk}"
