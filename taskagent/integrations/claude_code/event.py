import json
from typing import BinaryIO, NamedTuple, Self

from taskagent.integrations.client import Json

MAX_BYTES = 64 * 2**20


class Event(NamedTuple):
    """What Claude Code says has happened, or is about to."""

    fields: Json

    @classmethod
    def read(cls, stream: BinaryIO) -> Self:
        content = stream.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise ValueError(f"The event is larger than {MAX_BYTES // 2**20} MB.")
        try:
            fields = json.loads(content)
        except (ValueError, RecursionError) as error:
            raise ValueError(f"The event is not JSON: {error}") from None
        if not isinstance(fields, dict):
            raise ValueError("The event is not a JSON object.")
        return cls(fields)

    @property
    def name(self) -> str:
        return self.required("hook_event_name")

    @property
    def session(self) -> str:
        return f"claude-code:{self.required('session_id')}"

    @property
    def key(self) -> str:
        return f"{self.session}:{self.required('tool_use_id')}"

    @property
    def tool(self) -> str:
        return self.required("tool_name")

    @property
    def args(self) -> Json:
        if not isinstance(args := self.fields.get("tool_input"), dict):
            raise ValueError("The event needs tool_input, as an object.")
        return args

    def required(self, name: str) -> str:
        if not isinstance(value := self.fields.get(name), str) or not value:
            raise ValueError(f"The event needs {name}, as text.")
        return value

    def prose(self, name: str, limit: int) -> str:
        """An optional text, without what the server cannot store."""
        text = str(self.fields.get(name) or "").replace("\0", "").encode(errors="replace").decode().strip()
        return text if len(text) <= limit else f"{text[: limit - 1]}…"

    def answer(self, **output: object) -> Json:
        return {"hookSpecificOutput": {"hookEventName": self.name, **output}}
