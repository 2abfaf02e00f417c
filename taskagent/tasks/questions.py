"""What the runtime asks people, and what their answers do to the locked task."""

from collections.abc import Mapping

from approvals import gate
from approvals.masking import masked, secrets_in
from approvals.models import Action
from taskagent.accounts.models import Account
from taskagent.tasks import guards
from taskagent.tasks.journal import Kind, describe, record
from taskagent.tasks.lifecycle import close, end, take_instruction, withdraw
from taskagent.tasks.models import Step, Task
from taskagent.tasks.present import ask, place_of, present
from taskagent.tasks.propose import propose_again
from taskagent.tasks.teamwork import teamwork

HAPPENED = "It happened"
DID_NOT_HAPPEN = "It did not happen"
RUN_AGAIN = "It did not happen: run it again"
CONTINUE = "Continue"
RETRY = "Try again"
INSTRUCT = "Follow my instruction"
STOP = "Stop the task"
STOPPING = {STOP: "The task ends here, and nothing more runs."}


def ask_what_happened(task: Task, step: Step) -> None:
    question = f"Did {describe(step.action)} take effect? {step.action.error} Check at its destination."
    options = {HAPPENED: "It counts as having succeeded."}
    if task.has_ended or task.is_outside:
        options[DID_NOT_HAPPEN] = "It counts as having failed."
    else:
        options |= {RUN_AGAIN: "The same call comes to the inbox once more."} | STOPPING
    ask(task, Step.Purpose.OUTCOME, masked(question, secrets_in(step.action.revision.args)), options, about=step)


def tell_of_contradiction(task: Task, step: Step, said: str) -> None:
    for rerun in task.steps.filter(action__repeats=step.action, action__status__in=Action.UNSTARTED):
        withdraw(task, rerun, "The first attempt turned out to have succeeded.")
    question = f"{describe(step.action)} {said} after all, against the answer that was given. Check its effects."
    options = {CONTINUE: "The task goes on, knowing this."}
    ask(task, Step.Purpose.CONTRADICTION, question, options | STOPPING, about=step)


def ask_for_budget(task: Task, steps_wanted: int = 0) -> None:
    """A member asks its parent, and the parent asks people."""
    if task.is_member:
        teamwork().run_short(task, steps_wanted)
    else:
        ask_for_more(task, guards.spent(task, steps_wanted))


def ask_for_more(task: Task, spent: Mapping[str, str]) -> None:
    question = f"The task has reached its budget of {' and '.join(spent.values())}. Should it go on?"
    ask(
        task,
        Step.Purpose.BUDGET,
        question,
        {CONTINUE: "It gets its agent's budget once more."} | STOPPING,
        spent_limits=list(spent),
    )


def ask_for_help(task: Task, trouble: str) -> None:
    """A member fails instead, since its team may have someone else for the work."""
    if task.is_member:
        end(task, Task.Status.FAILED, masked(trouble))
        return
    options = {RETRY: "It goes on as it is.", INSTRUCT: "It goes on, with what you write below."}
    ask(task, Step.Purpose.STUCK, masked(f"{trouble} What should it do?"), options | STOPPING)


def ask_about_skill(task: Task, reason: str, step: Step | None) -> None:
    if task.is_member:
        end(task, Task.Status.FAILED, f"The skill cannot go on, and there is no model to take over. {reason}")
        return
    can_rerun = step is not None and step.action.status != Action.Status.REJECTED
    retry = "The call is made again." if can_rerun else "The model takes over, if an admin has set one by then."
    question = f"The skill cannot go on, and there is no model to take over. {reason}"
    ask(task, Step.Purpose.SKILL, question, {RETRY: retry} | STOPPING, about=step)


def act_on(task: Task, question: Step, answer: str, by: Account) -> None:
    comment = question.action.comment.strip()
    if answer == STOP:
        if not task.has_ended:
            end(task, Task.Status.CANCELLED, f"Stopped by {by}. {comment}".strip(), actor=by)
    elif question.purpose == Step.Purpose.BUDGET:
        for name in question.spent_limits:
            setattr(task, name, getattr(task, name) + getattr(task.agent, name))
    elif question.purpose == Step.Purpose.STUCK:
        task.trusted_through = task.step_count
        if comment:
            take_instruction(task, by, comment)
    elif question.purpose in Step.OF_A_TEAM:
        teamwork().act_on(task, question, answer, by)
    elif question.purpose == Step.Purpose.OUTCOME and (step := question.about):
        _settle_unknown(task, step, by, happened=answer == HAPPENED)
        if answer == RUN_AGAIN and not task.has_ended:
            present(task, propose_again(step.action), reason=step.action.reason, repeats=step, **place_of(step))


def _settle_unknown(task: Task, step: Step, by: Account, *, happened: bool) -> None:
    close(step)
    if happened:
        words = f"The tool's answer was lost, but {by} confirmed that the call took effect."
        gate.finish(step.action, result=words)
        record(task, Kind.SUCCEEDED, words, step=step, actor=by)
    else:
        words = f"The tool's answer was lost, and {by} found that the call did not take effect."
        gate.finish(step.action, error=words)
        record(task, Kind.FAILED, words, step=step, actor=by)
