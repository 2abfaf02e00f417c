"""Keeps each memory's vector in step with its text, and with the model in use."""

from datetime import timedelta

from django.db import transaction
from django.db.models import F, Q, QuerySet
from django.utils import timezone

from memory.keys import digest
from memory.meaning import Embedder
from memory.models import Memory, Vector

BATCH = 32
RETRY_AFTER = timedelta(minutes=2)


def request(memory: Memory) -> None:
    """A changed text loses its vector at once, so that it is never found by what it used to say."""
    wanted = digest(memory.text, memory.cue)
    if not Vector.objects.filter(memory=memory, digest=wanted).exists():
        Vector(memory_id=memory.pk, digest=wanted).save()


def missing(embedder: Embedder) -> QuerySet[Vector]:
    # The sweep asks each second, and an index serves two ranges but not "differs from".
    return Vector.objects.filter(Q(model__lt=embedder.key) | Q(model__gt=embedder.key))


def due(embedder: Embedder) -> QuerySet[Vector]:
    return missing(embedder).filter(embed_at__lte=timezone.now())


def embed_batch(embedder: Embedder) -> None:
    """If it raises, or the worker dies, the batch is due again later."""
    if not (batch := _claim(embedder)):
        return
    vectors = embedder.vectors([f"{row.memory.text}\n{row.memory.cue}".strip() for row in batch])
    with transaction.atomic():
        for row, numbers in zip(batch, vectors, strict=True):
            unedited = Vector.objects.filter(pk=row.pk, digest=row.digest)
            unedited.update(model=embedder.key, numbers=numbers.tobytes(), attempts=0, embed_at=timezone.now())


@transaction.atomic
def _claim(embedder: Embedder) -> list[Vector]:
    """Each failure halves the batch, until a text that the model refuses holds up no other."""
    rows = due(embedder).select_for_update(skip_locked=True, of=["self"]).select_related("memory")
    found = list(rows[:BATCH])
    batch = [row for row in found if row.attempts == found[0].attempts]
    batch = batch and batch[: max(BATCH >> batch[0].attempts, 1)]
    claimed = Vector.objects.filter(pk__in=[row.pk for row in batch])
    claimed.update(embed_at=timezone.now() + RETRY_AFTER, attempts=F("attempts") + 1)
    return batch
