"""The questions that the engine itself asks people, and what their answers do."""

from collections.abc import Mapping
from typing import Any

from approvals import gate
from approvals.analysis import Call, Facts
from approvals.analysis import Kind as FactKind
from approvals.models import Action
from approvals.phrases import all_of, say, sentences, with_masks
from approvals.proposal import Proposal
from taskagent.accounts.models import Account
from taskagent.tasks.engine import guards
from taskagent.tasks.engine.drivers import driver_of
from taskagent.tasks.engine.gate.present import place_of, present
from taskagent.tasks.engine.gate.propose import propose_again
from taskagent.tasks.engine.journal import Kind, describe, record
from taskagent.tasks.engine.lifecycle import end, take_instruction, with_each_member, withdraw
from taskagent.tasks.engine.undo.inverse_record import keep_without_result
from taskagent.tasks.engine.undo.records import is_promised
from taskagent.tasks.engine.undo.settling import tell_of_smaller_record
from taskagent.tasks.engine.undone import mark_undone
from taskagent.tasks.engine.vault import secrets_of_call
from taskagent.tasks.models import LockedTask, Step, Task
from taskagent.tasks.working_memory import notes
from taskagent.tools.builtin.ask_person import ASK_PERSON

HAPPENED = say("It happened")
DID_NOT_HAPPEN = say("It did not happen")
RUN_AGAIN = say("It did not happen: run it again")
CONTINUE = say("Continue")
RETRY = say("Try again")
INSTRUCT = say("Follow my instruction")
STOP = say("Stop the task")
STOPPING = {STOP: say("The task ends here, and nothing more runs.")}
# The comment on a stuck task is an instruction, and that on a disagreement is a ruling.
ASKED_ABOUT: dict[str, str] = {
    Step.Purpose.BUDGET: "the spent budget",
    Step.Purpose.OUTCOME: "the unknown outcome of step {number}",
    Step.Purpose.CONTRADICTION: "the late outcome of step {number}",
    Step.Purpose.SKILL: "a skill that could not go on",
    Step.Purpose.SUBTASK: "a failed subtask",
}


def ask(
    task: LockedTask, purpose: str, question: str, options: dict[str, str], about: Step | None = None, **place: Any
) -> Step:
    """Asks a person, as a call of ask_person. `options` maps each label to what choosing it does."""
    question = with_masks(question, secrets_of_call(task, about.action.revision) if about else ())
    args = {"question": question, "options": [{"label": label, "pros": does} for label, does in options.items()]}
    proposal = Proposal(Call(ASK_PERSON.name, args), Facts.of(FactKind.READ), ASK_PERSON.schema)
    # It uses up no step, and comes ahead of any that have not run.
    number = about.number if about else task.step_count
    return present(task, proposal, purpose=purpose, about=about, number=number, turn=number, **place)


def ask_what_happened(task: LockedTask, step: Step) -> None:
    question = say(
        "Did {call} take effect? {error} Check at its destination.",
        call=describe(step.action),
        error=step.action.phrase(step.action.error),
    )
    options = {HAPPENED: say("It counts as having succeeded.")}
    if is_promised(step) and not step.action.undoes_id:
        advice = say("Only this answer allows an undo, so choose it even if just a part took effect.")
        options[HAPPENED] = sentences(options[HAPPENED], advice)
    if task.has_ended or task.is_outside:
        options[DID_NOT_HAPPEN] = say("It counts as having failed.")
    else:
        options |= {RUN_AGAIN: say("The same call comes to the inbox once more.")} | STOPPING
        if _holds_up_an_undo(step):
            options[STOP] = sentences(options[STOP], say("You are asked again, since an undo needs the answer."))
    ask(task, Step.Purpose.OUTCOME, question, options, about=step)


def _holds_up_an_undo(step: Step) -> bool:
    """Whether no undo can be asked for, of it or of the call that it reverses, until its outcome is known."""
    return step.action.status == Action.Status.UNKNOWN and bool(is_promised(step) or step.action.undoes_id)


def tell_of_contradiction(task: LockedTask, step: Step, said: str) -> None:
    """Tells people that a late outcome contradicts the answer that one of them gave."""
    for rerun in task.steps.filter(action__repeats=step.action, action__status__in=Action.UNSTARTED):
        withdraw(task, rerun, say("The first attempt turned out to have succeeded."))
    question = say(
        "{call} {failed_or_succeeded} after all, against the answer that was given. Check its effects.",
        call=describe(step.action),
        failed_or_succeeded=said,
    )
    options = {CONTINUE: say("The task goes on, knowing this.")}
    ask(task, Step.Purpose.CONTRADICTION, question, options | STOPPING, about=step)


