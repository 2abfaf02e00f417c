"""Deciding the ticked actions at once."""

import re
from collections import defaultdict
from collections.abc import Mapping

from django.contrib import messages
from django.core.exceptions import ValidationError
from django.http import HttpResponse
from django.shortcuts import redirect
from django.utils.translation import gettext as _
from django.utils.translation import ngettext
from django.views.decorators.http import require_POST

from approvals.models import Action
from taskagent.pages.access import SignedIn, for_operators
from taskagent.pages.inbox.queue import MAX_ROWS, Queue
from taskagent.pages.refusals import warned_of
from taskagent.pages.wording import few, plain_headline
from taskagent.tasks.decide import decide_together
from taskagent.tasks.models import Step

TICK = re.compile(r"([0-9]{1,18}):([0-9]{1,9})")  # an action, and the revision that its row showed


@require_POST
@for_operators
def together(request: SignedIn) -> HttpResponse:
    with warned_of(request):
        seen, approve = _ticked(request.POST.getlist("tick")), _approves(request.POST.get("decision", ""))
        if "editing" in request.POST:
            raise ValidationError(_("Nothing was decided, since an edit was open."))
        left = decide_together(seen, request.user, approve=approve, comment=request.POST.get("comment", "").strip())
        _say_decided(request, [step.action_id for step in seen if step not in left], approve=approve)
        _say_left(request, left)
    return redirect(Queue(request.user, request.GET).url)


def _ticked(ticks: list[str]) -> dict[Step, int]:
    if len(ticks) > MAX_ROWS:
        raise ValidationError(_("At most %(limit)d calls can be decided together.") % {"limit": MAX_ROWS})
    revisions = {int(found[1]): int(found[2]) for found in map(TICK.fullmatch, ticks) if found}
    steps = Step.objects.with_actions().filter(action__in=revisions).order_by("action_id")
    if not ticks or len(steps) != len(set(ticks)):
        raise ValidationError(_("Nothing was decided. Tick the calls in the list, and try again."))
    return {step: revisions[step.action_id] for step in steps}


def _approves(decision: str) -> bool:
    if decision not in ("approve", "reject"):
        raise ValidationError(_("Nothing was decided. Choose Approve or Reject."))
    return decision == "approve"


def _say_decided(request: SignedIn, action_ids: list[int], *, approve: bool) -> None:
    waiting = Action.objects.filter(pk__in=action_ids, status=Action.Status.PENDING).count()
    if count := len(action_ids) - waiting:
        approved = ngettext("Approved %(count)d call.", "Approved %(count)d calls.", count)
        rejected = ngettext("Rejected %(count)d call.", "Rejected %(count)d calls.", count)
        messages.success(request, (approved if approve else rejected) % {"count": count})
    if waiting:
        words = ngettext(
            "Your vote is in on %(count)d call, which waits for more approvals.",
            "Your vote is in on %(count)d calls, which wait for more approvals.",
            waiting,
        )
        messages.info(request, words % {"count": waiting})


def _say_left(request: SignedIn, left: Mapping[Step, str]) -> None:
    calls = defaultdict(list)
    for step, why in left.items():
        calls[why].append(f"{plain_headline(step.action)} (#{step.action_id})")
    for why, names in calls.items():
        messages.warning(request, _("Left: %(calls)s. %(why)s") % {"calls": few(names, 5), "why": why})
