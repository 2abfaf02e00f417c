from datetime import datetime, timedelta

from django.conf import settings
from django.db import models
from django.utils import timezone

from approvals.encryption import digest_key_marker
from approvals.fields import JSONText
from approvals.phrases import restored
from approvals.undoability import Extent, Undoability
from taskagent.tasks.models.step import Step


class KeptRecord(models.Model):
    """Says that a step's tool kept a record for an undo. It holds none of the data, and outlasts it."""

    step = models.OneToOneField(Step, models.CASCADE, primary_key=True, related_name="kept")
    attempt = models.PositiveIntegerField(help_text="Which of the call's attempts kept it.")
    kind = models.CharField(max_length=20, help_text="Says what can read it.")
    extent = models.CharField(max_length=6, choices=[(one.value, one.value) for one in Extent])
    gaps = JSONText(default=list, help_text="What would stay after an undo: each sentence with its wording.")
    key_marker = models.BigIntegerField(default=digest_key_marker, help_text="Marks the key that encrypted it.")
    created_at = models.DateTimeField(default=timezone.now)
    is_dropped = models.BooleanField(default=False)

    class Meta:
        indexes = [models.Index(fields=["created_at"], condition=models.Q(is_dropped=False), name="record_to_drop")]

    def __str__(self) -> str:
        return f"record of step {self.step_id}"

    @property
    def undoability(self) -> Undoability:
        return Undoability(Extent(self.extent), tuple(restored(*gap) for gap in self.gaps))

    @property
    def expires_at(self) -> datetime:
        return self.created_at + timedelta(days=settings.UNDO_DAYS)

    @property
    def has_expired(self) -> bool:
        """It goes by the clock too, since a restored backup holds records that no job has dropped yet."""
        return self.is_dropped or self.expires_at <= timezone.now()

    @property
    def is_unreadable(self) -> bool:
        """Whether it was encrypted under another secret key."""
        return self.key_marker != digest_key_marker()


class KeptData(models.Model):
    """The user's data that goes with a record: its content, or the rows and files that an undo's card lists."""

    CONTENT = ""

    record = models.ForeignKey(KeptRecord, models.CASCADE, related_name="+", db_index=False)
    name = models.CharField(max_length=64, blank=True, help_text="Blank for the content, or a digest of a preview.")
    sealed = models.BinaryField(help_text="JSON, compressed and encrypted.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["record", "name"], name="kept_data_named_once")]

    def __str__(self) -> str:
        return f"data of {self.record}"
