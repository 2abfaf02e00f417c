"""The next move, from a model."""

from django.utils.translation import gettext_lazy as _

from approvals.values import storable
from taskagent.tasks.models import Task
from taskagent.tasks.moves import Calls, End, Move, TryLater, Wanted
from taskagent.tasks.prompt import build_prompt
from taskagent.tasks.propose import propose, tools_for
from taskagent.tools import llm
from taskagent.tools.errors import PassingFault, ToolError
from taskagent.tools.folder import Folder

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
    if not reply.calls:
        return End(Task.Status.SUCCEEDED, reply.text, reply)
    folder, reason = Folder(task.pk), storable(reply.text)
    proposals = [(propose(tools, call.tool, call.args, folder), storable(call.id)[:200]) for call in reply.calls]
    return Calls([Wanted(proposal, label, reason) for proposal, label in proposals], reply)
