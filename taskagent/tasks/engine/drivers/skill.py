"""The next move from a skill, and what becomes of a task whose skill cannot go on."""

from dataclasses import dataclass

from approvals.models import Action
from approvals.phrases import say, with_masks
from memory.library import health
from memory.library.plan import Plan, with_preferences
from memory.models import SkillUse
from memory.skills import run
from taskagent.tasks.engine import guards, questions
from taskagent.tasks.engine.drivers import Driver
from taskagent.tasks.engine.gate.propose import folder_for, look_again, propose, tools_for
from taskagent.tasks.engine.lifecycle import end, hand_over
from taskagent.tasks.engine.moves import Again, Calls, End, HandOver, Move, OverBudget, Wanted
from taskagent.tasks.engine.recall import give
from taskagent.tasks.engine.skills import fit
from taskagent.tasks.engine.skills.pinning import MAX_ADVICE
from taskagent.tasks.engine.task_jobs import LEARN
from taskagent.tasks.engine.vault import secrets_of_call
from taskagent.tasks.models import LockedTask, Step, Task
from taskagent.tasks.working_memory.recent import PastStep, clip, past_steps
from taskagent.tasks.working_memory.variables import whole_result
from taskagent.tools import llm
from taskagent.tools.errors import ToolError

Status = Action.Status
ADVICE = (
    "A skill took the first steps, and stopped. Go on from there. Its calls that succeeded have taken effect: "
    "do not make them again. Why it stopped, which may quote a tool: "
)


@dataclass
class Progress:
    """How far a task's skill has got."""

    plan: Plan
    walk: run.Walk
    last: PastStep | None = None


class SkillDriver(Driver):
    progress: Progress | None = None

    def next_move(self, task: Task) -> Move:
        if guards.spent(task):
            return OverBudget()
        if undone := task.undone_steps().first():
            return HandOver(say("Step {number} was undone, and the next steps may rest on it.", number=undone.number))
        try:
            progress = self._catch_up(task)
        except ToolError as error:
            return End(Task.Status.FAILED, str(error))
        if progress.last is None and (misfit := _misfit(task, progress.plan)):
            return misfit
        match progress.walk.move:
            case run.Call() as call:
                return _make(task, progress.plan, call)
            case run.Finished(result):
                return End(Task.Status.SUCCEEDED, result)
            case run.Abstain() as stop:
                last = progress.last and task.history().with_actions().get(pk=progress.last.pk)
                return _stop(stop, progress.plan.part_that_stops(progress.walk), last or None)

    def _catch_up(self, task: Task) -> Progress:
        """Gives the skill only the steps that are new to it.

        It starts over after a rerun of an earlier one, or if it was given a rerun that had not settled yet.
        """
        if (progress := self.progress) and (last := progress.last) and last.status not in Action.OPEN:
            new = past_steps(task.history().filter(pk__gt=last.pk))
            if all(step.number > last.number for step in new):
                for step in new:
                    progress.walk.advance(_done(task, step))
                    progress.last = step
                return progress
        plan, steps = progress.plan if progress else task.skill_plan(), past_steps(task.history())
        walk = plan.walk(task.local_now, [_done(task, step) for step in steps])
        self.progress = Progress(plan, walk, steps[-1] if steps else None)
        return self.progress


def _done(task: Task, step: PastStep) -> run.Done:
    error = "" if step.status == Status.SUCCEEDED else step.error or f"The call was {step.status}. {step.comment}"
    is_barred = step.status not in (Status.SUCCEEDED, Status.FAILED)
    return run.Done(step.tool, step.args, whole_result(task.pk, step.result), error, rejected=is_barred)


def _misfit(task: Task, plan: Plan) -> HandOver | None:
    """Why a skill's calls do not fit this agent's tools, found before it has done anything."""
    tied = [(part, name) for part in plan.names for name in plan.reach(part) if plan.definitions[name].tools]
    tools = tools_for(task) if tied else {}
    return next(filter(None, (fit.misfit(plan, part, name, tools) for part, name in tied)), None)


def _make(task: Task, plan: Plan, call: run.Call) -> Calls | HandOver:
    filled, used = with_preferences(call, task.scope, task.goal)
    if isinstance(filled, run.Abstain):
        return HandOver(filled.reason, memories=used)
    proposal = propose(task.config, tools_for(task), call.tool, filled.args, folder_for(task))
    return Calls([Wanted(proposal, call.step_id, call.why, used, skill_id=plan.versions[call.skill].pk)])


def call_behind(step: Step) -> run.Call | None:
    """The call as our own skill worked it out for this step, before any preference or edit."""
    task = step.task
    if step.skill_id is None or task.is_outside or not task.skill_parts:
        return None
    earlier = past_steps(task.history().filter(number__lt=step.number))
    move = task.skill_plan().next_move([_done(task, one) for one in earlier], task.local_now)
    return move if isinstance(move, run.Call) and move.tool == step.action.tool else None


def _stop(stop: run.Abstain, part: str, last: Step | None) -> Move:
    """The move when the skill cannot go on. Only a call that ran and failed, or a failed check, counts as its fault."""
    if last is None or last.action.status == Status.SUCCEEDED:
        return HandOver(stop.reason, fault_of=part if stop.is_fault else "")
    if last.action.status == Status.REJECTED:
        return HandOver(stop.reason, step_id=last.pk)
    if last.questions.filter(purpose=Step.Purpose.SKILL, action__status=Status.SUCCEEDED).exists():
        return Again(last.pk, look_again(last))
    is_fault = stop.is_fault and last.action.status == Status.FAILED
    return HandOver(stop.reason, fault_of=part if is_fault else "", step_id=last.pk if stop.is_fault else None)


def take_over(task: LockedTask, move: HandOver) -> None:
    """Hands the task to the model. If there is none, a person is asked."""
    step = task.history().with_actions().filter(pk=move.step_id).first() if move.step_id else None
    reason = with_masks(move.reason, secrets_of_call(task, step.action.revision) if step else ())
    _blame(task, move.fault_of, reason)
    if llm.has_model(task.config):
        task.skill_advice = clip(ADVICE + reason, MAX_ADVICE)
        hand_over(task, reason)
        give(task, list(move.memories))
    elif step and _is_plain_no(task, step):
        end(
            task,
            Task.Status.CANCELLED,
            say("The call of {tool} was rejected. {comment}", tool=step.action.tool, comment=step.action.comment),
        )
    else:
        questions.ask_about_skill(task, clip(reason, MAX_ADVICE), step)


def _blame(task: LockedTask, name: str, reason: str) -> None:
    LEARN.set_due(task)
    if name and (use := SkillUse.objects.filter(task_id=task.pk, skill__name=name).first()):
        health.judge_use(use, SkillUse.Outcome.FAULT, reason)


def _is_plain_no(task: Task, step: Step) -> bool:
    """Whether a person has just said no and nothing is left half done, so that there is nothing more to ask."""
    is_refused = step.action.revision.decisions.filter(approved=False).exists()
    return is_refused and not task.history().effects()
