"""A person's answer to an action."""

from collections.abc import Mapping, Sequence
from typing import Any

from django.core.exceptions import PermissionDenied, ValidationError
from django.utils.translation import gettext as _

from approvals import gate, voting
from approvals.arguments import changes
from approvals.models import Action, Risk
from approvals.proposal import Proposal
from approvals.values import require_storable
from taskagent.accounts.models import Account
from taskagent.accounts.people import require_operator
from taskagent.tasks import questions
from taskagent.tasks.allowances import allow, end_allowances
from taskagent.tasks.clearance import Answer, Clearance, can_be_mended, enforce, look_at_waiting
from taskagent.tasks.comments import require_comment
from taskagent.tasks.journal import Kind, audit_step, changing, record
from taskagent.tasks.lifecycle import close, resume
from taskagent.tasks.models import Step, Task
from taskagent.tasks.phrases import say
from taskagent.tasks.propose import propose_edit
from taskagent.tasks.vault import conceal
from taskagent.tasks.verdict import as_ruled, rejection_of, verdict_on
from taskagent.tools.ask_person import ASK_PERSON


def decide(
    step: Step,
    by: Account,
    *,
    approve: bool,
    revision: int,
    args: dict[str, Any] | None = None,
    comment: str = "",
    answer: str = "",
    allow_varying: Sequence[str] | None = None,
) -> Step:
    """`args` is the whole edited call, and `answer` is for a question.

    With `allow_varying`, the same call passes for the rest of the task, whatever the arguments named in it.
    """
    require_operator(by)
    require_comment(comment + answer)
    voting.require_pending(step.action, revision)
    edit = _edit(step, args) if approve and args is not None else None
    if approve:
        found = look_at_waiting(step)
        if not (edit and can_be_mended(step, found)):
            _require_undecided(step, found)
    with changing(step.task_id) as task:
        step = task.step(step.pk)
        voting.require_pending(step.action, revision)
        voting.require_eligible(step.action, voter(task, by), approving=approve)
        seen = step.action.revision
        comment, answer = conceal(task, [comment, answer])
        if not approve:
            kind = _reject(task, step, by, comment)
        elif step.action.tool == ASK_PERSON.name:
            kind = _answer(task, step, by, answer, comment)
        else:
            kind = _approve(task, step, by, edit, comment)
        if approve and allow_varying is not None:
            allow(task, step, by, allow_varying)
        resume(task)
        edited = changes(seen.args, step.action.revision.args)
        audit_step(by, kind, step, comment=comment, answer=answer, edits=edited, allow_varying=allow_varying)
    return step


def bring_up_to_date(step: Step, by: Account) -> Clearance:
    """Makes a waiting call say what it has become: a new revision for people to decide, or denied, or failed."""
    require_operator(by)
    voting.require_pending(step.action, step.action.revision.number)
    return _enforce(step, look_at_waiting(step))


def decide_together(seen: Mapping[Step, int], by: Account, *, approve: bool, comment: str = "") -> dict[Step, str]:
    """Decides low-risk actions, each at the revision that was seen. Returns why any of them was left."""
    left = {}
    for step, revision in seen.items():
        try:
            if not is_for_bulk(step):
                raise ValidationError(_("Only low-risk calls can be decided together."))
            decide(step, by, approve=approve, revision=revision, comment=comment)
        except ValidationError as refusal:
            left[step] = " ".join(refusal.messages)
        except PermissionDenied as refusal:
            left[step] = str(refusal)
    return left


def is_for_bulk(step: Step) -> bool:
    """A row shows none of its card's warnings, so a call that has one must be opened."""
    action, revision = step.action, step.action.revision
    if revision.risk != Risk.LOW or action.tool == ASK_PERSON.name:
        return False
    return not (action.repeats_id or revision.drift or step.task.was_turned_back)


def voter(task: Task, account: Account) -> voting.Voter:
    groups = {group.pk for group in account.groups.all()}
    return voting.Voter(account.pk, groups, is_requester=account.pk in (task.requester_id, task.submitter_id))


def _require_undecided(step: Step, found: Clearance) -> None:
    if (found := _enforce(step, found)).answer != Answer.UNDECIDED:
        raise found.refusal()


