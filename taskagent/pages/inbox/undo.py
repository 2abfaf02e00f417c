"""What cards and timelines say about undoing a call, and the view behind the Undo button."""

from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

from django.conf import settings
from django.db.models import Prefetch
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST

from approvals.analysis import Kind
from approvals.models import Action, Revision, Risk
from approvals.phrases import for_reader
from approvals.undoability import Extent
from taskagent.log_context import found_task
from taskagent.pages.access import SignedIn, for_operators
from taskagent.pages.descriptions import is_question
from taskagent.pages.forms import warned_of
from taskagent.tasks.engine.undo import state
from taskagent.tasks.engine.undo.records import kept_for
from taskagent.tasks.models import Step
from taskagent.tasks.verbs.undo import undo


@dataclass
class Promise:
    """What a revision says of an undo, before the call has run."""

    step: Step
    revision: Revision

    @property
    def extent(self) -> str:
        """Blank if nothing is promised: for a question, a queued call, or a revision that has no such fact."""
        is_silent = is_question(self.step.action) or self.revision.number == Revision.UNJUDGED
        return "" if is_silent or "undo" not in self.revision.facts else self.revision.undoability.extent.value

    @property
    def days(self) -> int:
        return settings.UNDO_DAYS

    @property
    def gaps(self) -> list[str]:
        """What would stay, or why there can be no undo."""
        if gaps := self.revision.undoability.gaps:
            return list(map(for_reader, gaps))
        if self.extent != Extent.NOT:
            return []
        if self.step.task.is_outside:
            return [_("An outside agent runs it, and no call that reverses it has been declared.")]
        return [_("Nothing is recorded of what it changes.")]

    @property
    def is_limited(self) -> bool:
        return self.extent in (Extent.PARTLY, Extent.NOT)

    @property
    def is_worth_a_badge(self) -> bool:
        """Most calls that ask cannot be undone, so a row says so only of a grave one. Nobody expects it of a send."""
        is_send = self.revision.facts["kind"] == Kind.SEND
        return self.is_limited and self.revision.risk in (Risk.HIGH, Risk.CRITICAL) and not is_send


@dataclass
class Undoing:
    """Where a call that has run stands: undone, being undone, or still possible to undo. Lists use `with_undos`."""

    step: Step

    @property
    def is_relevant(self) -> bool:
        """Whether it may have changed something, and is over."""
        action = self.step.action
        has_run = action.started_at and action.status not in (*Action.UNSTARTED, Action.Status.RUNNING)
        return bool(has_run) and not (action.only_reads or is_question(action))

    @cached_property
    def obstacle(self) -> str:
        return for_reader(state.why_not_undoable(self.step))

    @cached_property
    def waiting(self) -> Action | None:
        return state.open_undo(self.step.action)

    @cached_property
    def standing(self) -> Action | None:
        """Its latest undo that took effect, and has not been undone."""
        return next(reversed(state.standing_undos(self.step.action)), None)

    @cached_property
    def is_partly_undone(self) -> bool:
        return state.how_undone(self.step.action) == Extent.PARTLY

    @property
    def gaps(self) -> list[str]:
        """What an undo leaves."""
        kept = kept_for(self.step)
        return list(map(for_reader, kept.undoability.gaps)) if kept and kept.extent == Extent.PARTLY else []

    @property
    def until(self) -> datetime | None:
        kept = kept_for(self.step)
        return kept.expires_at if kept else None

    @property
    def has_lapsed(self) -> bool:
        """Whether a person would look for a button that is not there, since its card or its record had offered one."""
        kept, action = kept_for(self.step), self.step.action
        was_possible = (kept and kept.extent != Extent.NOT) or action.revision.facts.get("undo", "not") != Extent.NOT
        is_answered = self.waiting or (self.standing and not self.is_partly_undone)
        return action.status == Action.Status.SUCCEEDED and bool(was_possible and self.obstacle and not is_answered)

    @property
    def version(self) -> str:
        """Changes whenever what is shown does."""
        if not self.is_relevant:
            return "none"
        undos = (one.pk if one else "" for one in (self.waiting, self.standing))
        parts = *undos, self.waiting and self.waiting.status, self.is_partly_undone, bool(self.obstacle)
        return "-".join(map(str, (self.step.action.status, *parts)))


def with_undos(action: str) -> "Prefetch[str]":
    """What `Undoing` reads besides the step's `kept`. `action` is the path to the step's action."""
    undos = Action.objects.select_related("step__task__undo_by").prefetch_related("revisions", "undos__revisions")
    return Prefetch(f"{action}__undos", undos)


@require_POST
@for_operators
def ask_for_undo(request: SignedIn, pk: int) -> HttpResponse:
    step = get_object_or_404(Step.objects.with_actions(), action=pk)
    found_task(step.task_id)
    with warned_of(request):
        return redirect("card", undo(step, request.user, reason=request.POST.get("reason", "")).action_id)
    return redirect("card", pk)
