"""What is known of a tool whose undo is being declared: from its server's listing, or else from its latest call."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import Any

from approvals.analysis import Call
from approvals.models import Action
from approvals.rules.overrides import examine
from bounded.schemas import Schema
from taskagent.pages.tools import parameters
from taskagent.tasks.models import Step
from taskagent.tasks.models.step import StepQuerySet
from taskagent.tasks.working_memory.variables import result_of
from taskagent.tools.catalogue import available_tools
from taskagent.tools.config import Config
from taskagent.tools.errors import ToolError
from taskagent.tools.mcp.names import is_served
from taskagent.tools.mcp.pool import McpTool

MAX_PLACES = 60
MAX_DEPTH = 4


def served_tools(config: Config) -> dict[str, McpTool]:
    return {name: tool for name, tool in available_tools(config).items() if isinstance(tool, McpTool)}


@dataclass
class KnownTool:
    name: str
    listed: McpTool | None  # if one of our own servers has it

    @cached_property
    def latest(self) -> Step | None:
        """Its latest call that succeeded."""
        steps = Step.objects.filter(action__tool=self.name, action__status=Action.Status.SUCCEEDED)
        return _latest(steps, self.name)

    @cached_property
    def schema(self) -> Schema | None:
        if self.listed:
            return self.listed.schema
        step = _latest(Step.objects.filter(action__tool=self.name, action__revisions__schema__isnull=False), self.name)
        return step.action.revision.schema if step else None

    @cached_property
    def values(self) -> dict[str, Any]:
        """The `args` and `result` of its latest call, with placeholders for credentials. A large result may be gone."""
        if not self.latest:
            return {}
        args = {"args": self.latest.action.revision.judged_args}
        try:
            return args | {"result": result_of(self.latest)}
        except ToolError:
            return args

    @property
    def result_schema(self) -> Schema | None:
        return self.listed.result_schema if self.listed else None

    def places(self, root: str) -> list[str]:
        """The dotted paths that its `args` or its `result` are known to have."""
        schema = self.schema if root == "args" else self.result_schema
        declared = [one.name.replace("[]", ".0") for one in parameters(schema or {})]
        return list(dict.fromkeys([*declared, *islice(_places_in(self.values.get(root), "", MAX_DEPTH), MAX_PLACES)]))

    def only_sends(self, config: Config) -> bool:
        """Whether a call like its latest would count as a send, under today's overrides."""
        call = Call(self.name, self.values.get("args", {}))
        if described := self.listed or (self.latest.action if self.latest else None):
            call = replace(call, description=described.description, annotations=described.annotations)
        return examine(call, overrides=config.rulebook.overrides)[1].only_sends


def _latest(steps: StepQuerySet, tool: str) -> Step | None:
    """Leaves out the calls of a built-in tool of the same name."""
    steps = steps if is_served(tool) else steps.filter(caller__isnull=False)
    return steps.with_actions().order_by("-action_id").first()


def _places_in(value: Any, prefix: str, depth: int) -> Iterator[str]:
    parts = value.items() if isinstance(value, Mapping) else enumerate(value[:1]) if isinstance(value, list) else ()
    for name, part in parts if depth else ():
        yield f"{prefix}{name}"
        yield from _places_in(part, f"{prefix}{name}.", depth - 1)
