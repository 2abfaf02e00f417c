"""A person's decision on an action: to approve, edit, reject or answer it, or to reopen one that was rejected."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from django.core.exceptions import PermissionDenied, ValidationError
from django.utils.translation import gettext as _

from approvals import decisions, gate
from approvals.arguments import changes
from approvals.concerns.concern import Concern
from approvals.errors import Conflict
from approvals.models import Action, Risk
from approvals.phrases import for_reader, say
from approvals.proposal import Proposal
from approvals.scrutiny import Scrutiny
from approvals.values import require_storable
from taskagent.accounts.models import Account
from taskagent.accounts.permissions import require_operator
from taskagent.tasks.engine import questions
from taskagent.tasks.engine.gate.allowances import allow, end_allowances
from taskagent.tasks.engine.gate.clearance import Answer, Clearance, can_be_mended, enforce, look_at_waiting, may_run
from taskagent.tasks.engine.gate.present import place_of, present
from taskagent.tasks.engine.gate.propose import look_again, propose_again, propose_edit
from taskagent.tasks.engine.gate.scrutiny import late_concerns, news_about
from taskagent.tasks.engine.gate.verdict import as_ruled, judge_ahead, rejection_of, rejections, verdict_on
from taskagent.tasks.engine.journal import Kind, audit_step, changing, changing_step, journalled_edit, record
from taskagent.tasks.engine.lifecycle import resume, revive, reviving
from taskagent.tasks.engine.undo.state import count_in, restores, why_not_undoable
from taskagent.tasks.engine.undo.tool import PICKED
from taskagent.tasks.engine.vault import conceal
from taskagent.tasks.learning.from_now_on import Wanted, offer_for_edit, require_instruction
from taskagent.tasks.models import LockedTask, Step, Task
from taskagent.tools.builtin.ask_person import ASK_PERSON
from taskagent.tools.undo.record import Fate

MAX_COMMENT = 4000

Marks = dict[str, Any]  # further data for an event


class Edit(NamedTuple):
    proposal: Proposal
    journalled: dict[str, dict[str, Any]]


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
    allow_kind: bool = False,
    teaches: bool = True,
    remember: Wanted = False,
    also_shown: Collection[str] = (),
) -> Step:
    """Approves or rejects one revision of an action. `args` is the whole edited call, and `answer` is for a question.

    With `allow_varying`, the same call passes for the rest of the task, whatever the arguments named in it.
    With `allow_kind`, so does every command of its kind.
    Without `teaches`, memory passes over a rejection's reason: one that is given to many calls was said only once.
    With `remember`, the edit or the reason holds from now on. If it cannot, nothing is decided.
    `also_shown` has the kinds of concern that the card drew besides the revision's own, for the record.
    """
    require_operator(by)
    require_comment(comment + answer)
    decisions.require_pending(step.action, revision)
    edit = _edit(step, args, by) if approve and args is not None else None
    to_remember = _to_remember(step, by, remember, args if edit else None, None if approve else comment)
    if approve:
        found = look_at_waiting(step, by)
        if not (edit and can_be_mended(step, found)):
            _require_undecided(step, found)
    shown = _concerns_shown(step, also_shown)
    seen: Marks = {} if shown is None else {"concerns": list(dict.fromkeys(one.kind.value for one in shown))}
    with changing_step(step) as (task, step):
        decisions.require_pending(step.action, revision)
        decisions.require_eligible(step.action, voter(task, by), approving=approve)
        comment, answer = conceal(task, [comment, answer])
        if not approve:
            kind = _reject(task, step, by, comment, marks=seen | (to_remember if teaches else {"is_echo": True}))
        elif step.action.tool == ASK_PERSON.name:
            kind = _answer(task, step, by, answer, comment)
        else:
            kind = _approve(task, step, by, edit, comment, seen, to_remember)
        if approve and (allow_kind or allow_varying is not None):
            allow(task, step, by, allow_varying or (), by_kind=allow_kind)
        resume(task)
        edited = changes(**edit.journalled) if edit else {}
        concerns = [{"kind": one.kind.value, "text": one.text} for one in shown] if shown else None
        details = {"edits": edited, "allow_varying": allow_varying, "concerns": concerns, **to_remember}
        if approve and allow_kind:
            details["allow_kind"] = task.allowances.get(step=step).command_kind
        if to_remember:
            details["remember_for"] = {"requester": str(task.requester), "task_type": task.type_name}
        audit_step(by, kind, step, comment=comment, answer=answer, **details)
    return step


def decide_together(seen: Mapping[Step, int], by: Account, *, approve: bool, comment: str = "") -> dict[Step, str]:
    """Decides low-risk actions, each at the revision that was seen. Returns why any of them was left."""
    require_operator(by)
    left: dict[Step, str] = {}
    # All are checked before any is approved, so only what the batch itself does goes unsaid.
    for step, revision in seen.items():
        with _leaving(step, left):
            _require_for_bulk(step, revision, approve=approve)
    for step in [one for one in seen if one not in left]:
        with _leaving(step, left):
            decide(step, by, approve=approve, revision=seen[step], comment=comment)
    return left


def is_for_bulk(step: Step) -> bool:
    """Whether it can be decided from its row. A row shows no warnings, so a call that has one must be opened."""
    action, revision = step.action, step.action.revision
    if revision.risk != Risk.LOW or action.tool == ASK_PERSON.name or action.undoes_id:
        return False
    is_asked_again = action.repeats_id or revision.drift or revision.taken_back_by_id
    return not (is_asked_again or revision.concerns or step.task.was_turned_back)


def bring_up_to_date(step: Step, by: Account) -> Clearance:
    """Checks a waiting call again. If it has changed, it gets a new revision, or is denied, or fails."""
    require_operator(by)
    decisions.require_pending(step.action, step.action.revision.number)
    return _enforce(step, look_at_waiting(step))


def can_be_reopened(step: Step) -> bool:
    """Whether it was rejected or has expired. For an outside agent's call, only a rejection can be lifted."""
    action = step.action
    if step.task.is_outside:
        is_going_on = not (step.task.has_ended or step.task.is_undo)  # no agent would present an undo again
        return action.status == Action.Status.REJECTED and not action.is_reopened and is_going_on
    return action.status in (Action.Status.REJECTED, Action.Status.EXPIRED) and not action.is_reopened


