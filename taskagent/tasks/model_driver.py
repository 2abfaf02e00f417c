"""The next move, from a model."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from approvals.proposal import Proposal
from approvals.values import storable
from taskagent.tasks import guards
from taskagent.tasks.in_hand import InHand
from taskagent.tasks.models import Task
from taskagent.tasks.moves import Calls, End, Move, Stuck, TryLater, Wanted
from taskagent.tasks.phrases import say
from taskagent.tasks.propose import folder_for, propose, tools_for, unrunnable
from taskagent.tasks.rights import Rights
from taskagent.tasks.vault import conceal
from taskagent.tasks.working_memory.digest import fold_if_due
from taskagent.tasks.working_memory.notes import note_of
from taskagent.tasks.working_memory.prompt import build_prompt
from taskagent.tasks.working_memory.variables import resolve
from taskagent.tools import llm
from taskagent.tools.errors import PassingFault, ToolError
from taskagent.tools.llm.conversation import Reply, ToolCall
from taskagent.tools.mcp import mcp_problems
from taskagent.tools.tool import Tool

NO_MODEL = say(
    "No skill covers this goal, and no model is set. An admin can add one under Settings, Connections. "
    "Or set TASKAGENT_MODEL to provider:name, with the provider's key in TASKAGENT_MODEL_KEY."
)


def next_move(in_hand: InHand) -> Move:
    task = in_hand.task
    if not llm.has_model():
        return End(Task.Status.FAILED, NO_MODEL)
    note = note_of(task)
    watched = in_hand.turns_after(min(note.folded_through, task.step_count - guards.WATCHED_STEPS))
    if trouble := guards.trouble(task, watched):
        return Stuck(trouble)
    turns = [turn for turn in watched if turn.steps[0].number > note.folded_through]
    if fold := fold_if_due(task, note, turns):
        return fold
    tools = in_hand.tools or tools_for(task)
    try:
        reply = llm.ask(build_prompt(task, note, turns, list(tools.values())), Rights.of(task).tier)
    except PassingFault as fault:
        return TryLater(str(fault), fault.retry_after)
    except ToolError as error:
        return End(Task.Status.FAILED, str(error))
    reply = replace(reply, text=conceal(task, reply.text))
    warnings = (
        []
        if task.model_calls
        else [say("Some tools are unavailable. {problem}", problem=problem) for problem in mcp_problems()]
    )
    if reply.calls:
        return Calls(list(_wanted(task, reply, tools)), reply=reply, warnings=warnings)
    if not reply.text.strip():
        return TryLater(say("The model's reply was empty."), reply=reply)
    return End(Task.Status.SUCCEEDED, reply.text, reply=reply, warnings=warnings)


def _wanted(task: Task, reply: Reply, tools: Mapping[str, Tool]) -> Iterator[Wanted]:
    """All calls are inspected before any runs, so one that looked at a file which an earlier one changes is stale."""
    changed: set[str] = set()
    for call in reply.calls:
        proposal, given = _propose(task, call, tools)
        seen = {*proposal.files, *(proposal.facts.paths if proposal.preview else ())}
        if stale := [name for name in changed if name in seen or name in proposal.problem]:
            problem = f"An earlier call in the same reply changes {stale[0]}. Make this call again now that it has run."
            proposal = replace(proposal, problem=problem)
        changed |= proposal.facts.paths & proposal.facts.targets
        yield Wanted(proposal, storable(call.id)[:200], storable(reply.text), given=given)


def _propose(task: Task, call: ToolCall, tools: Mapping[str, Tool]) -> tuple[Proposal, Any]:
    """The gate sees what references resolve to. With it come the arguments as written, where they differ."""
    try:
        args = resolve(task.pk, call.args)
    except ToolError as error:
        return unrunnable(call.tool, call.args, str(error)), None
    return propose(tools, call.tool, args, folder_for(task)), None if args == call.args else storable(call.args)
