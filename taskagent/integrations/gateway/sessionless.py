"""HTTP callers that name no session. Nothing tells them apart, so each call is a task of its own."""

from typing import Any
from uuid import uuid4

from taskagent.integrations.client import Client
from taskagent.integrations.gateway import answers
from taskagent.integrations.gateway.answers import Answer
from taskagent.integrations.gateway.gate import Call
from taskagent.integrations.gateway.holding import HeldCall, Notify
from taskagent.integrations.gateway.upstream import UpstreamTool

MAX_TICKETS = 1000
KEEP_WAITING = {
    "name": "keep_waiting",
    "description": "Go on waiting for a call whose approval is pending, and get its result. Give the call's ticket.",
    "inputSchema": {"type": "object", "properties": {"ticket": {"type": "string"}}, "required": ["ticket"]},
    "annotations": {"idempotentHint": True},
}


class Sessionless:
    """Only the caller who made a call has its ticket, so nobody else can start it or get its result."""

    def __init__(self, client: Client) -> None:
        self.client = client
        self._held: dict[str, HeldCall] = {}

    def task(self) -> int | None:
        """They have none that outlasts a call."""
        return None

    async def call(self, tool: UpstreamTool, args: dict[str, Any], hold: float, notify: Notify) -> Answer:
        idle = [ticket for ticket, held in self._held.items() if not held.under_way]
        for forgotten in idle[:-MAX_TICKETS]:
            del self._held[forgotten]
        ticket = uuid4().hex
        held = self._held[ticket] = HeldCall(self.client, Call(tool, args, session="", key=ticket))
        answer = await held.answer(hold, notify)
        if held.answered:  # its ticket was never given out
            self._held.pop(ticket, None)
        return answer

    async def keep_waiting(self, ticket: object, hold: float, notify: Notify) -> Answer:
        if not (held := self._held.get(str(ticket))):
            return answers.failure(
                "No call has that ticket, perhaps as the gateway has restarted. Make the call again."
            )
        answer = await held.answer(hold, notify)
        if held.answered:  # should this answer be lost, the server has the outcome
            self._held[held.call.key] = HeldCall(self.client, held.call)
        return answer
