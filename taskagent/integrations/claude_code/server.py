from urllib.parse import urlencode

from taskagent.integrations.client import Action, Client, Json

PATIENCE = 3  # seconds, since someone is watching the terminal
MAX_LISTED = 50


class Server(Client):
    """Each event has a process of its own, which must look up what earlier ones did."""

    def __init__(self) -> None:
        super().__init__(patience=PATIENCE)

    def open_task_of(self, session: str) -> Json | None:
        return next(iter(self._list("tasks", key=session)), None)

    def awaiting_outcome(self, key: str) -> tuple[Action, list[str]] | None:
        """The action, and the kinds of thing that it does."""
        for found in self._list("actions", key=key):
            if found["status"] in ("running", "unknown", "cancelled"):  # a subagent's read can outlast its turn
                return _action(found), found["facts"]["kinds"]
        return None

    def unreported_reads(self, task: int) -> list[Action]:
        running = self._list("actions", task=task, status="running", limit=MAX_LISTED)
        return [_action(found) for found in running if set(found["facts"]["kinds"]) <= {"read", "secret"}]

    def has_unstarted(self, task: int) -> bool:
        return any(self._list("actions", task=task, status=status) for status in ("pending", "approved"))

    def _list(self, name: str, **filters: object) -> list[Json]:
        return list(self._run(self._fetch(f"/{name}?{urlencode({'limit': 1} | filters)}"))["items"])


def _action(found: Json) -> Action:
    return Action(found["id"], found["task"], found["status"], found["tool"], found["args"])
