"""Proposes the undo of an MCP server's or an outside agent's call, as an ordinary call of its inverse tool."""

from collections.abc import Iterator
from dataclasses import replace

from django.core.exceptions import ValidationError

from approvals.analysis import Call
from approvals.inverse import Inverse, UndoOffer
from approvals.masking import masked
from approvals.phrases import say
from approvals.proposal import Destination, Proposal
from approvals.scrutiny import Scrutiny, argument_of
from approvals.sources.source import Origin, Source
from approvals.sources.tracing import trace
from taskagent.tasks.engine.gate.propose import folder_for, propose, propose_outside, unrunnable
from taskagent.tasks.engine.gate.scrutiny import seen_in
from taskagent.tasks.engine.undo import records
from taskagent.tasks.engine.undo.inverse_record import KIND, KeptCall
from taskagent.tasks.engine.undo.tool import MOVED
from taskagent.tasks.engine.vault import Vault, scanned
from taskagent.tasks.models import Step
from taskagent.tools import destinations
from taskagent.tools.config import Config
from taskagent.tools.errors import ToolError
from taskagent.tools.mcp.names import start_of_names
from taskagent.tools.mcp.pool import LastListed
from taskagent.tools.undo.inverse.templates import RESULT, dotted, is_constant, needs_result, path_of


def has_inverse(original: Step) -> bool:
    return (kept := records.kept_for(original)) is not None and kept.kind == KIND


def propose_inverse(original: Step, vault: Vault, *, is_put_off: bool) -> Proposal:
    """No server is contacted. `vault` is the undo's, and is given the credentials that the call passes on."""
    inverse = original.action.revision.promised_inverse
    assert inverse, "only a call that was promised an inverse has a record of one"
    try:
        call = KeptCall(**records.load(original).content)
        found = _of_agent(original, call) if original.caller_id else _of_server(original, call, vault, is_put_off)
    except ToolError as error:
        return unrunnable(inverse.tool, {}, error.args[0])
    except ValidationError as error:
        return unrunnable(inverse.tool, {}, " ".join(masked(error.messages)))
    vault.add(call.secrets)
    if found.problem:
        return found
    return replace(found, sources=list(_sources(original, inverse, call, found)), concerns=[])


def _of_server(original: Step, call: KeptCall, vault: Vault, is_put_off: bool) -> Proposal:
    name, server = _same_server(vault.config, Destination(**original.action.revision.destination), call.tool)
    tool = LastListed(Call(name, {}, call.description, call.annotations), call.schema or {}, server, UndoOffer())
    return propose(vault.config, {name: tool}, name, call.exact_args, folder_for(original.task), is_put_off=is_put_off)


def _same_server(config: Config, went_to: Destination, tool: str) -> tuple[str, Destination]:
    """The tool's name and its server as they are now, which differ if the server has been renamed."""
    servers, start = config.mcp.servers, start_of_names(went_to.name)
    same = [one for one in map(destinations.of_server, servers) if one.digest == went_to.digest]
    if same and tool.startswith(start) and all(server.name != went_to.name for server in servers):
        tool, went_to = start_of_names(same[0].name) + tool.removeprefix(start), same[0]
    if destinations.of_server_now(config, went_to, tool) == went_to:
        return tool, went_to
    if went_to in same:
        raise ToolError(say("The tool that would reverse it, {tool}, is not available.", tool=tool))
    raise ToolError(MOVED)


def _of_agent(original: Step, call: KeptCall) -> Proposal:
    agent = original.caller
    if not (agent and agent.is_active and agent.tokens.exists()):
        raise ToolError(say("Only {agent} can run its undo, and that account has no working token.", agent=agent))
    offer = original.action.revision.offered_undo or UndoOffer()
    further = offer.declared.undo if offer.declared and offer.declared.tool == call.tool else None
    made = Call(call.tool, call.exact_args, call.description, call.annotations, original.action.cwd)
    return scanned(propose_outside(made, call.schema, UndoOffer(offer.runner, further)))


def _sources(original: Step, inverse: Inverse, call: KeptCall, proposal: Proposal) -> Iterator[Source]:
    """A value from the first call's arguments keeps its source. One from its result is a field of that step."""
    earlier = {one.value: one for one in Scrutiny.of(original.action.revision).sources}
    shown, today = replace(proposal.call, args=masked(dict(call.args))), original.task.local_now.date()
    for found in trace(shown, proposal.facts, today, [], lambda forms: ()):
        argument = argument_of(found, call.args)
        template, source = inverse.args.get(argument), replace(found, may_be_prose=False)
        path = path_of(template)
        if is_constant(template):
            yield source if inverse.is_agents else replace(source, origin=Origin.PERSON)
        elif same := None if path and path[0] == RESULT else earlier.get(source.value):
            same = replace(seen_in(original.task_id, same), task=same.task or original.task_id)
            yield replace(same, path=source.path, is_part=source.is_part, is_target=source.is_target)
        elif needs_result(template):
            within = (dotted(path[1:]) + source.path.removeprefix(argument)).strip(".") if path else ""
            yield replace(source, origin=Origin.FIELD, task=original.task_id, step=original.number, place=within)
