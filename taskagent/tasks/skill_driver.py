"""The next move, from a skill."""

from approvals.models import Action
from memory import preferences
from memory.models import SkillVersion
from memory.scope import Scope
from memory.skills import run
from taskagent.tasks.models import Task
from taskagent.tasks.moves import Calls, End, HandOver, Move, Wanted
from taskagent.tasks.propose import propose, tools_for
from taskagent.tools import llm
from taskagent.tools.folder import Folder


def next_move(task: Task, skill: SkillVersion) -> Move:
    # A rerun has its original's number, and stands in for it.
    actions = list({step.number: step.action for step in task.steps.filter(purpose="").with_actions()}.values())
    match run.next_move(skill.definition, task.parameters, [_done(action) for action in actions], task.created_at):
        case run.Call() as call:
            return Calls([_wanted(task, call)])
        case run.Finished(result):
            return End(Task.Status.SUCCEEDED, result)
        case run.Abstain(reason) if llm.has_model():
            return HandOver(reason)
        case run.Abstain(reason) if actions and actions[-1].status == Action.Status.REJECTED:
            return End(Task.Status.CANCELLED, f"The call of {actions[-1].tool} was rejected. {actions[-1].comment}")
        case run.Abstain(reason):
            return End(Task.Status.FAILED, reason)


def _done(action: Action) -> run.Done:
    is_good = action.status == Action.Status.SUCCEEDED
    error = "" if is_good else action.error or f"The call was {action.status}. {action.comment}"
    return run.Done(action.tool, action.revision.args, action.result, error)


def _wanted(task: Task, call: run.Call) -> Wanted:
    args, used = preferences.fill(Scope(task.requester_id, task.type_name), call.tool, call.args, call.fixed)
    return Wanted(propose(tools_for(task), call.tool, args, Folder(task.pk)), call.step_id, call.why, used)
