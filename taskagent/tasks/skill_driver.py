"""The next move, from a skill."""

from approvals.models import Action
from memory import preferences
from memory.models import SkillVersion
from memory.skills import run
from taskagent.tasks.models import Step, Task
from taskagent.tasks.moves import Calls, End, HandOver, Move, Wanted
from taskagent.tasks.propose import folder_for, propose, tools_for
from taskagent.tasks.working_memory.recent import standing
from taskagent.tasks.working_memory.variables import result_of
from taskagent.tools import llm
from taskagent.tools.errors import ToolError


def next_move(task: Task, skill: SkillVersion) -> Move:
    steps = standing(task.history().with_actions())
    actions = [step.action for step in steps]
    try:
        done = [_done(step) for step in steps]
    except ToolError as error:
        return End(Task.Status.FAILED, str(error))
    match run.next_move(skill.definition, task.parameters, done, task.began_at):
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


def _done(step: Step) -> run.Done:
    action = step.action
    is_good = action.status == Action.Status.SUCCEEDED
    error = "" if is_good else action.error or f"The call was {action.status}. {action.comment}"
    return run.Done(action.tool, action.revision.args, result_of(step), error)


def _wanted(task: Task, call: run.Call) -> Wanted:
    args, used = preferences.fill(task.scope, call.tool, call.args, call.fixed)
    return Wanted(propose(tools_for(task), call.tool, args, folder_for(task)), call.step_id, call.why, used)
