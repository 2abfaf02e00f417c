"""The next move, from a skill."""

from approvals.models import Action
from memory.fingerprints import schema_fingerprint
from memory.plan import Plan, with_preferences
from memory.skills import run
from taskagent.tasks.in_hand import InHand
from taskagent.tasks.models import Step, Task
from taskagent.tasks.moves import Again, Calls, End, HandOver, Move, Wanted
from taskagent.tasks.phrases import say
from taskagent.tasks.propose import folder_for, look_again, propose, tools_for
from taskagent.tasks.working_memory.recent import standing
from taskagent.tasks.working_memory.variables import result_of
from taskagent.tools.errors import ToolError

Status = Action.Status


def next_move(in_hand: InHand) -> Move:
    task = in_hand.task
    plan = in_hand.plan = in_hand.plan or task.skill_plan()
    try:
        history = _history(in_hand)
    except ToolError as error:
        return End(Task.Status.FAILED, str(error))
    if not history and (misfit := _misfit(task, plan)):
        return misfit
    done, now = [one for _, one in history], task.local_now
    match plan.next_move(done, now):
        case run.Call() as call:
            return Calls([_wanted(task, plan, call)])
        case run.Finished(result):
            return End(Task.Status.SUCCEEDED, result)
        case run.Abstain() as stop:
            return _stop(stop, plan.part_that_stops(done, now), history[-1][0] if history else None)


def _history(in_hand: InHand) -> list[tuple[Step, run.Done]]:
    """Reads only the steps that are new to this worker. A rerun has its original's number, and stands in for it."""
    known = in_hand.done
    newest = max((step.pk for step, _ in known.values()), default=0)
    for step in standing(in_hand.task.history().filter(pk__gt=newest).with_actions()):
        known[step.number] = step, _done(step)
    return [known[number] for number in sorted(known)]


def _done(step: Step) -> run.Done:
    action = step.action
    is_good = action.status == Status.SUCCEEDED
    error = "" if is_good else action.error or f"The call was {action.status}. {action.comment}"
    is_barred = action.status not in (Status.SUCCEEDED, Status.FAILED)
    return run.Done(action.tool, action.revision.args, result_of(step), error, rejected=is_barred)


def _misfit(task: Task, plan: Plan) -> HandOver | None:
    """Why the tools are not those that the skill was made for, found before it has done anything."""
    reached = [(part, plan.definitions[name]) for part in plan.names for name in plan.reach(part)]
    tied = [(part, tie) for part, skill in reached for tie in skill.tools.items()]
    tools = tools_for(task) if tied else {}
    for part, (name, fingerprint) in tied:
        if name not in tools:
            return HandOver(say("The skill needs the tool {name}, which this agent does not have.", name=name))
        if schema_fingerprint(tools[name].schema) != fingerprint:
            return HandOver(
                say("The tool {name} has changed its arguments since the skill was made.", name=name), fault_of=part
            )
    return None


def _wanted(task: Task, plan: Plan, call: run.Call) -> Wanted:
    args, used = with_preferences(call, task.scope)
    proposal = propose(tools_for(task), call.tool, args, folder_for(task))
    return Wanted(proposal, call.step_id, call.why, used, skill_id=plan.versions[call.skill].pk)


def _stop(stop: run.Abstain, part: str, last: Step | None) -> Move:
    """A call that never ran is no fault of the skill's. If it was rejected, that is counted by itself."""
    if last is None or last.action.status == Status.SUCCEEDED:
        return HandOver(stop.reason, fault_of=part if stop.is_fault else "")
    if last.action.status == Status.REJECTED:
        return HandOver(stop.reason, step_id=last.pk)
    if last.questions.filter(purpose=Step.Purpose.SKILL, action__status=Status.SUCCEEDED).exists():
        return Again(last.pk, look_again(last))
    is_fault = stop.is_fault and last.action.status == Status.FAILED
    return HandOver(stop.reason, fault_of=part if is_fault else "", step_id=last.pk if stop.is_fault else None)
