from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any

from approvals.analysis import Call, Facts
from approvals.analysis.coding.project import LINKS
from approvals.arguments import with_defaults
from approvals.masking import NO_SCAN, Scan
from approvals.values import fingerprint


@dataclass(frozen=True)
class Destination:
    """The database, mail server, web host or MCP server that a call goes to."""

    kind: str
    name: str  # of its connection or server
    address: str  # for people, with no credential in it
    digest: str  # of every setting that decides where the call lands, and as whom

    def as_json(self) -> dict[str, str]:
        return asdict(self)


@dataclass(frozen=True)
class Proposal:
    """A call with all that was found out about it, ready to become a revision."""

    call: Call
    facts: Facts
    schema: Mapping[str, Any] | None = None
    preview: Mapping[str, Any] | None = None
    files: Mapping[str, str] = field(default_factory=dict)
    destination: Destination | None = None
    problem: str = ""  # why it cannot run at all
    is_analysed: bool = False  # the facts come from analysis, which heeds annotations, and not from a built-in tool
    is_overruled: bool = False  # an admin's override applies to its tool
    stays_in_task: bool = False  # its tool only writes to the task, and is given placeholders
    written: Mapping[str, Any] | None = None  # its arguments as written, if they name credentials by placeholder
    shown: Mapping[str, Any] | None = None  # its args, facts and preview with placeholders, if they hold credentials
    scan: Scan = field(default=NO_SCAN, repr=False)  # of its arguments, made before its task was locked

    @cached_property
    def judged_call(self) -> Call:
        """`call` is what is sent. Rules also see the defaults that its tool will apply."""
        return completed(self.call, self.schema)

    @property
    def fingerprint(self) -> str:
        """Spelling out a default does not make another call of it."""
        return fingerprint(self.call.tool, self.judged_call.args)

    @property
    def trusted_call(self) -> Call:
        return without_hints(self.judged_call) if self.is_overruled else self.judged_call

    @property
    def is_repeatable(self) -> bool:
        return self.facts.read_only or self.trusted_call.annotations.get("idempotentHint") is True


def completed(call: Call, schema: Mapping[str, Any] | None) -> Call:
    return replace(call, args=with_defaults(call.args, schema))


def without_hints(call: Call) -> Call:
    """A tool that has to be overruled is not believed to be idempotent either. Links stay, as they only add caution."""
    return replace(call, annotations={name: value for name, value in call.annotations.items() if name == LINKS})
