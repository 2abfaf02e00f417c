"""Correcting a finished step, and going on from there in a linked task."""

from django.core.exceptions import ValidationError
from django.db import transaction
from django.utils.translation import gettext as _

from approvals.arguments import changes
from approvals.errors import Conflict
from approvals.models import Action
from taskagent.accounts.models import Account
from taskagent.accounts.people import require_operator
from taskagent.tasks.brief import fields_of
from taskagent.tasks.comments import require_comment
from taskagent.tasks.journal import Kind, changing, describe, record
from taskagent.tasks.lifecycle import end, take_instruction
from taskagent.tasks.models import Note, Step, Task
from taskagent.tasks.moves import Calls, Wanted
from taskagent.tasks.phrases import say
from taskagent.tasks.propose import fitted, folder_for, propose, tools_for
from taskagent.tasks.skills.pinning import PINNED
from taskagent.tasks.submit import submit
from taskagent.tasks.vault import Vault
from taskagent.tasks.working_memory.notes import note_of
from taskagent.tools import llm
from taskagent.tools.folder import Folder
from taskagent.tools.tool import Args

MAX_EFFECTS = 30


def can_be_redone(step: Step) -> bool:
    is_finished = step.action.status in (Action.Status.SUCCEEDED, Action.Status.FAILED)
    return is_finished and bool(step.action.started_at) and not (step.task.is_outside or step.task.is_member)


def redo(step: Step, by: Account, *, args: Args | None = None, comment: str = "") -> Task:
    """`args` is the whole corrected call. A correction in words alone is for a model to carry out."""
    require_operator(by)
    require_comment(comment)
    if step.task.is_member:
        raise Conflict(_("A member’s step cannot be redone alone. Reassign its subtask, or run the team again."))
    if not can_be_redone(step):
        raise Conflict(_("Only a step that taskagent has run can be redone."))
    corrected = _corrected(step, args, comment)
    with transaction.atomic():
        with changing(step.task_id) as old:
            vault = Vault(old)
            vault.require_known(corrected)
            corrected, comment = vault.conceal(corrected, may_run=True), vault.conceal(comment)
            vault.keep()
            _close(old, step, by, corrected, comment)
        same = {name: getattr(old, name) for name in ("requester", "follows", "zone", "is_type_inferred")}
        new = submit(by, **fields_of(old), **same, driver=Task.Driver.MODEL, copies=old)
        with changing(new.pk) as new:
            _inherit(new, old, step, keeps_skill=corrected is not None)
            new.corrected_args = corrected
            if new.driver == Task.Driver.MODEL:
                take_instruction(new, by, _briefing(step, comment))
            else:
                record(
                    new,
                    Kind.RESUMED,
                    say(
                        "It goes on from step {number} of task #{task}, as corrected by {by}.",
                        number=step.number,
                        task=old.pk,
                        by=by,
                    ),
                )
    return new


def corrected_call(task: Task) -> Calls | None:
    """The first move of a task that redoes a step with other arguments. It passes the gate like any call."""
    step = task.redoes if task.corrected_args is not None else None
    if step is None or task.step_count >= step.number:
        return None
    proposal = propose(tools_for(task), step.action.tool, task.corrected_args, folder_for(task))
    is_skills = task.driver == Task.Driver.SKILL
    return Calls([Wanted(proposal, step.label, step.action.reason, skill_id=step.skill_id if is_skills else None)])


def _corrected(step: Step, args: Args | None, comment: str) -> Args | None:
    args = None if args is None else fitted(step.action.tool, args, step.action.revision.schema)
    if args is None or not changes(step.action.revision.args, args):
        if not comment.strip():
            raise ValidationError(_("Change an argument, or say what should be different."))
        if not llm.has_model():
            raise ValidationError(_("With no model, a correction has to be a change to the arguments."))
        return None
    return args


def _close(old: Task, step: Step, by: Account, corrected: Args | None, comment: str) -> None:
    if old.steps.filter(action__status__in=[Action.Status.RUNNING, Action.Status.UNKNOWN]).exists():
        raise Conflict(
            _("A call of this task is running, or its outcome is unknown. Redo the step once that is settled.")
        )
    if old.is_redone:
        raise Conflict(_("This task has already been corrected. Correct the task that continues it."))
    before = step.action.revision.args
    after = before if corrected is None else corrected
    summary = say("{by} corrected {tool}, to be redone. {comment}", by=by, tool=step.action.tool, comment=comment)
    record(old, Kind.CORRECTED, summary, step=step, actor=by, before=before, after=after, comment=comment)
    if not old.has_ended:
        end(
            old,
            Task.Status.CANCELLED,
            say("{by} corrected step {number}, and a new task goes on from there.", by=by, number=step.number),
            actor=by,
        )


def _inherit(new: Task, old: Task, step: Step, *, keeps_skill: bool) -> None:
    """The new task stands where the old one stood just before the step."""
    new.redoes, new.step_count, new.trusted_through = step, step.number - 1, step.number - 1
    new.max_steps += new.step_count
    if keeps_skill and old.driver == Task.Driver.SKILL:
        for name in PINNED:
            setattr(new, name, getattr(old, name))
    assert step.action.started_at, "Only a step that has run can be redone."
    Folder(new.pk).copy_from(Folder(old.pk), step.action.started_at)
    note = note_of(old)
    kept = {"digest": note.digest, "folded_through": min(note.folded_through, new.step_count)}
    Note.objects.filter(task=new).update(instructions=note.instructions, resources=note.resources, **kept)


def _briefing(step: Step, comment: str) -> str:
    effects = [describe(action) for action in step.task.history().effects()[-MAX_EFFECTS:]]
    made = f"These calls have already taken effect, and stay done: {'; '.join(effects)}." if effects else ""
    return f"I have corrected {describe(step.action)}, and the task goes on from there. {comment} {made}".strip()
