"""What a call to any other tool does, from its annotations, name, description and arguments together."""

from approvals.analysis.facts import CHANGES, READ, SWEEPING, Call, Facts, Kind, unknown
from approvals.analysis.limits import TOO_LARGE, TooLargeError
from approvals.analysis.tools.arguments import Evidence, read_arguments
from approvals.analysis.tools.wording import (
    Name,
    described_change,
    describes_a_read,
    leads_with_a_change,
    offers_a_read,
)

__all__ = ["analyse_tool"]


def analyse_tool(call: Call) -> Facts:
    name = Name.of(call.tool)
    try:
        evidence = read_arguments(call, name)
    except TooLargeError:
        return TOO_LARGE
    facts = _tool_facts(call, name, evidence) | evidence.facts
    return facts | Facts.of(targets=evidence.subjects) if facts.kinds & CHANGES and not facts.targets else facts


def _tool_facts(call: Call, name: Name, evidence: Evidence) -> Facts:
    """What the tool does, whatever its arguments may add."""
    hints = call.annotations
    if hints.get("readOnlyHint") is True:
        return READ
    if name.only_runs and evidence.has_code and not leads_with_a_change(call.description):
        return READ  # its hints describe the worst that it could be given, and the code says what it was given
    if evidence.selects_a_read and name.may_dispatch and offers_a_read(call.description):
        return READ
    if kind := name.change or described_change(call.description):
        return SWEEPING if name.sweeps else Facts.of(kind)
    if hints.get("readOnlyHint") is False or hints.get("destructiveHint") is True:
        return Facts.of(Kind.WRITE)
    if evidence.operations and not evidence.selects_a_read and name.words[:1] != ("get",):
        return unknown(call.tool)
    if name.reads or (name.is_neutral and describes_a_read(call.description)):
        return Facts.of(Kind.SECRET) if name.names_a_secret else READ
    return unknown(call.tool)
