from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from approvals.analysis import Call, Facts
from approvals.values import fingerprint


@dataclass(frozen=True)
class Proposal:
    """A call with all that was found out about it, ready to become a revision."""

    call: Call
    facts: Facts
    schema: Mapping[str, Any] | None = None
    preview: Mapping[str, Any] | None = None
    files: Mapping[str, str] = field(default_factory=dict)
    problem: str = ""  # why it cannot run at all

    @property
    def fingerprint(self) -> str:
        return fingerprint(self.call.tool, self.call.args)
