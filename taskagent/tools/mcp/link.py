"""A server's tools, which outlast the sessions that reach it."""

import threading
from time import monotonic
from typing import Any

from taskagent.tools.errors import PassingFault, SignInNeeded
from taskagent.tools.mcp.names import introduced, tool_names
from taskagent.tools.mcp.server import Server
from taskagent.tools.mcp.session import Session

PATIENCE_SECONDS = 15.0
RETRY_SECONDS = 10.0


class Link:
    """While a server is down its last known tools stay, so that a call waits for it and is not refused as unknown."""

    def __init__(self, server: Server, patience: float | None = None) -> None:
        self.server = server
        self.recognised_with: object = None  # its tools and the servers, when it was last compared with known ones
        self._lock = threading.Lock()
        self._session = Session(server)
        self._retired = False
        self._last_problem: str | None = None
        self._needed_sign_in = False
        self._retry_at = monotonic() + RETRY_SECONDS
        self._patient_until = monotonic() + (patience or PATIENCE_SECONDS)
        self._listing: list[dict[str, Any]] = []
        self._tools: dict[str, dict[str, Any]] = {}

    def tools(self) -> dict[str, dict[str, Any]]:
        """Each as the server lists it, under the name that models see."""
        self._refresh()
        return self._tools

    def known(self) -> dict[str, dict[str, Any]]:
        """The tools as last heard of. This neither waits nor connects."""
        with self._lock:
            if (listing := self._session.listing) is not None and listing is not self._listing:
                self._adopt(listing)
            return self._tools

    def problems(self) -> list[str]:
        session = self._refresh()
        if session.settled.is_set():
            return [session.problem] if session.problem else session.left_out
        return [self._last_problem or f"{self.server} has not answered yet."]

    def notes(self) -> list[str]:
        return self._session.notes()

    def instructions(self, seconds: float = 0) -> str:
        """The server's own, if it has started within that time."""
        self._session.settled.wait(seconds)
        return self._session.instructions

    def needs_sign_in(self) -> bool:
        return self._needed_sign_in if not self._session.settled.is_set() else self._session.needs_sign_in

    def refusal(self, problem: str) -> SignInNeeded | PassingFault:
        """For a call that cannot be sent, because the server has that problem."""
        if self.needs_sign_in():
            return SignInNeeded(problem)
        return PassingFault(problem, max(0, self._retry_at - monotonic()))

    def call(self, tool: str, args: dict[str, Any]) -> dict[str, Any]:
        session = self._current()
        if session.over and session.problem:
            raise self.refusal(session.problem)
        return session.call(tool, args)

    def retire(self) -> None:
        with self._lock:
            self._retired = True
            self._session.close()

    def _refresh(self) -> Session:
        """Only the first attempt is waited for, and not for long."""
        session = self._current()
        session.settled.wait(max(0, self._patient_until - monotonic()))
        self._patient_until = 0
        self.known()
        return session

    def _current(self) -> Session:
        with self._lock:
            ended = self._session
            had_worked = ended.listing is not None
            if ended.over and not self._retired and (had_worked or monotonic() >= self._retry_at):
                self._last_problem, self._needed_sign_in = ended.problem, ended.needs_sign_in
                self._retry_at = monotonic() + RETRY_SECONDS
                self._session = Session(self.server)
            return self._session

    def _adopt(self, listing: list[dict[str, Any]]) -> None:
        by_name = {listed["name"]: listed for listed in listing}
        names = tool_names(self.server.name, by_name)  # of them all, so that a switch renames no other tool
        self._listing = listing
        self._tools = {name: introduced(by_name[own]) for own, name in names.items() if self.server.offers(own)}
