import hashlib
from datetime import UTC
from typing import Any, NoReturn

from django.db import models

from approvals.fields import JSONText
from approvals.values import canonical


class AuditHead(models.Model):
    """The chain's last link. Its one row is the lock under which entries are appended."""

    seq = models.PositiveBigIntegerField(default=0)
    digest = models.CharField(max_length=64, default="0" * 64)

    def __str__(self) -> str:
        return f"{self.seq} {self.digest}"


class AuditEntry(models.Model):
    """It names people and things in words, so that it outlives them."""

    seq = models.PositiveBigIntegerField(primary_key=True)
    at = models.DateTimeField(db_index=True)
    actor = models.CharField(max_length=100, db_index=True)
    kind = models.CharField(max_length=40, db_index=True)
    subject = models.CharField(max_length=300)
    data = JSONText()
    previous = models.CharField(max_length=64)
    digest = models.CharField(max_length=64)

    class Meta:
        ordering = ["seq"]

    def __str__(self) -> str:
        return f"{self.actor} {self.kind} {self.subject}"

    def save(self, **options: Any) -> None:
        super().save(force_insert=True)

    def delete(self, *args: Any, **options: Any) -> NoReturn:
        raise TypeError("The audit log is append-only.")

    def expected_digest(self) -> str:
        at = self.at.astimezone(UTC).isoformat(timespec="microseconds")
        text = canonical([self.previous, self.seq, at, self.actor, self.kind, self.subject, self.data])
        return hashlib.sha256(text.encode()).hexdigest()
