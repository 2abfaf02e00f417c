"""Markup that many readers share."""

from collections.abc import Callable, Hashable, Mapping
from typing import Any

from django.template.loader import render_to_string
from django.utils.safestring import SafeString
from django.utils.translation import get_language


class Drawings:
    """Renders a template once for each key and language.

    It is given no request, so a template knows nothing of its reader but what the context says. The key must tell apart
    any two contexts that would look different. Times are left to times.js, and live.js fills in the CSRF token.
    """

    def __init__(self) -> None:
        self._drawn: dict[Hashable, SafeString] = {}

    def draw(self, template: str, key: Hashable, context: Callable[[], Mapping[str, Any]]) -> SafeString:
        if (name := (template, get_language(), key)) not in self._drawn:
            self._drawn[name] = render_to_string(template, {"csrf_token": "blank", **context()})
        return self._drawn[name]
