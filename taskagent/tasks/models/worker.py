from datetime import timedelta

from django.db import models
from django.utils import timezone


class Worker(models.Model):
    """A worker process's sign of life."""

    SILENCE = timedelta(seconds=20)

    name = models.CharField(max_length=200, primary_key=True)
    seen_at = models.DateTimeField()

    def __str__(self) -> str:
        return self.name

    @classmethod
    def alive(cls) -> models.QuerySet["Worker"]:
        return Worker.objects.filter(seen_at__gt=timezone.now() - cls.SILENCE)
