"""Undos that wait for an outside agent, since only it can run its own tools."""

from collections.abc import Collection
from dataclasses import replace

from django.utils import timezone

from approvals.inverse import Inverse, UndoOffer
from approvals.models import Action
from approvals.values import require_few_values, require_storable
from taskagent.accounts.models import Account
from taskagent.tasks.models import Step
from taskagent.tasks.verbs.presence import NOTED_EVERY, note_heard
from taskagent.tools.config import Config
from taskagent.tools.undo.inverse.templates import require_sound

MAX_LISTED = 100


def offer_of(tool: str, runner: str, declared: Inverse | None, tools: Collection[str] | None) -> UndoOffer:
    """An agent's word that it will run the undo of this call. `tools` are all that it could run, if it says."""
    offer = UndoOffer(runner, declared)
    require_few_values(offer.as_json(), "undo")
    require_storable(offer.as_json(), "undo")
    if declared:
        require_sound(declared)
    admins = None if tools is None else Config.current().inverses.get(tool)
    return replace(offer, lacks=admins.tool) if admins and admins.tool not in (tools or ()) else offer


def approved_undos(by: Account, runners: Collection[str]) -> list[Step]:
    """Those that the caller may claim next, oldest first. Asking counts as being there for those still undecided."""
    waiting = Step.objects.filter(caller=by, action__undoes__isnull=False, action__status__in=Action.UNSTARTED)
    steps = [step for step in waiting.select_related("task").with_actions().order_by("pk") if _runner(step) in runners]
    if unheard := [step.pk for step in steps if timezone.now() - step.last_heard_at > NOTED_EVERY]:
        note_heard(unheard)
    approved = (step for step in steps if step.action.status == Action.Status.APPROVED)
    return [step for step in approved if step.number == step.task.open_from][:MAX_LISTED]


def _runner(step: Step) -> str | None:
    offer = step.action.revision.offered_undo
    return offer.runner if offer else None
