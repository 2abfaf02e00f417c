"""Finds out all about a call before the gate sees it. Tools may look at the world here, so no transaction is open.

What admins have ruled is applied later, under the lock: see `verdict.as_ruled`.
"""

import logging
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from django.conf import settings
from django.core.exceptions import ValidationError
from django.utils import translation

from approvals import gate
from approvals.analysis import Call, Facts, Flag, Kind, analyse
from approvals.analysis.coding import edit_preview
from approvals.arguments import Misfit, conform, with_defaults
from approvals.inverse import UndoOffer
from approvals.masking import filled, placeholders_in
from approvals.models import Action, Revision
from approvals.phrases import Phrase, restored, say, wording_of
from approvals.proposal import Destination, Preview, Proposal, completed
from approvals.values import abridged, canonical, require_few_values, require_storable, storable
from approvals.width import Counts, counts_in, raised_to, tried_counts, width_of
from taskagent.tasks.engine.drivers import driver_of
from taskagent.tasks.engine.find_tools import FindTools
from taskagent.tasks.engine.rights import Rights
from taskagent.tasks.engine.undo.state import restores
from taskagent.tasks.engine.undo.tool import Undo
from taskagent.tasks.engine.vault import Vault, problem_with_secrets, scanned
from taskagent.tasks.models import Step, Task
from taskagent.tasks.working_memory.tools import FORMER_NAMES, ReadVariable, UpdateNote
from taskagent.tools import destinations
from taskagent.tools.builtin.ask_person import ASK_PERSON
from taskagent.tools.catalogue import available_tools, built_in
from taskagent.tools.config import Config
from taskagent.tools.errors import ToolError
from taskagent.tools.folder import Folder
from taskagent.tools.mcp.names import is_served
from taskagent.tools.mcp.pool import LastListed
from taskagent.tools.models import Connection
from taskagent.tools.search import nearest_names
from taskagent.tools.tool import Inspection, Tool

OWN_TOOLS = (ASK_PERSON, UpdateNote(), ReadVariable())  # every agent has these
OWN_TOOL_NAMES = {FindTools.name, *FORMER_NAMES, *(tool.name for tool in OWN_TOOLS)}
MAX_KEPT = 20_000  # characters of the arguments of a call that cannot run
logger = logging.getLogger(__name__)


def tools_for(task: Task) -> dict[str, Tool]:
    allowed = available_tools(task.config, Rights.of(task))
    own = (*OWN_TOOLS, FindTools(allowed, task.offer), *driver_of(task).extra_tools(task))
    return allowed | {tool.name: tool for tool in own}


def folder_for(task: Task, pinned: Mapping[str, str] | None = None) -> Folder:
    return Folder(task.pk, pinned or {}, task.agent.paths, Rights.of(task).paths)


def gets_defaults(tool: str, *, is_outside: bool) -> bool:
    """Whether a call's missing arguments are filled in from its schema. Only those of our own tools are.

    Another's tool may take an argument that is left out to mean "leave it as it is".
    """
    return tool == ASK_PERSON.name or not (is_outside or is_served(tool))


def fitted(tool: str, args: Any, schema: Mapping[str, Any] | None, *, is_outside: bool = False) -> dict[str, Any]:
    """The arguments to show and to send."""
    given = conform(args, schema)
    return with_defaults(given, schema) if gets_defaults(tool, is_outside=is_outside) else given


