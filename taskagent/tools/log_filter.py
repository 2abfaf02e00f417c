"""Keeps credentials out of the log.

A process can only leak what it has read, so this notes each connection as it is loaded and never queries. That makes
it safe on an event loop, in a broken transaction, and while the database is down.
"""

import logging
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from django.apps import apps
from django.db.models.signals import post_init
from django.dispatch import receiver

from taskagent.tools.errors import ToolError

if TYPE_CHECKING:  # Logging is set up before any model can be imported.
    from taskagent.tools.models import Connection

_met: dict[str, list[str]] = {}  # the credentials in each sealed text


class CredentialFilter(logging.Filter):
    def filter(self, record: logging.LogRecord) -> bool:
        if apps.models_ready:
            record.msg, record.args = without_credentials(_message(record)), None
            if record.exc_info:
                record.exc_text = without_credentials(logging.Formatter().formatException(record.exc_info))
        return True


def without_credentials(text: str) -> str:
    """Unlike `scrubber`, this also knows credentials that were tried and not saved, or have been replaced."""
    from approvals.masking import masked
    from taskagent.tools.scrub import configured_secrets, scrubber_of

    met = (secret for secrets in list(_met.values()) for secret in secrets)
    return str(masked(scrubber_of([*configured_secrets(), *met])(text)))


@receiver(post_init, sender="tools.Connection")
def _meet(instance: "Connection", **_signal: Any) -> None:
    from taskagent.tools.credentials import unseal

    sealed = vars(instance).get("sealed")  # Reading a deferred field would query.
    if sealed and sealed not in _met:
        with suppress(ToolError):
            _met[sealed] = list(unseal(instance).values())


def _message(record: logging.LogRecord) -> str:
    """What a filter raises reaches the code that logged, and the handler's own complaint would show the arguments."""
    try:
        return record.getMessage()
    except (TypeError, ValueError, KeyError):
        return f"{record.msg} {record.args!r}"