def reopen(step: Step, by: Account) -> Step:
    """Asks about a rejected or expired call again, and returns the new step. An ended task goes on again."""
    require_operator(by)
    proposal = look_again(step)
    judge_ahead(step.task, [proposal])
    with reviving(step.task) as task:
        step = task.step(step.pk)
        if not can_be_reopened(step):
            raise Conflict(_("Only a rejected or expired call can be asked again, and only once."))
        decisions.require_eligible(step.action, voter(task, by), approving=False)
        fingerprints = step.action.revisions.values_list("fingerprint", flat=True)
        ours = [task.pk, *task.teammates]
        lifted = [action.pk for one in fingerprints for action in rejections(task, one) if action.step.task_id in ours]
        Action.objects.filter(pk__in=[step.action_id, *lifted]).update(is_reopened=True)
        record(task, Kind.REOPENED, say("{by} reopened {tool}.", by=by, tool=step.action.tool), step=step, actor=by)
        again = step if task.is_outside else _ask_again(task, step, proposal)
        audit_step(by, Kind.REOPENED, step)
    return again


def voter(task: Task, account: Account) -> decisions.Voter:
    groups = {group.pk for group in account.groups.all()}
    return decisions.Voter(account.pk, groups, is_requester=account.pk in task.askers)


def require_comment(comment: str) -> None:
    """Validates what a person writes beside a decision, a review, an instruction or a correction."""
    require_storable(comment, "comment")
    if len(comment) > MAX_COMMENT:
        raise ValidationError(_("A comment can have at most %(limit)d characters.") % {"limit": MAX_COMMENT})


@contextmanager
def _leaving(step: Step, left: dict[Step, str]) -> Iterator[None]:
    """Notes why the step was refused, and goes on."""
    try:
        yield
    except ValidationError as refusal:
        left[step] = " ".join(refusal.messages)
    except PermissionDenied as refusal:
        left[step] = str(refusal)


