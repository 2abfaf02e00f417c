"""Removes our own credentials from what tools return, before it reaches the journal or a prompt."""

import base64
import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import lru_cache, partial
from typing import Any
from urllib.parse import quote, quote_plus, unquote, urlsplit

from django.apps import apps
from django.conf import settings

from taskagent.tools.credentials import unseal
from taskagent.tools.errors import ToolError
from taskagent.tools.mcp import secret_values
from taskagent.tools.models import Connection

MASK = "[credential removed]"
MIN_LENGTH = 4  # Masking anything shorter would wreck results, and give the secret away by its gaps.
WORD_LENGTH = 8  # Anything shorter turns up inside other words by chance, so it is masked only where it stands alone.


def scrubber() -> Callable[[Any], Any]:
    """A function that copies text or any JSON value, with each credential masked."""
    return partial(_scrub, _pattern(frozenset(secret for secret in _secrets() if len(secret) >= MIN_LENGTH)))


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
    yield from (settings.SECRET_KEY, settings.MODEL_KEY, settings.EMBEDDINGS_KEY)
    yield settings.DATABASES["default"].get("PASSWORD") or ""
    yield unquote(urlsplit(settings.REDIS_URL).password or "")
    yield from secret_values()


def _secrets() -> Iterator[str]:
    yield from configured_secrets()
    for connection in Connection.objects.exclude(sealed=""):
        with suppress(ToolError):  # No tool can use what cannot be unsealed.
            for secret in unseal(connection).values():
                yield from (secret, re.sub(r"(?i)^(bearer|basic|token) +", "", secret))
    for webhook in apps.get_model("notices", "Webhook").objects.all():
        with suppress(ToolError):
            yield from webhook.secrets()


@lru_cache(maxsize=1)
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
