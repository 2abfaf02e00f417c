"""What follows for a call when its undo has succeeded. It is a correction of every run that holds the call."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from typing import Any

from approvals.models import Action
from approvals.phrases import say
from approvals.undoability import Extent
from taskagent.accounts.models import Account
from taskagent.tasks.engine.gate.allowances import end_allowances
from taskagent.tasks.engine.journal import Kind, audit_step, changing, record
from taskagent.tasks.engine.lifecycle import resume, withdraw
from taskagent.tasks.engine.seen import forget_words
from taskagent.tasks.engine.undo.records import kept_for
from taskagent.tasks.engine.undo.state import how_undone, left_by, plan_of, restores, took_effect
from taskagent.tasks.models import Event, LockedTask, Step, Task

Undone = Action.Undone


def mark_undone(task: LockedTask, undo: Step) -> None:
    """Call it in the transaction in which a step succeeds. An undo's task is locked before its original's.

    If the original is itself an undo, the call that it reversed is in effect again, and so on down.
    """
    if not (undo.action.undoes_id and took_effect(undo.action)):
        return
    chain = {original: _runs_with(original) for original in _reversed_by(undo)}
    with ExitStack() as locks:  # all of them before any skill's, or the audit log's
        tasks = {pk: locks.enter_context(changing(pk)) for runs in chain.values() for pk in runs}
        kinds = {original: Kind.REINSTATED if depth % 2 else Kind.UNDONE for depth, original in enumerate(chain)}
        for original, runs in chain.items():
            original.action.undone = _extent_of(original)
            Action.objects.filter(pk=original.action_id).update(undone=original.action.undone)
            for pk in runs:
                (_enter_undoing if kinds[original] == Kind.UNDONE else _enter_reinstatement)(tasks[pk], original, undo)
                _interrupt(tasks[pk], original)
    for original, kind in kinds.items():
        _audit(task.undo_by, kind, original, undo)


def refuse_run(task: LockedTask, undone: Step, by: Account | None) -> None:
    """Refuses the result of a task that has ended, because this call of its run was undone."""
    if task.accepted is not False and not task.is_undo:
        summary = say("The result counts as refused, since {by} undid {tool}.", by=by, tool=undone.action.tool)
        _set_verdict(task, accepted=False)
        record(task, Kind.REVIEWED, summary, actor=by, accepted=False, comment="", by_undo=True)


def _reversed_by(undo: Step) -> Iterator[Step]:
    while undo.action.undoes_id:
        undo = Step.objects.with_actions().select_related("task", "kept").get(action=undo.action.undoes_id)
        yield undo


def _runs_with(step: Step) -> list[int]:
    """The ids of its team's task, of its own, and of those that inherit it through a redo, in the order of locks."""
    found, latest = [step.task.parent_id, step.task_id], [step.task_id]
    heirs = Task.objects.filter(redoes__number__gt=step.number).order_by("pk").values_list("pk", flat=True)
    while latest := list(heirs.filter(redoes__task__in=latest)):
        found += latest
    return [pk for pk in found if pk]


def _extent_of(original: Step) -> str:
    """It is only partly undone if its record never held all that it changed."""
    if (extent := how_undone(original.action)) == Extent.NOT:
        return ""
    is_covered = (kept := kept_for(original)) is None or kept.extent == Extent.WHOLLY
    return Undone.WHOLLY if extent == Extent.WHOLLY and is_covered else Undone.PARTLY


def _enter_undoing(task: LockedTask, original: Step, undo: Step) -> None:
    action, by, left = original.action, undo.task.undo_by, left_by(undo.action)
    values = {"tool": _name_in(task, original), "task": undo.task_id}
    if left:
        summary = say("{tool} was partly undone, in task #{task}. Left as they are: {count}.", count=left, **values)
    elif action.undone == Undone.PARTLY:
        summary = say("{tool} was partly undone, in task #{task}.", **values)
    else:
        summary = say("{tool} was undone, in task #{task}.", **values)
    about = {**_about(original, undo), "left": left}
    task.has_undone = True
    if task.pk == original.task_id:
        about |= {"comment": undo.action.reason, "rule": action.revision.rule_name}
        record(task, Kind.UNDONE, summary, step=original, actor=by, **about)
        end_allowances(task, action.tool)
        forget_words(task, original)
    else:
        record(task, Kind.UNDONE, summary, actor=by, **about)
    if task.has_ended:
        refuse_run(task, original, by)


def _enter_reinstatement(task: LockedTask, original: Step, undo: Step) -> None:
    """Once no call of the run is undone, the refusals for that are lifted, and an earlier verdict holds again."""
    values = {"tool": _name_in(task, original), "task": undo.task_id}
    if original.action.undone:
        summary = say("{tool} is partly in effect again, since its undo was undone in task #{task}.", **values)
    else:
        summary = say("{tool} is in effect again, since its undo was undone in task #{task}.", **values)
    reviews = task.standing_reviews()[::-1]
    is_lifted = bool(reviews and reviews[0].data.get("by_undo")) and not task.undone_steps().exists()
    lifts = [review.seq for review in reviews if is_lifted and review.data.get("by_undo")]
    step = original if task.pk == original.task_id else None
    record(task, Kind.REINSTATED, summary, step=step, actor=undo.task.undo_by, lifts=lifts, **_about(original, undo))
    if lifts:
        _restore_verdict(task, next((review for review in reviews if review.seq not in lifts), None))


def _restore_verdict(task: LockedTask, earlier: Event | None) -> None:
    _set_verdict(task, accepted=earlier.data["accepted"] if earlier else None)
    if earlier:
        summary = say("The earlier verdict holds again.")
        record(task, Kind.REVIEWED, summary, actor=earlier.actor, accepted=task.accepted, comment="")


def _set_verdict(task: LockedTask, *, accepted: bool | None) -> None:
    task.accepted = accepted
    if task.is_inconclusive:  # its status follows its verdict
        task.status = {True: Task.Status.SUCCEEDED, False: Task.Status.FAILED, None: Task.Status.CANCELLED}[accepted]


def _interrupt(task: LockedTask, original: Step) -> None:
    """Drops the calls that a running task chose before it knew, and any move that it is working out."""
    if task.has_ended or task.is_undo or task.driver == Task.Driver.TEAM:
        return
    task.move_version += 1
    if original.action.undone:
        cause = say("Step {number} was undone, and this may rest on it.", number=original.number)
    else:
        cause = say("Step {number} is in effect again, so this may no longer fit.", number=original.number)
    for step in task.open_steps().filter(purpose="", action__status__in=Action.UNSTARTED).with_actions():
        withdraw(task, step, cause)
    resume(task)


def _name_in(task: Task, original: Step) -> str:
    tool = original.action.tool
    return tool if task.pk == original.task_id else say("{tool} in task #{task}", tool=tool, task=original.task_id)


def _about(original: Step, undo: Step) -> Mapping[str, Any]:
    ids = {"action": original.action_id, "undo": undo.action_id, "undo_task": undo.task_id}
    return {**ids, "undone": original.action.undone}


def _audit(by: Account | None, kind: str, original: Step, undo: Step) -> None:
    """The log gets how many rows or files were put back, and never what they hold."""
    revision = undo.action.revision
    approvers = list(revision.decisions.filter(approved=True).values_list("by__name", flat=True))
    details = {"undo": undo.action_id, "undo_task": undo.task_id, "undone": original.action.undone}
    counts = plan_of(undo.action)["counts"] if restores(undo.action) else None
    audit_step(by, kind, original, **details, approvers=approvers, counts=counts, comment=undo.action.reason)
