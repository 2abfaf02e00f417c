"""Removes our own credentials from what tools return, before it reaches the journal or a prompt."""

import base64
import json
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import lru_cache, partial
from typing import Any
from urllib.parse import quote, quote_plus, unquote, urlsplit

from django.conf import settings

from taskagent.tools.credentials import unseal
from taskagent.tools.errors import ToolError
from taskagent.tools.mcp import secret_values
from taskagent.tools.models import Connection

MASK = "[credential removed]"
MIN_LENGTH = 4  # Masking anything shorter would wreck results, and give the secret away by its gaps.
WORD_LENGTH = 8  # Anything shorter turns up inside other words by chance, so it is masked only where it stands alone.
SCHEME = re.compile(r"^(bearer|basic|token) +", re.IGNORECASE)

Source = Callable[[], Iterable[str]]
_sources: list[Source] = []


def scrubber() -> Callable[[Any], Any]:
    """A function that copies text or any JSON value, with each credential masked."""
    return scrubber_of([*configured_secrets(), *(secret for source in _sources for secret in source())])


def scrubber_of(secrets: Iterable[str]) -> Callable[[Any], Any]:
    forms = (form for secret in secrets for form in (secret, SCHEME.sub("", secret)))
    return partial(_scrub, _pattern(frozenset(form for form in forms if len(form) >= MIN_LENGTH)))


def own_credentials() -> list[str]:
    """Those of the settings and of connections, which someone may type into a goal or an argument."""
    return [SCHEME.sub("", secret) for secret in (*configured_secrets(), *_of_connections())]


def source_of_secrets(source: Source) -> Source:
    """Marks a function that lists stored credentials, so that an app above this one can have its own scrubbed."""
    _sources.append(source)
    return source


def _scrub(pattern: re.Pattern[str], value: Any) -> Any:
    match value:
        case str():
            return pattern.sub(MASK, value)
        case dict():
            return {_scrub(pattern, key): _scrub(pattern, item) for key, item in value.items()}
        case list() | tuple():
            return [_scrub(pattern, item) for item in value]
        case int() if len(str(value)) >= WORD_LENGTH and pattern.fullmatch(str(value)):
            return MASK
    return value


def configured_secrets() -> Iterator[str]:
    """Those that take no query to know."""
    yield from (settings.SECRET_KEY, settings.MODEL_KEY, settings.EMBEDDINGS_KEY, settings.METRICS_TOKEN)
    yield settings.DATABASES["default"].get("PASSWORD") or ""
    yield unquote(urlsplit(settings.REDIS_URL).password or "")
    yield from secret_values()


@source_of_secrets
def _of_connections() -> Iterator[str]:
    for connection in Connection.objects.exclude(sealed=""):
        with suppress(ToolError):  # No tool can use what cannot be unsealed.
            yield from unseal(connection).values()


@lru_cache(maxsize=2)  # the log's, and that of results
def _pattern(secrets: frozenset[str]) -> re.Pattern[str]:
    forms = sorted({form for secret in secrets for form in _forms(secret)}, key=len, reverse=True)
    return re.compile("|".join(map(_expression, forms)) or "(?!)")


def _expression(form: str) -> str:
    return re.escape(form) if len(form) >= WORD_LENGTH else rf"(?<![A-Za-z0-9]){re.escape(form)}(?![A-Za-z0-9])"


def _forms(secret: str) -> Iterator[str]:
    yield from (secret, quote(secret), quote(secret, safe=""), quote_plus(secret), json.dumps(secret)[1:-1])
    for form in _base64_forms(secret.encode()):
        yield from (form, quote(form, safe=""), form.replace("+", "-").replace("/", "_"))


def _base64_forms(secret: bytes) -> Iterator[str]:
    """Inside a longer text, such as `user:password`, the encoding depends on where the secret starts."""
    yield base64.b64encode(secret).decode()
    for offset in range(3):
        first, last = (offset * 8 + 5) // 6, (offset + len(secret)) * 8 // 6
        if last - first >= WORD_LENGTH:
            yield base64.b64encode(bytes(offset) + secret).decode()[first:last]