def _require_for_bulk(step: Step, revision: int, *, approve: bool) -> None:
    if step.action.undoes_id:
        raise ValidationError(_("An undo must be decided on its card."))
    has_concern = bool(step.action.revision.concerns)
    if not (has_concern or is_for_bulk(step)):
        raise ValidationError(_("Only low-risk calls can be decided together."))
    decisions.require_pending(step.action, revision)
    if approve and not has_concern:
        _require_undecided(step, found := look_at_waiting(step))
        has_concern = bool(found.proposal.concerns)
    if has_concern:
        raise ValidationError(_("A call with a concern must be decided on its card."))


def _concerns_shown(step: Step, also_shown: Collection[str]) -> list[Concern] | None:
    """None if none were looked for."""
    revision = step.action.revision
    late = late_concerns(revision, as_ruled(step.task, propose_again(step.action))) if also_shown else []
    shown = [*Scrutiny.of(revision).concerns, *(one for one in late if one.kind in also_shown)]
    return None if revision.concerns is None and not shown else shown


def _require_undecided(step: Step, found: Clearance) -> None:
    if (found := _enforce(step, found)).answer != Answer.UNDECIDED:
        raise found.refusal()


def _enforce(seen: Step, found: Clearance) -> Clearance:
    """Stores what the check found, in a transaction of its own, so that refusing the vote does not undo it."""
    if found.answer == Answer.UNDECIDED:
        return found
    judge_ahead(seen.task, [found.proposal])
    with changing_step(seen) as (task, step):
        decisions.require_pending(step.action, seen.action.revision.number)
        found = enforce(task, step, found.proposal)
        resume(task)
    return found


def _edit(step: Step, args: dict[str, Any], by: Account) -> Edit | None:
    require_storable(args, "args")
    if not changes(step.action.revision.args, args):
        return None
    if step.action.tool == ASK_PERSON.name:
        raise ValidationError(_("A question cannot be edited. Give an answer instead."))
    proposed = _with_picks(step, args, by) if step.action.undoes_id else propose_edit(step, args)
    judge_ahead(step.task, [proposed])
    proposal = as_ruled(step.task, proposed)
    if proposal.problem:
        raise ValidationError(for_reader(proposal.problem))
    if not changes(step.action.revision.exact.args, proposal.call.args):
        return None
    return Edit(proposal, journalled_edit(step.action.revision.args, proposal.stored.fields["args"]))


def _with_picks(step: Step, args: dict[str, Any], by: Account) -> Proposal:
    """An undo with other conflicts picked. Nobody sees it before it is approved, so its card must still be true."""
    if not restores(step.action) or changes(step.action.revision.args, args).keys() - {PICKED}:
        raise ValidationError(_("An undo cannot be edited, except to pick the conflicts that it overwrites."))
    _require_undecided(step, may_run(step.task, step, look_again(step), by))
    proposal = propose_edit(step, args)
    if not proposal.problem and count_in(proposal.preview, Fate.OVERWRITTEN) < len(proposal.call.args[PICKED]):
        raise ValidationError(_("Something that you picked is no conflict, or has changed again. Look at it again."))
    return proposal


def _to_remember(step: Step, by: Account, wanted: Wanted, args: dict[str, Any] | None, reason: str | None) -> Marks:
    """What the correction's event must hold, for learning to store. `args` is an edit, and `reason` a rejection's."""
    if not wanted:
        return {}
    if step.task.is_undo:
        raise ValidationError(_("Nothing was decided. No agent made this call, so nothing can be remembered from it."))
    if reason is not None:
        require_instruction(step, by, reason)
        return {"remember": True}
    if args is None:
        raise ValidationError(_("Nothing was decided. Only an edit or a rejection can be done from now on."))
    return {"remember": [one.change.as_json() for one in offer_for_edit(step, by, args).chosen(wanted) if one.change]}


