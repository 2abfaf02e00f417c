"""Asking for a whole task to be undone."""

from collections.abc import Collection

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from approvals.errors import Conflict
from approvals.phrases import for_reader, say
from taskagent.accounts.models import Account
from taskagent.accounts.permissions import require_operator
from taskagent.tasks.engine.undo.changes import Change, Changes, why_not_as_a_whole
from taskagent.tasks.models import Task
from taskagent.tasks.verbs.undo import undo_in_order

MAX_UNDOS = 50  # in one task, since they are stored in one transaction, and people decide each


def undo_task(
    task: Task, by: Account, *, reason: str = "", actions: Collection[int] | None = None, seen: str | None = None
) -> Task:
    """Returns a new task that undoes its changes, the newest first. Raises Conflict with why there can be none.

    `actions` narrows it to some of them. `seen` is the stamp of the changes that the person was shown.
    """
    require_operator(by)
    task = Task.objects.get(pk=task.pk)
    if why := why_not_as_a_whole(task):
        raise Conflict(for_reader(why))
    changes = Changes(task)
    if seen not in (None, changes.stamp):
        raise Conflict(_("What can be undone has changed since you looked, so nothing was asked for. Look again."))
    if not changes.reversible:
        raise Conflict(_why_nothing(changes))
    chosen = changes.reversible[:MAX_UNDOS] if actions is None else _chosen(changes, set(actions))
    goal = say("Undo task #{task}", task=task.pk)
    steps = undo_in_order([one.step for one in chosen], by, goal=goal, reason=reason, of=task)
    return Task.objects.get(pk=steps[0].task_id)


def _chosen(changes: Changes, actions: set[int]) -> list[Change]:
    if not actions:
        raise ValidationError(_("Choose at least one call to undo."))
    if len(actions) > MAX_UNDOS:
        raise ValidationError(_("At most %(limit)d calls can be undone at a time.") % {"limit": MAX_UNDOS})
    if others := actions - {one.action.pk for one in changes.reversible}:
        raise Conflict(_("Action %(id)d is no change of this task that can be undone now.") % {"id": min(others)})
    return [one for one in changes.reversible if one.action.pk in actions]


def _why_nothing(changes: Changes) -> str:
    if changes.staying:
        words = _("None of its calls can be undone now. The latest is %(tool)s: %(why)s")
        return words % {"tool": changes.staying[0].action.tool, "why": for_reader(changes.staying[0].why_not)}
    return (
        _("All its changes have been undone.") if changes.all else _("It changed nothing that an undo could reverse.")
    )
