"""What `taskagent doctor` says of the search by meaning."""

import time

from django.core.exceptions import ValidationError

from memory import meaning, vectors
from memory.meaning import Embedder, EmbeddingFailed
from taskagent.embeddings.embedder import GOAL_SECONDS

SAMPLE = ["This is a connection test."]


def check_embedder(embedder: Embedder) -> str:
    try:
        _probe(embedder)
    except EmbeddingFailed as error:
        raise ValidationError(f"Recall is by words alone. {error}") from None
    waiting = vectors.missing(embedder)
    if stuck := waiting.filter(attempts__gt=1).count():
        advice = "They are found by words alone. See the workers' log."
        raise ValidationError(f"{embedder.model} answers here, but workers failed to embed {stuck} memories. {advice}")
    return f"{embedder.model} answered. Memories still to embed: {waiting.count()}."


def _probe(embedder: Embedder) -> None:
    [vector] = embedder.vectors(SAMPLE)  # not timed, since it may load the model
    if meaning.stored_length(embedder) not in (None, len(vector)):
        advice = "Serve the new model under a new name, and every memory is embedded again."
        raise EmbeddingFailed(f"{embedder.model} is no longer the model that made the stored vectors. {advice}")
    began = time.monotonic()
    embedder.vectors(SAMPLE)
    if (seconds := time.monotonic() - began) > GOAL_SECONDS:
        raise EmbeddingFailed(f"{embedder.model} took {seconds:.1f} s, and a goal waits only {GOAL_SECONDS} s.")
