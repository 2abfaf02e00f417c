"""What a member's call really read: whether a claimed value is in it, and what tells it from other sources."""

import json
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from hashlib import sha256
from typing import Any

from taskagent.tasks.models import Step
from taskagent.tasks.working_memory.variables import result_of
from taskagent.teams.plan.crosscheck import Passage
from taskagent.tools.errors import ToolError

CONTENT = {"read_file": "content", "http_fetch": "body"}  # the rest of these tools' results only describes it
SHORTEST_COPY = 200  # characters. Two services may well give the same short answer.


class Reading:
    def __init__(self, step: Step, sources: set[str]) -> None:
        self._step = step
        self.sources = sources

    @cached_property
    def passage(self) -> Passage:
        return Passage(self._content)

    @cached_property
    def origins(self) -> set[str]:
        """The places that it read, and digests of what they held. Readings that share one are not independent."""
        return self.sources | {digest[:16] for digest in self._digests()}

    def _digests(self) -> Iterator[str]:
        action, content = self._step.action, self._content
        if action.revision.files:
            yield from action.revision.files.values()
            return
        text = content if isinstance(content, str) else json.dumps(content, sort_keys=True)
        if action.tool == "read_file" or len(text) >= SHORTEST_COPY:
            yield sha256(text.encode()).hexdigest()
            yield sha256(" ".join(text.split()).encode()).hexdigest()
        if action.tool == "read_file" and self._result and len(text) < self._result["length"]:
            yield f"{self._result['length']} long"  # other pages of a copy have other text

    @cached_property
    def _content(self) -> Any:
        part = CONTENT.get(self._step.action.tool)
        return self._result.get(part) if part and isinstance(self._result, dict) else self._result

    @cached_property
    def _result(self) -> Any:
        with suppress(ToolError):  # it has been purged
            return result_of(self._step)
        return None
