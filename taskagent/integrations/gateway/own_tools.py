"""Recall and note. Every other tool has two underscores in its name, so none can take their place."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from taskagent.integrations.gateway import answers
from taskagent.integrations.gateway.answers import Answer
from taskagent.integrations.gateway.session import Session
from taskagent.integrations.gateway.sessionless import Sessionless

Caller = Session | Sessionless


@dataclass(frozen=True)
class OwnTool:
    name: str
    description: str
    argument: str
    annotations: dict[str, bool]
    work: Callable[[Caller, str], str]

    @property
    def listed(self) -> dict[str, Any]:
        schema = {"type": "object", "properties": {self.argument: {"type": "string"}}, "required": [self.argument]}
        annotations = self.annotations | {"openWorldHint": False}
        return {"name": self.name, "description": self.description, "inputSchema": schema, "annotations": annotations}

    def run(self, session: Caller, args: dict[str, Any]) -> Answer:
        if not isinstance(text := args.get(self.argument), str) or not text.strip():
            return answers.failure(f"{self.name} needs some text as {self.argument}.")
        return answers.success(self.work(session, text))


def _recall(session: Caller, query: str) -> str:
    memories = session.client.recall(query, task=session.task())
    return "\n".join(f"- ({item['kind']}) {item['text']}" for item in memories) or "Nothing is remembered about that."


def _note(session: Caller, text: str) -> str:
    if isinstance(session, Sessionless):
        return "Not noted: there is no task to add it to, as your client sends no Taskagent-Session header."
    session.client.note(session.task(), text)
    return "Noted."


RECALL = OwnTool(
    "recall",
    "Look up the team's preferences, facts and lessons from earlier corrections. Give what you are about to do.",
    "query",
    {"readOnlyHint": True},
    _recall,
)
NOTE = OwnTool(
    "note",
    "Add a note to this task's timeline, for the people who approve and review it: a plan, a finding or a reason.",
    "text",
    {"destructiveHint": False},
    _note,
)
OWN_TOOLS = {tool.name: tool for tool in (RECALL, NOTE)}