@translation.override(settings.LANGUAGE_CODE)  # its problem and preview are stored, whoever's request asks for them
def propose(
    config: Config, tools: Mapping[str, Tool], name: str, args: Any, folder: Folder, *, is_put_off: bool = False
) -> Proposal:
    """Inspects a call by our own agent. One that cannot run is a proposal too, so that it gets its step and its error.

    Placeholders are filled in first, so that the tool and the rules judge the call that would run. Of a call that
    `is_put_off`, only the arguments are checked.
    """
    try:
        require_few_values(args, "args")
    except ValidationError as error:
        return unrunnable(name, abridged(args, MAX_KEPT // 4), " ".join(error.messages))
    secrets, written = {}, None
    if name in tools and not tools[name].stays_in_task and isinstance(args, dict) and placeholders_in(storable(args)):
        vault = Vault(Task.objects.get(pk=folder.task_id))
        try:
            require_storable(args, "args")
            vault.require_known(args)
        except ValidationError as error:
            return unrunnable(name, args, " ".join(error.messages))
        secrets, written = vault.secrets, args
    exact = filled(args, secrets) if written else args
    proposal = replace(_inspected(config, tools, name, exact, None if is_put_off else folder), written=written)
    problem = proposal.problem or ("" if is_put_off else problem_with_secrets(proposal, secrets))
    return scanned(replace(proposal, problem=problem, is_put_off=is_put_off))


@translation.override(settings.LANGUAGE_CODE)
def _inspected(config: Config, tools: Mapping[str, Tool], name: str, args: Any, folder: Folder | None) -> Proposal:
    tool = tools.get(name)
    if tool is None:
        nearest = ", ".join(nearest_names(name, tools))
        return unrunnable(name, args, f"There is no tool named {name}." + (nearest and f" The nearest: {nearest}."))
    try:
        call = Call(name, fitted(name, args, tool.schema), tool.description, tool.annotations)
        found = tool.inspect(dict(call.args), folder) if folder else Inspection(Facts.of(Kind.UNKNOWN))
        destination = tool.destination(dict(call.args))
    except ValidationError as error:
        why = error.phrase if isinstance(error, Misfit) else " ".join(error.messages)
        return unrunnable(name, args, say("The arguments do not fit {tool}. {why}", tool=name, why=why))
    except ToolError as error:
        return unrunnable(name, args, config.scrub(_words_of(error)))
    except Exception as error:
        logger.exception("Inspecting a call of %s failed", name)
        return unrunnable(name, args, config.scrub(f"{name} broke while checking the call: {error!r}"))
    preview = found.preview and config.scrub(found.preview)
    facts = found.facts or analyse(completed(call, tool.schema))
    proposal = Proposal(call, facts, tool.schema, preview, found.files, destination).promising(found.undoability)
    proposal = replace(proposal, undo_offer=tool.undo_offer(config.inverses.get(name)))
    breach = found.breach and replace(found.breach, why=config.scrub(found.breach.why))
    return replace(proposal, breach=breach, is_analysed=found.facts is None, stays_in_task=tool.stays_in_task)


def propose_outside(call: Call, schema: Mapping[str, Any] | None = None, offer: UndoOffer | None = None) -> Proposal:
    """Inspects a call that an outside agent will run. It has a preview only if it is an edit that states its change."""
    schema = ASK_PERSON.schema if call.tool == ASK_PERSON.name else schema
    call = replace(call, args=fitted(call.tool, call.args, schema, is_outside=True))
    facts = analyse(completed(call, schema))
    return Proposal(call, facts, schema, edit_preview(call), undo_offer=offer, is_analysed=True)


def propose_edit(step: Step, args: Any) -> Proposal:
    """Inspects a person's edit of a call, in which placeholders stand for credentials."""
    require_few_values(args, "args")
    revision = step.action.revision
    if not step.task.is_outside:
        tools = {tool.name: tool} if (tool := _last_listed(step)) else tools_for(step.task)
        proposal = propose(step.task.config, tools, step.action.tool, args, folder_for(step.task, revision.files))
        return replace(proposal, based_on=revision)
    vault, as_text = Vault(step.task), placeholders_in(revision.exact.args)
    vault.require_known(list(placeholders_in(args) - as_text))
    exact = filled(args, {one: secret for one, secret in vault.secrets.items() if one not in as_text})
    proposal = propose_outside(replace(gate.call_of(step.action), args=exact), revision.schema, revision.offered_undo)
    return replace(proposal, written=None if exact == args else args, based_on=revision)


def look_again(step: Step) -> Proposal:
    """Inspects the same call again, against the world as it is now."""
    call, revision = gate.call_of(step.action), step.action.revision
    if revision.is_unreadable:
        return unrunnable(call.tool, call.args, "Its credentials were stored under another secret key.")
    if step.task.is_outside:
        found = propose_outside(call, revision.schema, revision.offered_undo)
    else:
        found = _inspected(
            step.task.config, tools_for(step.task), call.tool, call.args, folder_for(step.task, revision.files)
        )
    # Reading would find too few again, and other people might then be asked for the lower count, for ever.
    if (tried := tried_counts(revision.preview)) and step.action.status in (*Action.UNSTARTED, Action.Status.RUNNING):
        found = counted_at_least(found, tried) if counts_alike(found, revision) else found
    return scanned(replace(found, written=_as_written(revision), based_on=revision))


def counts_alike(look: Proposal, revision: Revision) -> bool:
    """Whether both count the same changes in the same database, so that a figure for one is a figure for the other."""
    is_same_place = (look.destination and look.destination.as_json()) == revision.destination
    return is_same_place and counts_in(look.preview).keys() == counts_in(revision.preview).keys()


def counted_at_least(proposal: Proposal, found: Counts) -> Proposal:
    return with_preview(proposal, raised_to(proposal.preview or {}, found))


def with_preview(proposal: Proposal, preview: Preview | None) -> Proposal:
    return replace(proposal, preview=preview, facts=replace(proposal.facts, width=width_of(preview)))


def with_secrets_checked(task: Task, look: Proposal) -> Proposal:
    """Gives a call that was put off the check of its credentials, which needs the facts of an inspection."""
    problem = look.problem or problem_with_secrets(look, Vault(task).secrets)
    return replace(look, problem=problem)


def as_last_listed(step: Step) -> Proposal | None:
    """Inspects a call to an MCP server by the tool's listing when it was presented. Nothing is contacted.

    It gives None for any other call, and if the server is gone or the task may no longer use the tool.
    """
    if not (tool := _last_listed(step)):
        return None
    stored = propose_again(step.action)
    facts = replace(analyse(stored.judged_call), recorded=stored.facts.recorded)
    return replace(stored, facts=facts, destination=tool.server, is_analysed=True)


def destination_now(step: Step) -> Destination | None:
    """Where the call would go now, if anywhere. Nothing is contacted."""
    task, name = step.task, step.action.tool
    tool = (
        Undo(task.config)
        if restores(step.action)
        else _last_listed(step) or built_in(task.config, name, Rights.of(task))
    )
    with suppress(ToolError):
        return tool.destination(step.action.revision.exact.args) if tool else None
    return None


def propose_again(action: Action) -> Proposal:
    """The same call, as it was stored. Unlike `look_again` it asks no tool, so it may run under a lock."""
    revision = action.revision.exact
    facts, written = Facts.from_json(revision.facts), _as_written(action.revision)
    destination = Destination(**revision.destination) if revision.destination else None
    call = gate.call_of(action)
    proposal = Proposal(call, facts, revision.schema, revision.preview, revision.files, destination)
    proposal = replace(proposal, undo_offer=revision.offered_undo, inverse=revision.promised_inverse)
    return replace(proposal, undo_gaps=revision.undoability.gaps, written=written, based_on=action.revision)


def as_unrunnable(proposal: Proposal, problem: str) -> Proposal:
    found = unrunnable(proposal.call.tool, proposal.call.args, problem)
    return scanned(replace(found, written=proposal.written, based_on=proposal.based_on))


def unrunnable(name: str, args: Any, problem: str) -> Proposal:
    kept = storable(args if isinstance(args, dict) else {"unparsed": args})
    if len(text := canonical(kept)) > MAX_KEPT:
        kept = {"cut_short": text[:MAX_KEPT]}
    problem = restored(storable(problem), wording_of(problem))
    return Proposal(Call(storable(name)[:200], kept), Facts.of(Kind.UNKNOWN), problem=problem)


def _words_of(error: ToolError) -> str:
    """Its message, as a phrase if it is one."""
    return error.args[0] if error.args and isinstance(error.args[0], Phrase) else str(error)


def _as_written(revision: Revision) -> dict[str, Any] | None:
    return dict(revision.args) if Flag.CREDENTIAL in revision.facts["flags"] else None


def _last_listed(step: Step) -> LastListed | None:
    revision = step.action.revision
    if not revision.destination or revision.destination["kind"] != Connection.Kind.MCP or revision.is_unreadable:
        return None
    server = destinations.of_server_now(step.task.config, Destination(**revision.destination), step.action.tool)
    if not server or not Rights.of(step.task).may_use(step.action.tool):
        return None
    return LastListed(gate.call_of(step.action), revision.schema, server, revision.offered_undo)
