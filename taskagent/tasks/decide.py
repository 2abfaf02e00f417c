"""A person's answer to an action."""

from typing import Any

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from approvals import gate
from approvals.arguments import changes
from approvals.models import Action
from approvals.proposal import Proposal
from approvals.values import require_storable
from taskagent.accounts.models import Account
from taskagent.accounts.people import require_operator
from taskagent.tasks import questions
from taskagent.tasks.journal import Kind, changing, record
from taskagent.tasks.lifecycle import close, resume
from taskagent.tasks.models import Step, Task
from taskagent.tasks.propose import propose_edit
from taskagent.tools.ask_person import ASK_PERSON

MAX_COMMENT = 4000


def decide(
    step: Step,
    by: Account,
    *,
    approve: bool,
    revision: int,
    args: dict[str, Any] | None = None,
    comment: str = "",
    answer: str = "",
) -> Step:
    """`args` is the whole edited call. `answer` is for a question: one of its options, or the person's own words."""
    require_operator(by)
    require_comment(comment + answer)
    gate.require_pending(step.action, revision)
    edit = _edit(step, args) if approve and args is not None else None
    with changing(step.task_id) as task:
        step = task.steps.with_actions().get(pk=step.pk)
        gate.require_pending(step.action, revision)
        if not approve:
            _reject(task, step, by, comment)
        elif step.action.tool == ASK_PERSON.name:
            _answer(task, step, by, answer, comment)
        else:
            _approve(task, step, by, edit, comment)
        resume(task)
    return step


def require_comment(comment: str) -> None:
    require_storable(comment, "comment")
    if len(comment) > MAX_COMMENT:
        raise ValidationError(_("A comment can have at most %(limit)d characters.") % {"limit": MAX_COMMENT})


def _edit(step: Step, args: dict[str, Any]) -> Proposal | None:
    require_storable(args, "args")
    if not changes(step.action.revision.args, args):
        return None
    if step.action.tool == ASK_PERSON.name:
        raise ValidationError(_("A question cannot be edited. Give an answer instead."))
    proposal = propose_edit(step, args)
    if proposal.problem:
        raise ValidationError(proposal.problem)
    return proposal if changes(step.action.revision.args, proposal.call.args) else None


def _approve(task: Task, step: Step, by: Account, edit: Proposal | None, comment: str) -> None:
    action = step.action
    if edit:
        before, after = action.revision.args, edit.call.args
        gate.revise(action, edit, author=by)
        changed = changes(before, after)
        summary = f"{by} changed {', '.join(changed)} of {action.tool}."
        record(task, Kind.EDITED, summary, step=step, actor=by, changed=list(changed), before=before, after=after)
    gate.vote(action, by, approved=True, comment=comment)
    summary = f"{by} approved {action.tool}. {comment}"
    record(task, Kind.APPROVED, summary, step=step, actor=by, revision=action.revision.number, comment=comment)


def _reject(task: Task, step: Step, by: Account, comment: str) -> None:
    gate.vote(step.action, by, approved=False, comment=comment)
    close(step)
    record(task, Kind.REJECTED, f"{by} rejected {step.action.tool}. {comment}", step=step, actor=by, comment=comment)
    if step.purpose:
        questions.act_on(task, step, questions.STOP, by)


def _answer(task: Task, step: Step, by: Account, answer: str, comment: str) -> None:
    answer = answer.strip() or comment.strip()
    _require_answer(step.action, answer, must_choose=bool(step.purpose))
    gate.vote(step.action, by, approved=True, comment=comment)
    gate.answer(step.action, {"answer": answer, "comment": "" if comment.strip() == answer else comment})
    close(step)
    record(task, Kind.ANSWERED, f"{by} answered: {answer}", step=step, actor=by, **step.action.result)
    if step.purpose:
        questions.act_on(task, step, answer, by)


def _require_answer(action: Action, answer: str, *, must_choose: bool) -> None:
    labels = [option["label"] for option in action.revision.args["options"]]
    if must_choose and answer not in labels:
        raise ValidationError(_("The answer must be one of: %(labels)s.") % {"labels": "; ".join(labels)})
    if not answer:
        raise ValidationError(_("This is a question, so it needs an answer."))
