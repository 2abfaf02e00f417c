"""The next move, from a model."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from django.utils.translation import gettext_lazy as _

from approvals.values import storable
from taskagent.tasks.models import Task
from taskagent.tasks.moves import Calls, End, Move, TryLater, Wanted
from taskagent.tasks.prompt import build_prompt
from taskagent.tasks.propose import propose, tools_for
from taskagent.tools import llm
from taskagent.tools.errors import PassingFault, ToolError
from taskagent.tools.folder import Folder
from taskagent.tools.llm.conversation import Reply
from taskagent.tools.mcp import mcp_problems
from taskagent.tools.tool import Tool

NO_MODEL = _(
    "No skill covers this goal, and no model is set. An admin can add one under Settings, Connections. "
    "Or set TASKAGENT_MODEL to provider:name, with the provider's key in TASKAGENT_MODEL_KEY."
)


def next_move(task: Task) -> Move:
    if not llm.has_model():
        return End(Task.Status.FAILED, str(NO_MODEL))
    tools = tools_for(task)
    try:
        reply = llm.ask(build_prompt(task, list(tools.values())))
    except PassingFault as fault:
        return TryLater(str(fault), fault.retry_after)
    except ToolError as error:
        return End(Task.Status.FAILED, str(error))
    warnings = [] if task.model_calls else [f"Some tools are unavailable. {problem}" for problem in mcp_problems()]
    if reply.calls:
        return Calls(list(_wanted(reply, tools, Folder(task.pk))), reply, warnings)
    if not reply.text.strip():
        return TryLater("The model's reply was empty.")
    return End(Task.Status.SUCCEEDED, reply.text, reply, warnings)


def _wanted(reply: Reply, tools: Mapping[str, Tool], folder: Folder) -> Iterator[Wanted]:
    """All calls are inspected before any runs, so one that looked at a file which an earlier one changes is stale."""
    changed: set[str] = set()
    for call in reply.calls:
        proposal = propose(tools, call.tool, call.args, folder)
        seen = {*proposal.files, *(proposal.facts.paths if proposal.preview else ())}
        if stale := [name for name in changed if name in seen or name in proposal.problem]:
            problem = f"An earlier call in the same reply changes {stale[0]}. Make this call again now that it has run."
            proposal = replace(proposal, problem=problem)
        changed |= proposal.facts.paths & proposal.facts.targets
        yield Wanted(proposal, storable(call.id)[:200], storable(reply.text))
