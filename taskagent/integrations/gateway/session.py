"""One agent's conversation with the gateway, which is one task."""

import json
from contextlib import suppress
from typing import Any
from uuid import uuid4

from taskagent.integrations.client import Client, GateError
from taskagent.integrations.gateway.answers import Answer
from taskagent.integrations.gateway.gate import Call
from taskagent.integrations.gateway.holding import HeldCall, Notify, in_thread
from taskagent.integrations.gateway.upstream import UpstreamTool

MAX_UNANSWERED = 200


class Session:
    def __init__(self, client: Client, key: str, goal: str) -> None:
        self.client = client
        self._key = key
        self._goal = goal
        self._opened = False
        self._unanswered: dict[str, HeldCall] = {}

    def task(self) -> int:
        """Asked each time, since a person may have ended the last one."""
        task = self.client.open_task(self._goal, key=self._key)
        self._opened = True
        return task

    async def call(self, tool: UpstreamTool, args: dict[str, Any], hold: float, notify: Notify) -> Answer:
        if not self._opened:
            await in_thread(self.task)
        sameness = json.dumps([tool.name, args], sort_keys=True)
        held = self._unanswered.get(sameness)
        if held is None or held.answered:
            self._make_room()
            held = self._unanswered[sameness] = HeldCall(self.client, Call(tool, args, self._key, uuid4().hex))
        answer = await held.answer(hold, notify)
        if held.answered and self._unanswered.get(sameness) is held:
            del self._unanswered[sameness]
        return answer

    def end(self) -> None:
        """A task with a call under way stays open, for the outcome to arrive in."""
        if self._opened and not any(held.under_way for held in self._unanswered.values()):
            with suppress(GateError):
                self.client.finish(self.task(), result="The MCP session ended.")

    def _make_room(self) -> None:
        """The server still matches a retry to a forgotten call that is pending."""
        idle = [sameness for sameness, held in self._unanswered.items() if not held.under_way]
        for sameness in idle[:-MAX_UNANSWERED]:
            del self._unanswered[sameness]