def _approve(
    task: LockedTask, step: Step, by: Account, edit: Edit | None, comment: str, seen: Marks, marks: Marks
) -> str:
    action = step.action
    if edit:
        news = news_about(step, edit.proposal, [by.pk])
        is_less_undoable = edit.proposal.undoability.is_less_than(action.revision.exact.undoability)
        _revise(task, step, by, edit, comment, seen | marks)
        if news or is_less_undoable or decisions.why_ineligible(action, voter(task, by), approving=True):
            return Kind.EDITED  # into a call that its author must see first, or that only others may approve
    decisions.vote(action, voter(task, by), approved=True, comment=comment)
    values = {"by": by, "tool": action.tool, "comment": comment}
    if missing := decisions.missing_votes(action):
        summary = say("{by} approved {tool}, which needs {count} more. {comment}", count=missing, **values)
    elif seconds := action.revision.hold_seconds:
        summary = say("{by} approved {tool}, which is held for {seconds} s. {comment}", seconds=seconds, **values)
    else:
        summary = say("{by} approved {tool}. {comment}", **values)
    vote: Marks = {"revision": action.revision.number, "comment": comment, **seen}
    if until := action.held_until:
        vote["held_until"] = until.isoformat()
    if action.is_edited and not missing:
        vote["carries_edit"] = True
    record(task, Kind.APPROVED, summary, step=step, actor=by, **vote)
    return Kind.APPROVED


def _revise(task: LockedTask, step: Step, by: Account, edit: Edit, comment: str, marks: Marks) -> None:
    if rejection_of(task, edit.proposal):
        raise ValidationError(_("The edited call was already rejected in this task. Reopen that one instead."))
    verdict = verdict_on(
        task,
        edit.proposal,
        repeats=step.action.repeats,
        skill_id=step.skill_id,
        undoes=step.action.undoes,
        is_asked=True,
    )
    gate.revise(step.action, edit.proposal, verdict, author=by)
    changed = list(changes(**edit.journalled))
    summary = say("{by} changed {names} of {tool}.", by=by, names=", ".join(changed), tool=step.action.tool)
    record(
        task, Kind.EDITED, summary, step=step, actor=by, changed=changed, **edit.journalled, comment=comment, **marks
    )


def _reject(task: LockedTask, step: Step, by: Account, comment: str, *, marks: Marks) -> str:
    decisions.vote(step.action, voter(task, by), approved=False, comment=comment)
    end_allowances(task, step.action.tool)
    summary = say("{by} rejected {tool}. {comment}", by=by, tool=step.action.tool, comment=comment)
    record(task, Kind.REJECTED, summary, step=step, actor=by, comment=comment, **marks)
    if step.purpose:
        questions.act_on(task, step, questions.STOP, by)
    return Kind.REJECTED


def _answer(task: LockedTask, step: Step, by: Account, answer: str, comment: str) -> str:
    answer = answer.strip() or (questions.INSTRUCT if step.purpose == Step.Purpose.STUCK else comment.strip())
    if answer == questions.INSTRUCT and not comment.strip():
        raise ValidationError(_("Write the instruction, or choose another answer."))
    _require_answer(step.action, answer, must_choose=bool(step.purpose))
    decisions.vote(step.action, voter(task, by), approved=True, comment=comment)
    gate.answer(step.action, {"answer": answer, "comment": "" if comment.strip() == answer else comment})
    summary = say("{by} answered: {answer}", by=by, answer=step.action.phrase(answer))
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


def _ask_again(task: LockedTask, step: Step, proposal: Proposal) -> Step:
    if step.action.undoes:
        _require_undoable(step.action.undoes.step)
    revive(task)
    # A skill's steps are known by their places. A model is told of the new call as its latest.
    place = place_of(step) if task.driver in (Task.Driver.SKILL, Task.Driver.UNDO) else {}
    again = present(
        task,
        proposal,
        reason=step.action.reason,
        repeats=step,
        purpose=step.purpose,
        about=step.about,
        spent_limits=step.spent_limits,
        **{"given": step.given} | place,
    )
    if again.action.status != Action.Status.PENDING:
        raise ValidationError(_("It cannot be asked again. %(why)s") % {"why": again.action.revision.why})
    resume(task)
    return again


def _require_undoable(original: Step) -> None:
    """Its task stays locked until the caller commits, so no other undo is asked for meanwhile."""
    with changing(original.task_id) as first:
        if why := why_not_undoable(first.step(original.pk)):
            raise Conflict(_("It cannot be asked again. %(why)s") % {"why": for_reader(why)})
