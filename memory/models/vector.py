from django.db import models
from django.utils import timezone

from memory.models.memory import Memory


class Vector(models.Model):
    """What a memory means, to one model. Every indexed memory has a row, so a model set later finds its work."""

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
