"""What the loop needs from any tool, built in or served over MCP."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

from approvals.analysis import Facts, Kind
from approvals.proposal import Destination
from taskagent.tools.folder import Folder

Args = dict[str, Any]


@dataclass(frozen=True)
class Inspection:
    """What a tool can tell about a call without making it."""

    facts: Facts | None = None  # None leaves it to the general analysis
    preview: dict[str, Any] | None = None  # its "kind" says how a card shows it
    files: dict[str, str] = field(default_factory=dict)  # name to SHA-256, from Folder.pin


@dataclass(frozen=True)
class Grant:
    """What the gate let through, beside the arguments."""

    folder: Folder  # pinned files read as they were when the call was inspected
    facts: Mapping[str, Any]  # Facts.as_json() of the approved revision; a tool must not do more than they say
    preview: Mapping[str, Any] | None = None
    step_id: int = 0  # the same at each attempt, so a tool can tell a retry from a new call


@dataclass(frozen=True)
class Repertoire:
    """All that `inspect` can report, for saying what the rules will do before there is a call."""

    kinds: Collection[Kind]  # a call has one of these
    further_kinds: Collection[Kind] = ()  # and any of these
    has_flags: bool = False


class Tool(ABC):
    name: str
    description: str
    schema: dict[str, Any]
    annotations: Mapping[str, Any] = {}
    source = "built-in"
    server_instructions = ""  # what its MCP server says about how to use its tools
    repertoire: Repertoire | None = None
    stays_in_task = False  # it only writes to the task or its team, so it is given placeholders and not credentials

    def inspect(self, args: Args, folder: Folder) -> Inspection:
        """Has no side effect. Raises ToolError if the call cannot work, so that nobody is asked about it."""
        return Inspection()

    def destination(self, args: Args) -> Destination | None:
        """Where a call that has passed `inspect` goes, if it leaves taskagent through a connection or a server."""
        return None

    @abstractmethod
    def run(self, args: Args, grant: Grant) -> Any:
        """Returns JSON, or raises a ToolError. The arguments fit the schema. A built-in tool's have its defaults."""
