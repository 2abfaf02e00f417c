from django.db import models
from django.utils import timezone

from approvals.fields import JSONText


class Purge(models.Model):
    """Where retention stands. Its one row is also the lock at which purges take turns."""

    ONLY = 1

    next_at = models.DateTimeField(default=timezone.now)
    ended_at = models.DateTimeField(null=True, help_text="When one last ran to its end.")
    horizon = models.DateTimeField(null=True, help_text="Tasks that ended before this may be gone.")
    totals = JSONText(default=dict, help_text="What those tasks had counted, so that no metric's counter falls.")

    def __str__(self) -> str:
        return f"purge due at {self.next_at}"

    @classmethod
    def current(cls) -> "Purge":
        return Purge.objects.first() or Purge()
