"""Correcting a finished step, and going on from there in a linked task."""

from django.core.exceptions import ValidationError
from django.db import transaction
from django.utils.translation import gettext as _

from approvals.arguments import changes
from approvals.errors import Conflict
from approvals.models import Action
from approvals.phrases import say
from approvals.values import require_few_values
from taskagent.accounts.models import Account
from taskagent.accounts.permissions import require_operator
from taskagent.tasks.engine.gate.propose import fitted
from taskagent.tasks.engine.journal import Kind, changing, journalled_edit, record
from taskagent.tasks.engine.lifecycle import end, require_agents_work, take_instruction
from taskagent.tasks.engine.skills.pinning import PINNED
from taskagent.tasks.engine.vault import Vault, keep
from taskagent.tasks.models import LockedTask, Step, Task
from taskagent.tasks.verbs.brief import fields_of
from taskagent.tasks.verbs.decide import require_comment
from taskagent.tasks.verbs.submit import submit
from taskagent.tasks.working_memory import notes
from taskagent.tasks.working_memory.notes import note_of
from taskagent.tools import llm
from taskagent.tools.folder import Folder
from taskagent.tools.tool import Args


def can_be_redone(step: Step) -> bool:
    is_finished = step.action.status in (Action.Status.SUCCEEDED, Action.Status.FAILED)
    task = step.task
    return is_finished and bool(step.action.started_at) and not (task.is_outside or task.is_member or task.is_undo)


def redo(step: Step, by: Account, *, args: Args | None = None, comment: str = "") -> Task:
    """Ends the task, and returns a new one that goes on from this step.

    `args` is the whole corrected call. With only a comment, a model makes the correction.
    """
    require_operator(by)
    require_comment(comment)
    require_agents_work(step.task)
    if step.task.is_member:
        raise Conflict(_("A member’s step cannot be redone alone. Reassign its subtask, or run the team again."))
    if not can_be_redone(step):
        raise Conflict(_("Only a step that taskagent has run can be redone."))
    corrected = _corrected(step, args, comment)
    vault, before = Vault(step.task), step.action.revision.args
    vault.require_known(corrected)
    corrected, comment = vault.conceal(corrected, may_run=True), vault.conceal(comment)
    edit = journalled_edit(before, before if corrected is None else corrected)
    with transaction.atomic():
        with changing(step.task_id) as old:
            keep(old, vault.new)
            _close(old, step, by, edit, comment)
        same = {name: getattr(old, name) for name in ("requester", "follows", "zone", "is_type_inferred")}
        new = submit(by, **fields_of(old), **same, driver=Task.Driver.MODEL, copies=old)
        with changing(new.pk) as new:
            _inherit(new, old, step, keeps_skill=corrected is not None)
            new.corrected_args = corrected
            if new.driver == Task.Driver.MODEL:
                take_instruction(new, by, _instruction(step, comment))
            else:
                summary = say(
                    "It goes on from step {number} of task #{task}, as corrected by {by}.",
                    number=step.number,
                    task=old.pk,
                    by=by,
                )
                record(new, Kind.RESUMED, summary)
    return new


def _corrected(step: Step, args: Args | None, comment: str) -> Args | None:
    require_few_values(args, "args")
    args = None if args is None else fitted(step.action.tool, args, step.action.revision.schema)
    if args is None or not changes(step.action.revision.args, args):
        if not comment.strip():
            raise ValidationError(_("Change an argument, or say what should be different."))
        if not llm.has_model(step.task.config):
            raise ValidationError(_("With no model, a correction has to be a change to the arguments."))
        return None
    return args


def _close(old: LockedTask, step: Step, by: Account, edit: Args, comment: str) -> None:
    if old.steps.filter(action__status__in=[Action.Status.RUNNING, Action.Status.UNKNOWN]).exists():
        raise Conflict(
            _("A call of this task is running, or its outcome is unknown. Redo the step once that is settled.")
        )
    if old.is_redone:
        raise Conflict(_("This task has already been corrected. Correct the task that continues it."))
    summary = say("{by} corrected {tool}, to be redone. {comment}", by=by, tool=step.action.tool, comment=comment)
    record(old, Kind.CORRECTED, summary, step=step, actor=by, **edit, comment=comment)
    if not old.has_ended:
        why = say("{by} corrected step {number}, and a new task goes on from there.", by=by, number=step.number)
        end(old, Task.Status.CANCELLED, why, actor=by)


def _inherit(new: LockedTask, old: Task, step: Step, *, keeps_skill: bool) -> None:
    """Gives the new task the state that the old one had just before the step."""
    new.redoes, new.step_count, new.trusted_through = step, step.number - 1, step.number - 1
    new.offer = {name: number for name, number in old.offer.items() if number < step.number}
    new.max_steps += new.step_count
    if keeps_skill and old.driver == Task.Driver.SKILL:
        for name in PINNED:
            setattr(new, name, getattr(old, name))
    assert step.action.started_at, "Only a step that has run can be redone."
    Folder(new.pk).copy_from(Folder(old.pk), step.action.started_at)
    note = note_of(old)
    kept = {"digest": note.digest, "folded_through": min(note.folded_through, new.step_count)}
    notes.write(new, instructions=note.instructions, resources=note.resources, **kept)


def _instruction(step: Step, comment: str) -> str:
    """It is told as the person's own words, so it quotes nothing of the call."""
    return (
        f"I have corrected step {step.number} ({step.action.tool}), and the task goes on from there. {comment}".strip()
    )
