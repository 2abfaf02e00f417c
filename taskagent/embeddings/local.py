"""A model from Hugging Face or a folder, run in this process."""

import threading
from functools import cache, partial
from importlib import import_module
from typing import Any

from memory.meaning import EmbeddingFailed

NO_EXTRA = (
    "A local model needs the embeddings extra: run pip install '.[embeddings]' in a clone of taskagent. "
    "Or set TASKAGENT_EMBEDDINGS_URL to an OpenAI-compatible server."
)
_in_use = threading.Lock()  # threads cannot share a tokenizer, and the model is to be loaded once


def embed(model: str, texts: list[str]) -> list[list[float]]:
    with _in_use:
        try:
            return list(_load(model).encode(texts, show_progress_bar=False).tolist())
        except ModuleNotFoundError as error:
            raise EmbeddingFailed(f"{error}. {NO_EXTRA}") from error
        except Exception as error:  # the library, the hub's client and PyTorch share no class of error
            raise EmbeddingFailed(f"{model} cannot be run. Check TASKAGENT_EMBEDDINGS. {error!s:.300}") from error


@cache
def _load(model: str) -> Any:
    # Some weights come as bfloat16, which many processors run slowly.
    load = partial(import_module("sentence_transformers").SentenceTransformer, model, model_kwargs={"dtype": "float32"})
    try:
        return load(local_files_only=True)
    except (OSError, ValueError):
        return load()
