"""Asking for calls to be undone. That makes a new task, in which each undo passes the gate like any call."""

from collections.abc import Sequence
from contextlib import ExitStack

from django.db import transaction
from django.utils.translation import gettext as _

from approvals.errors import Conflict
from approvals.models import Action, AuditEntry, Policy
from approvals.phrases import for_reader, say, wording_of
from approvals.proposal import Proposal
from taskagent.accounts.models import Account
from taskagent.accounts.permissions import require_operator
from taskagent.tasks.engine.gate.present import present
from taskagent.tasks.engine.gate.propose import folder_for, propose
from taskagent.tasks.engine.gate.verdict import judge_ahead
from taskagent.tasks.engine.journal import Kind, audit_step, changing, record
from taskagent.tasks.engine.lifecycle import resume
from taskagent.tasks.engine.undo.inverse_call import has_inverse, propose_inverse
from taskagent.tasks.engine.undo.state import why_not_undoable
from taskagent.tasks.engine.undo.tool import Undo
from taskagent.tasks.engine.vault import Vault
from taskagent.tasks.models import LockedTask, Step, Task
from taskagent.tasks.verbs.decide import require_comment
from taskagent.tasks.verbs.submit import enter


def undo(step: Step, by: Account, *, reason: str = "") -> Step:
    """Asks for the step to be undone, and returns the new step, which is pending. Raises Conflict with why not."""
    goal = say(
        "Undo step {number} ({tool}) of task #{task}", number=step.number, tool=step.action.tool, task=step.task_id
    )
    return undo_in_order([step], by, goal=goal, reason=reason)[0]


def undo_in_order(
    originals: Sequence[Step], by: Account, *, goal: str, reason: str = "", of: Task | None = None
) -> list[Step]:
    """Makes one task that undoes these steps in this order, and returns its steps.

    The first is pending. Each of the others is queued, and is inspected when the one before it has been settled.
    `of` is the task that is undone as a whole. Among several, one that cannot be made is stored as failed or denied.
    """
    require_operator(by)
    require_comment(reason)
    for original in originals:
        _refuse(why_not_undoable(original))
    new = _task_for(originals, by, goal)
    new.earlier_askers = sorted({by.pk}.union(*(one.task.askers for one in originals)))
    vault = Vault(new)
    for first in {one.task for one in originals}:  # so that they are hidden in what people write about the undo
        vault.add(Vault(first).secrets)
    proposals = [_propose(vault, original, is_put_off=place > 0) for place, original in enumerate(originals)]
    if len(proposals) == 1:
        _refuse(proposals[0].problem)
    new.is_restored = any(map(_may_be_repeat, originals))
    judge_ahead(new, proposals)
    reason = vault.conceal(reason.strip())
    with transaction.atomic(), ExitStack() as locks:
        # A parent is older than its members, so this locks it first.
        tasks = {pk: locks.enter_context(changing(pk)) for pk in sorted({one.task_id for one in originals})}
        originals = [tasks[one.task_id].step(one.pk) for one in originals]
        for original in originals:
            _refuse(why_not_undoable(original))
        enter(new, None)
        vault.keep()
        with changing(new.pk) as task:
            if of:
                summary = say("It undoes the calls of task #{task} one at a time, the newest first.", task=of.pk)
                record(task, Kind.UNDO_ASKED, summary, actor=by, of_task=of.pk)
            steps = [_present(task, *pair, reason) for pair in zip(originals, proposals, strict=True)]
            resume(task)
        if len(steps) == 1:
            _refuse_if_denied(steps[0])
        for original, step in zip(originals, steps, strict=True):
            _refuse_if_needed_to_approve(by, original, (original if step.is_queued else step).action.revision)
            _link(tasks[original.task_id], original, step, by)
        for step in steps:
            audit_step(by, Kind.UNDO_ASKED, step, undoes=step.action.undoes_id, comment=reason)
    return steps


def _task_for(originals: Sequence[Step], by: Account, goal: str) -> Task:
    """Rules see it as the first task's, by its requester, agent and type. An outside agent runs its own undos."""
    first, caller = originals[0].task, originals[0].caller
    if any(one.caller != caller for one in originals):
        raise Conflict(_("Different agents would have to run these undos, so ask for them one by one."))
    driver = Task.Driver.SINGLE if caller else Task.Driver.UNDO
    same = {name: getattr(first, name) for name in ("requester", "agent", "type", "is_type_inferred", "zone")}
    same |= first.agent.limits()
    return Task(goal=goal, goal_wording=wording_of(goal), driver=driver, submitter=caller or by, undo_by=by, **same)


def _propose(vault: Vault, original: Step, *, is_put_off: bool) -> Proposal:
    if has_inverse(original):
        return propose_inverse(original, vault, is_put_off=is_put_off)
    tools, args = {Undo.name: Undo(vault.config)}, {"action": original.action_id}
    return propose(vault.config, tools, Undo.name, args, folder_for(original.task), is_put_off=is_put_off)


def _may_be_repeat(original: Step) -> bool:
    """Whether a restored backup may have lost an earlier undo. Our own tool would see that nothing is left to do."""
    if not has_inverse(original):
        return False
    return AuditEntry.objects.filter(kind="backup.restored", at__gt=original.action.finished_at).exists()


def _present(task: LockedTask, original: Step, proposal: Proposal, reason: str) -> Step:
    waits_for = [task.step_count] if task.step_count and not task.is_outside else None  # claims keep their order
    return present(task, proposal, reason=reason, undoes=original.action, waits_for=waits_for, caller=original.caller)


def _refuse_if_denied(step: Step) -> None:
    if step.action.status == Action.Status.REJECTED:
        revision = step.action.revision
        _refuse(say("The rule “{rule}” denies it. {why}", rule=revision.rule_name, why=revision.why))


def _refuse_if_needed_to_approve(by: Account, original: Step, terms: Policy) -> None:
    """Asking would cost this person a vote that the quorum needs, and the undo would wait until it expired."""
    if terms.requester_may_approve:
        return
    voters = Account.objects.operators().exclude(pk__in=original.task.askers)
    if terms.approvers_id:
        voters = voters.filter(groups__in=[terms.approvers_id, terms.escalate_to_id])
    if by.pk in (ids := set(voters.values_list("pk", flat=True))) and len(ids) == terms.quorum:
        words = _(
            "Whoever asks for this undo may not approve it, and without you too few people would be left to. "
            "Let an operator whose approval is not needed ask for it, such as the task’s requester."
        )
        raise Conflict(words)


def _link(first: LockedTask, original: Step, step: Step, by: Account) -> None:
    summary = say("{by} asked to undo {tool}, in task #{task}.", by=by, tool=original.action.tool, task=step.task_id)
    record(first, Kind.UNDO_ASKED, summary, step=original, actor=by, undo=step.action_id, undo_task=step.task_id)


def _refuse(why: str) -> None:
    if why:
        raise Conflict(_("This call cannot be undone. %(why)s") % {"why": for_reader(why)})
