"""All that a task has changed: what undoing it would reverse, and what would stay."""

from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

from django.db.models import Q, QuerySet

from approvals.models import Action
from approvals.models.action import HARMLESS
from approvals.phrases import say, sentences
from approvals.undoability import Extent
from approvals.values import fingerprint
from taskagent.tasks.engine.undo.records import kept_for
from taskagent.tasks.engine.undo.state import (
    PREFETCH,
    how_undone,
    took_effect,
    took_place,
    undoability_of,
    why_not_undoable,
)
from taskagent.tasks.models import KeptRecord, Step, Task

MAX_SEARCHED = 500
Status = Action.Status
MAY_HAVE_ACTED = (Status.SUCCEEDED, Status.RUNNING, Status.UNKNOWN)


@dataclass(frozen=True)
class Change:
    step: Step
    why_not: str  # why no undo of it can be asked for now, or ""

    @property
    def action(self) -> Action:
        return self.step.action

    @cached_property
    def is_reversed(self) -> bool:
        """Whether all that its record holds has been put back."""
        return how_undone(self.action) == Extent.WHOLLY

    @property
    def gaps(self) -> str:
        """What would stay after its undo, or has stayed."""
        kept = kept_for(self.step) if self.is_reversed else None
        allows = kept.undoability if kept else undoability_of(self.step)
        return sentences(*allows.gaps) if allows.extent == Extent.PARTLY and allows.gaps else ""

    @property
    def made_at(self) -> datetime:
        """A record is kept while the change still holds its rows, so that orders two members' writes truly."""
        kept = kept_for(self.step)
        return kept.created_at if kept else self.action.started_at or self.action.created_at


class Changes:
    """Those of a task, of its members, and of the tasks that it goes on from after a redo. The newest come first."""

    def __init__(self, task: Task) -> None:
        may_have_acted = Q(action__status__in=MAY_HAVE_ACTED) | Q(kept__isnull=False)
        steps = Step.objects.filter(may_have_acted, task__in=_doers(task), purpose="")
        steps = steps.with_actions().defer("action__result").prefetch_related(*PREFETCH)
        found = (Change(step, why_not_undoable(step)) for step in steps if _is_change(step))
        self.all = sorted(found, key=lambda one: (one.made_at, one.step.pk), reverse=True)
        self.reversible = [one for one in self.all if not one.why_not]
        self.reversed = [one for one in self.all if one.is_reversed]
        self.staying = [one for one in self.all if one.why_not and not one.is_reversed]

    @property
    def stamp(self) -> str:
        """Changes whenever someone who has read the lists should read them again."""
        return fingerprint("", {str(one.action.pk): [one.why_not, one.gaps, one.action.undone] for one in self.all})


def has_recorded_change(task: Task) -> bool:
    """Whether any of its changes has a record. It takes one query, where listing them takes several."""
    kept = KeptRecord.objects.filter(step__task__in=_doers(task)).exclude(extent=Extent.NOT)
    latest = kept.order_by("-step").values_list("step__action__revisions__facts", flat=True)[:MAX_SEARCHED]
    return any(not set(facts["kinds"]) <= HARMLESS for facts in latest)


def why_not_as_a_whole(task: Task) -> str:
    """Why the task cannot be undone now, whatever it has changed, or ""."""
    if not task.has_ended:
        return say("The task is still running, and could make further changes. Cancel it first.")
    if heir := Task.objects.filter(redoes__task=task).values_list("pk", flat=True).first():
        return say("Task #{task} goes on from this one. Undo that task, which covers both.", task=heir)
    return ""


def _doers(task: Task) -> QuerySet[Task]:
    return Task.objects.filter(Q(pk__in=[task.pk] if task.is_member else task.lineage) | Q(parent=task))


def _is_change(step: Step) -> bool:
    """False for a failure, a read, a new file among the task's own, or an undo that left everything as it was."""
    action = step.action
    if action.status not in MAY_HAVE_ACTED and not took_place(step):
        return False
    is_void = bool(action.undoes_id) and action.status == Status.SUCCEEDED and not took_effect(action)
    return not (action.is_harmless or is_void)