def _enforce(seen: Step, found: Clearance) -> Clearance:
    """In a transaction of its own, which a refused vote does not take back."""
    if found.answer == Answer.UNDECIDED:
        return found
    with changing(seen.task_id) as task:
        step = task.step(seen.pk)
        voting.require_pending(step.action, seen.action.revision.number)
        found = enforce(task, step, found.proposal)
        resume(task)
    return found


def _edit(step: Step, args: dict[str, Any]) -> Proposal | None:
    require_storable(args, "args")
    if not changes(step.action.revision.args, args):
        return None
    if step.action.tool == ASK_PERSON.name:
        raise ValidationError(_("A question cannot be edited. Give an answer instead."))
    proposal = as_ruled(step.task, propose_edit(step, args))
    if proposal.problem:
        raise ValidationError(proposal.problem)
    return proposal if changes(step.action.revision.exact.args, proposal.call.args) else None


def _approve(task: Task, step: Step, by: Account, edit: Proposal | None, comment: str) -> str:
    action = step.action
    if edit:
        _revise(task, step, by, edit, comment)
        if voting.obstacle(action, voter(task, by), approving=True):
            return Kind.EDITED  # into a call that only others may approve
    voting.vote(action, voter(task, by), approved=True, comment=comment)
    values = {"by": by, "tool": action.tool, "comment": comment}
    if missing := voting.missing_votes(action):
        summary = say("{by} approved {tool}, which needs {count} more. {comment}", count=missing, **values)
    else:
        summary = say("{by} approved {tool}. {comment}", **values)
    record(task, Kind.APPROVED, summary, step=step, actor=by, revision=action.revision.number, comment=comment)
    return Kind.APPROVED


def _revise(task: Task, step: Step, by: Account, edit: Proposal, comment: str) -> None:
    if rejection_of(task, edit):
        raise ValidationError(_("The edited call was already rejected in this task. Reopen that one instead."))
    before = step.action.revision.args
    verdict = verdict_on(task, edit, repeats=step.action.repeats, skill_id=step.skill_id, is_asked=True)
    gate.revise(step.action, edit, verdict, author=by)
    step.keep_wordings(verdict.why)
    after = step.action.revision.args
    changed = list(changes(before, after))
    summary = say("{by} changed {names} of {tool}.", by=by, names=", ".join(changed), tool=step.action.tool)
    record(
        task, Kind.EDITED, summary, step=step, actor=by, changed=changed, before=before, after=after, comment=comment
    )


def _reject(task: Task, step: Step, by: Account, comment: str) -> str:
    voting.vote(step.action, voter(task, by), approved=False, comment=comment)
    close(step)
    end_allowances(task, step.action.tool)
    record(
        task,
        Kind.REJECTED,
        say("{by} rejected {tool}. {comment}", by=by, tool=step.action.tool, comment=comment),
        step=step,
        actor=by,
        comment=comment,
    )
    if step.purpose:
        questions.act_on(task, step, questions.STOP, by)
    return Kind.REJECTED


def _answer(task: Task, step: Step, by: Account, answer: str, comment: str) -> str:
    answer = answer.strip() or (questions.INSTRUCT if step.purpose == Step.Purpose.STUCK else comment.strip())
    if answer == questions.INSTRUCT and not comment.strip():
        raise ValidationError(_("Write the instruction, or choose another answer."))
    _require_answer(step.action, answer, must_choose=bool(step.purpose))
    voting.vote(step.action, voter(task, by), approved=True, comment=comment)
    gate.answer(step.action, {"answer": answer, "comment": "" if comment.strip() == answer else comment})
    close(step)
    summary = say("{by} answered: {answer}", by=by, answer=step.phrase(answer))
    record(task, Kind.ANSWERED, summary, step=step, actor=by, **step.action.result)
    if step.purpose:
        questions.act_on(task, step, answer, by)
    return Kind.ANSWERED


def _require_answer(action: Action, answer: str, *, must_choose: bool) -> None:
    labels = [option["label"] for option in action.revision.args["options"]]
    if must_choose and answer not in labels:
        raise ValidationError(_("The answer must be one of: %(labels)s.") % {"labels": "; ".join(labels)})
    if not answer:
        raise ValidationError(_("This is a question, so it needs an answer."))
