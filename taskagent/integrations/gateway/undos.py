"""Runs the approved undos of calls that went through this gateway's servers."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from taskagent.integrations.client import Action, Client, GateError
from taskagent.integrations.gateway.calls import run_and_report
from taskagent.integrations.gateway.upstream import Upstream, UpstreamTool, runner_of
from taskagent.tools.mcp.session import Link

LOOK_SECONDS = 10.0
FINISH_SECONDS = 5.0  # for an undo that is under way when the gateway stops

logger = logging.getLogger(__name__)


@contextmanager
def running_undos(client: Client, upstream: Upstream) -> Iterator[None]:
    stopping = threading.Event()

    def look() -> None:
        while not stopping.is_set():
            try:
                run_approved(client, upstream, stopping)
            except GateError as error:  # calls meet it too, and tell the agent
                logger.debug("Undos could not be looked for: %s", error)
            except Exception:
                logger.exception("Running an undo broke")
            stopping.wait(LOOK_SECONDS)

    thread = threading.Thread(target=look, name="undos", daemon=True)
    thread.start()
    try:
        yield
    finally:
        stopping.set()
        thread.join(FINISH_SECONDS)


def run_approved(client: Client, upstream: Upstream, stopping: threading.Event) -> None:
    links = {runner_of(link.server): link for link in upstream.links}
    if not client.undos(*links):  # one request, however many servers there are
        return
    for runner, link in links.items():
        for action in client.undos(runner):
            if not stopping.is_set():
                with suppress(GateError):  # it is held, or another gateway was first
                    _run(client, link, action)


def _run(client: Client, link: Link, action: Action) -> None:
    """Leaves it unclaimed while its server is down, so that it runs once that is back."""
    listed = link.tools().get(action.tool)
    if not link.is_up():
        return
    claimed = client.claim(action, timeout=0)
    if listed:
        run_and_report(client, UpstreamTool(action.tool, listed, link), claimed)
    else:
        client.report(claimed, error=f"{link.server} has no tool {action.tool}.", status="failed")
