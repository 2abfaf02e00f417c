"""Embeds memories in the background."""

import logging
import threading

from django.db.models import QuerySet

from memory import vectors
from memory.meaning import EmbeddingFailed
from memory.models import Vector
from taskagent.celery import enqueue
from taskagent.embeddings.embedder import configured

logger = logging.getLogger(__name__)
_working = threading.Lock()  # a backlog takes one of a worker's threads, and tasks keep the rest


def next_vector() -> QuerySet[Vector]:
    """One row is enough to wake the job, which takes a batch."""
    embedder = configured()
    return vectors.due(embedder)[:1] if embedder else Vector.objects.none()


def embed_memories(_row_id: int) -> None:
    embedder = configured()
    if embedder is None or not _working.acquire(blocking=False):
        return
    try:
        vectors.embed_batch(embedder)
    except EmbeddingFailed as error:
        logger.warning("Embedding failed, and will be tried again. %s", error)
        return
    finally:
        _working.release()
    for row_id in next_vector().values_list("pk", flat=True):
        enqueue("embed_memories", row_id)