def ask_for_budget(task: LockedTask, spent: Mapping[str, str]) -> None:
    question = say("The task has reached its budget of {limits}. Should it go on?", limits=all_of(spent.values()))
    question = sentences(question, *guards.caveats(task))
    options = {CONTINUE: say("It gets its agent's budget once more.")}
    ask(task, Step.Purpose.BUDGET, question, options | STOPPING, spent_limits=list(spent))


def ask_for_help(task: LockedTask, trouble: str) -> None:
    """Asks what a stuck task should do. A member fails instead, since its team may have someone else."""
    if task.is_member:
        end(task, Task.Status.FAILED, with_masks(trouble))
        return
    options = {RETRY: say("It goes on as it is."), INSTRUCT: say("It goes on, with what you write below.")}
    ask(task, Step.Purpose.STUCK, say("{trouble} What should it do?", trouble=trouble), options | STOPPING)


def ask_about_skill(task: LockedTask, reason: str, step: Step | None) -> None:
    question = say("The skill cannot go on, and there is no model to take over. {reason}", reason=reason)
    if task.is_member:
        end(task, Task.Status.FAILED, question)
        return
    can_rerun = step is not None and step.action.status != Action.Status.REJECTED
    retry = (
        say("The call is made again.") if can_rerun else say("The model takes over, if an admin has set one by then.")
    )
    ask(task, Step.Purpose.SKILL, question, {RETRY: retry} | STOPPING, about=step)


def act_on(task: LockedTask, question: Step, answer: str, by: Account) -> None:
    comment = question.action.comment.strip()
    if remark := _remark(question, answer, comment, by):
        _pass_on(task, remark)
    if answer == STOP:
        if not task.has_ended:
            end(task, Task.Status.CANCELLED, say("Stopped by {by}. {comment}", by=by, comment=comment), actor=by)
        if question.purpose == Step.Purpose.OUTCOME and question.about and _holds_up_an_undo(question.about):
            ask_what_happened(task, question.about)
    elif question.purpose == Step.Purpose.BUDGET:
        for name in question.spent_limits:
            setattr(task, name, getattr(task, name) + getattr(task.agent, name))
    elif question.purpose == Step.Purpose.STUCK:
        task.trusted_through = task.step_count
        if comment:
            take_instruction(task, by, comment)
    elif question.purpose == Step.Purpose.OUTCOME and (step := question.about):
        _settle_unknown(task, step, by, happened=answer == HAPPENED)
        if answer == RUN_AGAIN and not task.has_ended:
            present(task, propose_again(step.action), reason=step.action.reason, repeats=step, **place_of(step))
    else:
        driver_of(task).on_answer(task, question, answer, by)


def remarks_in(task: Task) -> list[str]:
    """What people have written so far beside their answers to the engine's questions."""
    answers = task.events.filter(kind=Kind.ANSWERED, step__purpose__in=ASKED_ABOUT).select_related("step", "actor")
    remarks = (_remark(one.step, one.data["answer"], one.data["comment"], one.actor) for one in answers if one.step)
    return list(filter(None, remarks))


def _remark(question: Step, answer: str, comment: str, by: Account | None) -> str:
    """A comment, as a model is told of it."""
    if question.purpose not in ASKED_ABOUT or answer == STOP or comment.strip() in ("", answer):
        return ""
    about = ASKED_ABOUT[question.purpose].format(number=question.number)
    return f"{by}, asked about {about}, chose “{answer}” and said: {comment.strip()}"


def _pass_on(task: LockedTask, remark: str) -> None:
    """Unlike an instruction, it does not take the task from its skill."""
    if not (task.has_ended or task.is_outside):
        notes.add_instruction(task, remark)
        with_each_member(task, lambda member: _pass_on(member, remark))


def _settle_unknown(task: LockedTask, step: Step, by: Account, *, happened: bool) -> None:
    if happened:
        words = say("The tool's answer was lost, but {by} confirmed that the call took effect.", by=by)
        gate.finish(step.action, result=words)
        record(task, Kind.SUCCEEDED, words, step=step, actor=by)
        keep_without_result(step)
        tell_of_smaller_record(task, step)
        mark_undone(task, step)
    else:
        words = say("The tool's answer was lost, and {by} found that the call did not take effect.", by=by)
        gate.finish(step.action, error=words)
        record(task, Kind.FAILED, words, step=step, actor=by)
