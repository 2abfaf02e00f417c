from datetime import timedelta
from itertools import islice

from django.conf import settings
from django.db import models
from django.utils import timezone
from django.utils.crypto import salted_hmac

WORKSPACE_MARKER = ".doctor-{}"  # with 16 hexadecimal digits


def key_marker() -> str:
    return salted_hmac("worker", "marker", algorithm="sha256").hexdigest()[:16]


class Worker(models.Model):
    """A worker process's sign of life."""

    SILENCE = timedelta(seconds=20)

    name = models.CharField(max_length=200, primary_key=True)
    seen_at = models.DateTimeField()
    key_marker = models.CharField(max_length=16, blank=True, help_text="Tells one secret key from another.")
    workspace_markers = models.TextField(blank=True, help_text="Those of `doctor` that it sees in its workspace.")

    def __str__(self) -> str:
        return self.name

    @classmethod
    def alive(cls) -> models.QuerySet["Worker"]:
        return Worker.objects.filter(seen_at__gt=timezone.now() - cls.SILENCE)

    @classmethod
    def show_life(cls, name: str) -> None:
        """It opens no transaction, so a worker that stands still here holds up no other."""
        markers = islice(settings.WORKSPACE.glob(WORKSPACE_MARKER.format("[0-9a-f]" * 16)), 100)
        Worker(name, timezone.now(), key_marker(), " ".join(path.name for path in markers)).save()
        Worker.objects.filter(seen_at__lte=timezone.now() - cls.SILENCE).delete()
