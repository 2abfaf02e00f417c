"""An OpenAI-compatible embeddings endpoint."""

from functools import cache

import httpx2
from django.conf import settings
from pydantic import BaseModel, ValidationError

from memory.meaning import EmbeddingFailed

SECONDS = 60
ADVICE = {
    401: "Check TASKAGENT_EMBEDDINGS_KEY.",
    403: "Check TASKAGENT_EMBEDDINGS_KEY.",
    404: "Check TASKAGENT_EMBEDDINGS, and that TASKAGENT_EMBEDDINGS_URL looks like http://localhost:11434/v1.",
}


class Item(BaseModel):
    index: int = 0
    embedding: list[float]


class Answer(BaseModel):
    data: list[Item]


def embed(model: str, texts: list[str]) -> list[list[float]]:
    response = _post({"model": model, "input": texts})
    if not response.is_success:
        advice = ADVICE.get(response.status_code, "See its log.")
        raise EmbeddingFailed(f"The embeddings server answered {response.status_code}. {advice}")
    try:
        items = Answer.model_validate_json(response.content).data
    except ValidationError:
        raise EmbeddingFailed("The server's answer holds no embeddings. Check TASKAGENT_EMBEDDINGS_URL.") from None
    return [item.embedding for item in sorted(items, key=lambda item: item.index)]


def _post(body: dict[str, object]) -> httpx2.Response:
    """Neither the errors' words nor the server's are passed on, since they may quote the key."""
    key = settings.EMBEDDINGS_KEY
    if not (key.isascii() and key.isprintable()):
        raise EmbeddingFailed("The key has a character that keys cannot have. Check TASKAGENT_EMBEDDINGS_KEY.")
    headers = {"Authorization": f"Bearer {key}"} if key else {}
    try:
        return _client().post(f"{settings.EMBEDDINGS_URL}/embeddings", json=body, headers=headers)
    except (httpx2.HTTPError, httpx2.InvalidURL) as error:
        problem = f"The embeddings server cannot be reached ({type(error).__name__})."
        raise EmbeddingFailed(f"{problem} Check TASKAGENT_EMBEDDINGS_URL.") from None


@cache
def _client() -> httpx2.Client:
    return httpx2.Client(timeout=SECONDS)
