"""What the card of an MCP server's or an outside agent's call promises of an undo."""

from collections.abc import Mapping
from dataclasses import replace

from approvals.inverse import Inverse, UndoOffer
from approvals.phrases import say
from approvals.proposal import Proposal
from approvals.undoability import Extent, Undoability, except_for, not_at_all
from taskagent.tools.undo.inverse.templates import ARGS, NoInverse, needs_result, places_read, value_at, worked_out

UNDECLARED = say("No call is declared that reverses it.")
DISTRUSTED = say("An override sets aside what its agent says of this tool, and so the undo that it declared.")
NOT_OFFERED = say("Its agent has not said that it runs undos.")


def with_inverse(proposal: Proposal, declared: Mapping[str, Inverse], *, is_outside: bool = False) -> Proposal:
    """Gives the proposal the inverse that holds for it, if any. Overrides must have been applied."""
    offer, admins = proposal.undo_offer, declared.get(proposal.call.tool)
    if offer is None:
        return proposal.promising(not_at_all(NOT_OFFERED)) if admins and is_outside else proposal
    if proposal.problem or proposal.facts.changes_nothing:
        return replace(proposal, inverse=None)
    inverse = admins or offer.declared
    promised = proposal.promising(_claim(proposal, offer, inverse) if inverse else not_at_all(UNDECLARED))
    return replace(promised, inverse=None if promised.undoability.extent == Extent.NOT else inverse)


def _claim(proposal: Proposal, offer: UndoOffer, inverse: Inverse) -> Undoability:
    if inverse.is_agents and proposal.is_overruled:
        return not_at_all(DISTRUSTED)
    if not inverse.is_agents and inverse.tool == offer.lacks:
        return not_at_all(say("The tool that would reverse it, {tool}, is not available.", tool=inverse.tool))
    values = {ARGS: dict(proposal.judged_call.args)}
    try:
        for path in places_read(inverse.args):
            if path[0] == ARGS:
                value_at(values, path)
        worked_out({name: one for name, one in inverse.args.items() if not needs_result(one)}, values)
    except NoInverse as lack:
        return not_at_all(lack.args[0])
    return except_for(
        [say("Its inverse does not reverse this: “{leaves}”", leaves=inverse.leaves)] if inverse.leaves else []
    )
