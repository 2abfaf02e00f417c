"""Which model, if any, gives texts their meaning."""

import logging
import time
from dataclasses import dataclass, replace
from functools import lru_cache, partial

from anyio import to_thread
from django.conf import settings

from memory.meaning import Embedder, EmbeddingFailed
from taskagent.embeddings import local, remote
from taskagent.tools.portal import portal

DEFAULT_MODEL = "ibm-granite/granite-embedding-107m-multilingual"
# Each model has a scale of its own. These lie above the closest pair of unrelated texts in the tests.
THRESHOLDS = {
    DEFAULT_MODEL: 0.65,
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2": 0.4,
    "sentence-transformers/all-MiniLM-L6-v2": 0.3,
}
OTHER_THRESHOLD = 0.5
GOAL_SECONDS = 2
REST_SECONDS = 30
logger = logging.getLogger(__name__)


def configured() -> Embedder | None:
    if not settings.EMBEDDINGS:
        return None
    model = DEFAULT_MODEL if settings.EMBEDDINGS == "local" else settings.EMBEDDINGS
    embed = remote.embed if settings.EMBEDDINGS_URL else local.embed
    return Embedder(
        model, partial(embed, model), settings.EMBEDDINGS_THRESHOLD or THRESHOLDS.get(model, OTHER_THRESHOLD)
    )


def for_goals() -> Embedder | None:
    embedder = configured()
    return embedder and replace(
        embedder, embed=partial(_patience(embedder.model, settings.EMBEDDINGS_URL).ask, embedder)
    )


@dataclass
class Patience:
    """Someone is waiting, so a slow model is given up on, and a failing one is left alone for a while."""

    rests_until: float = 0

    def ask(self, embedder: Embedder, texts: list[str]) -> list[list[float]]:
        if time.monotonic() < self.rests_until:
            raise EmbeddingFailed("It failed a moment ago.")
        call = portal().start_task_soon(partial(to_thread.run_sync, embedder.embed, texts, abandon_on_cancel=True))
        try:
            return [list(vector) for vector in call.result(GOAL_SECONDS)]
        except (TimeoutError, EmbeddingFailed) as error:
            self.rests_until = time.monotonic() + REST_SECONDS
            problem = str(error) or f"{embedder.model} took over {GOAL_SECONDS} s."
            logger.warning("Recall is by words alone for %s s. %s", REST_SECONDS, problem)
            raise EmbeddingFailed(problem) from error


@lru_cache(maxsize=1)
def _patience(model: str, url: str) -> Patience:
    return Patience()
