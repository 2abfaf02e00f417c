"""Asking a model. The libraries take seconds to import, so they load on first use."""

import threading
from contextlib import suppress
from typing import TYPE_CHECKING

from taskagent.tools.errors import ToolError
from taskagent.tools.llm.conversation import Prompt, Reply
from taskagent.tools.llm.stand_in import stand_in
from taskagent.tools.llm.tiers import Endpoint, endpoint_for
from taskagent.tools.models import Connection

if TYPE_CHECKING:
    from taskagent.tools.llm.provider import Provider

TIMEOUT_SECONDS = 300.0
PROBE_SECONDS = 30.0

# Two threads that enter a package's circular imports at once can each see the other's half-made modules.
_importing = threading.Lock()


def ask(prompt: Prompt, tier: str = "strong") -> Reply:
    """Makes one request. Raises PassingFault if another may work, and otherwise ToolError."""
    if script := stand_in.get():
        return script(prompt)
    return open_provider(endpoint_for(tier)).ask(prompt, TIMEOUT_SECONDS)


def probe(connection: Connection) -> str:
    return probe_endpoint(Endpoint.from_connection(connection))


def probe_endpoint(endpoint: Endpoint) -> str:
    """Says what answered, or raises a ToolError that says what is wrong."""
    open_provider(endpoint).ask(Prompt("This is a connection test.", "Reply with the word OK."), PROBE_SECONDS)
    return f"{endpoint} answered."


def warm_up() -> None:
    """Loads the model's libraries and sends nothing. What is wrong with its settings is for the first task to say."""
    with suppress(ToolError):
        open_provider(endpoint_for("strong"))


def open_provider(endpoint: Endpoint) -> "Provider":
    with _importing:
        from taskagent.tools.llm.provider import provider_for

        return provider_for(endpoint)
