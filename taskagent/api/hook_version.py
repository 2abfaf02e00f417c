"""Turns away a Claude Code hook that is too old. A downloaded hook is not upgraded with the server."""

import re

from django.conf import settings
from django.core.exceptions import ValidationError
from django.http import HttpRequest

from taskagent.integrations import claude_code

HOOK = re.compile(rf"{claude_code.USER_AGENT}/(\d{{1,9}})")


def require_current_hook(request: HttpRequest) -> None:
    """For new prompts and calls only, so that the outcome of a call under way is still recorded."""
    hook = HOOK.fullmatch(request.headers.get("User-Agent", ""))
    if hook and int(hook[1]) < claude_code.OLDEST_VERSION:
        raise ValidationError(
            f"This hook is version {hook[1]}, and the server needs version {claude_code.OLDEST_VERSION} or later. "
            f"Download it again from {settings.PUBLIC_URL}/connect, or upgrade taskagent on this machine."
        )
