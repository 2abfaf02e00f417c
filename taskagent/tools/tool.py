"""What the loop needs from any tool, built in or served over MCP."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

from approvals.analysis import Facts, Kind
from approvals.inverse import Inverse, UndoOffer
from approvals.proposal import Breach, Destination
from approvals.undoability import Undoability
from approvals.width import Counts
from taskagent.tools.folder import Folder
from taskagent.tools.images.pictures import Picture
from taskagent.tools.undo.record import Keep

Args = dict[str, Any]

READS = {Kind.READ, Kind.SECRET}
CHANGES = {Kind.WRITE, Kind.DELETE}


@dataclass(frozen=True)
class Inspection:
    """What a tool can tell about a call without making it."""

    facts: Facts | None = None  # None leaves it to the general analysis
    preview: dict[str, Any] | None = None  # its "kind" says how a card shows it
    files: dict[str, str] = field(default_factory=dict)  # name to SHA-256, from Folder.pin
    breach: Breach | None = None
    undoability: Undoability | None = None  # None if the tool keeps no record of such a call


@dataclass(frozen=True)
class Grant:
    """What a tool is given, beside the arguments, for a call that the gate let through."""

    folder: Folder  # pinned files read as they were when the call was inspected
    facts: Mapping[str, Any]  # Facts.as_json() of the approved revision; a tool must not do more than they say
    preview: Mapping[str, Any] | None = None
    step_id: int = 0  # the same at each attempt, so a tool can tell a retry from a new call
    images: list[Picture] = field(default_factory=list)  # a tool adds those that it returns, for the model to see
    permits: Callable[[Counts], bool] | None = None  # whether a SQL write may keep these counts; else its preview says
    overruns: list[str] = field(default_factory=list)  # a tool adds how it went past its grant, if that has to stay
    keep: Keep = field(default=lambda record: None)  # a tool calls it before its change is final


@dataclass(frozen=True)
class PossibleFacts:
    """Everything that a tool's `inspect` can report. It lets pages predict the rules' verdict before any call."""

    kinds: Collection[Kind]  # a call has one of these
    further_kinds: Collection[Kind] = ()  # and any of these
    has_flags: bool = False
    counts_rows: bool = False  # of a write
    keeps_records: bool = True  # if not, none of its changes can be undone


class Tool(ABC):
    name: str
    description: str
    schema: dict[str, Any]
    annotations: Mapping[str, Any] = {}
    source = "built-in"
    is_core = False  # if every model that may use it is offered it
    keywords = ""  # a goal with one of these words is offered it, and a search finds it by them
    found_with: tuple[str, ...] = ()  # the tools that a search for it gives too, as each search may cost a cache miss
    server_instructions = ""  # what its MCP server says about how to use its tools
    may_read_any_file = False  # and not only those that its inspection names
    may_change_any_file = False
    possible_facts: PossibleFacts | None = None
    stays_in_task = False  # if it only writes to the task or its team; it then gets placeholders for credentials

    def inspect(self, args: Args, folder: Folder) -> Inspection:
        """Analyses a call with no side effect. Raises ToolError if it cannot work, so that nobody is asked."""
        return Inspection()

    def destination(self, args: Args) -> Destination | None:
        """The connection or server that an inspected call goes to. None if it stays inside taskagent."""
        return None

    def undo_offer(self, declared: Inverse | None) -> UndoOffer | None:
        """Whether its server could be given the inverse call that an admin declares. None for a tool of our own."""
        return None

    def fell_short(self, result: Any) -> bool:
        """Whether the result of a call that succeeded says that its work was not done."""
        return False

    @abstractmethod
    def run(self, args: Args, grant: Grant) -> Any:
        """Makes the call, and returns JSON or raises ToolError.

        The arguments fit the schema. For a built-in tool, the schema's defaults have been filled in.
        """


def knows_undo(tool: Tool, facts: Facts) -> bool:
    """Whether `facts.undo` is right for these facts of a call, though the tool has not inspected it."""
    return facts.has_fixed_undo or (tool.possible_facts is not None and not tool.possible_facts.keeps_records)


def only_reads(grant: Grant) -> bool:
    """Whether the call was allowed as a read. It then runs with no right to write, in case the analysis was wrong."""
    return set(grant.facts["kinds"]) <= READS
