"""Deciding many calls at once: the ticked ones, or all that match the filters."""

import re
from collections import defaultdict
from collections.abc import Mapping
from operator import attrgetter

from django import forms
from django.contrib import messages
from django.core.exceptions import ValidationError
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils.text import Truncator
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy, ngettext
from django.views.decorators.http import require_POST

from approvals.models import Action
from taskagent.pages.access import SignedIn, for_operators
from taskagent.pages.descriptions import few, plain_headline
from taskagent.pages.forms import MultilineField, posted, shown_on, warned_of
from taskagent.pages.inbox.decision_form import DONE
from taskagent.pages.inbox.filters import Filters
from taskagent.pages.inbox.queue import LIKENESS, MAX_ROWS, Queue
from taskagent.pages.inbox.take_back import offering
from taskagent.tasks.backlog import Outline, grouped, groups_of
from taskagent.tasks.models import BulkRejection, Step
from taskagent.tasks.verbs.decide import decide_together
from taskagent.tasks.verbs.reject_many import MAX_CALLS, reject_many, stop_rejecting
from taskagent.tools.builtin.ask_person import ASK_PERSON

TICK = re.compile(r"([0-9]{1,18}):([0-9]{1,9})")  # an action, and the revision that its row showed
MAX_KINDS = 20
MAX_OFFERS = 3  # messages that offer to take a held call back. Its card and its task offer it for the rest.
MAX_EXAMPLES = 3


class RejectionForm(forms.Form):
    revisions = forms.RegexField(r"\A[0-9]{1,18}( [0-9]{1,18})*\Z", widget=forms.HiddenInput)
    reason = MultilineField(
        label=gettext_lazy("Why are you rejecting them?"),
        help_text=gettext_lazy("Each agent is given your reason, and cannot make the same call again in its task."),
        required=False,
        widget=forms.Textarea({"rows": 2, "autofocus": True}),
    )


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
    return redirect(Filters(request.GET).url)


@for_operators
def reject_matches(request: SignedIn) -> HttpResponse:
    """Shows what would be rejected. The form names those revisions, so nothing that comes or changes later is."""
    form = RejectionForm(posted(request))
    if form.is_valid():
        with shown_on(form):
            revisions = [int(pk) for pk in form.cleaned_data["revisions"].split()]
            return redirect("rejection", reject_many(revisions, request.user, form.cleaned_data["reason"]).pk)
    queue, groups = Queue.of(request.user, request.GET), groups_of(request.user)
    matches = [] if queue.is_expired or queue.filters.errors else queue.matches  # a bad filter must not widen them
    allowed = [call for call in matches if call.terms.lets_reject(request.user.pk, groups)]
    calls = allowed[:MAX_CALLS]
    kinds = sorted(grouped(calls, attrgetter(*LIKENESS)), key=len, reverse=True)
    context = {
        "form": form,
        "filters": queue.filters,
        "revisions": " ".join(str(call.revision) for call in calls),
        "count": len(calls),
        "kinds": _with_examples(kinds[:MAX_KINDS], queue),
        "unlisted": sum(map(len, kinds[MAX_KINDS:])),
        "forbidden": len(matches) - len(allowed),
        "has_questions": any(call.tool == ASK_PERSON.name for call in calls),
    }
    return render(request, "inbox/reject.html", context)


@for_operators
def rejection(request: SignedIn, pk: int) -> HttpResponse:
    shown = get_object_or_404(BulkRejection.objects.select_related("by"), pk=pk)
    if request.method == "POST":
        stop_rejecting(shown, request.user)
        return redirect("rejection", pk)
    return render(request, "inbox/rejection.html", {"rejection": shown})


def _with_examples(kinds: list[list[Outline]], queue: Queue) -> list[tuple[Outline, int, list[Step]]]:
    """Each kind's first call, its number of calls, and the first few of them."""
    examples = [[call.action for call in kind[:MAX_EXAMPLES]] for kind in kinds]
    steps = queue.reading.steps([pk for pks in examples for pk in pks])
    return [
        (kind[0], len(kind), [steps[pk] for pk in pks if pk in steps])
        for kind, pks in zip(kinds, examples, strict=True)
    ]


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
    held = Action.objects.filter(pk__in=action_ids, status=Action.Status.APPROVED, revisions__hold_seconds__gt=0)
    for action in held.distinct().order_by("pk")[:MAX_OFFERS] if approve else ():
        messages.success(request, DONE["approve"] % {"call": plain_headline(action)}, offering(action))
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
        calls[why].append(f"{Truncator(plain_headline(step.action)).chars(120)} (#{step.action_id})")
    for why, names in calls.items():
        messages.warning(request, _("Left: %(calls)s. %(why)s") % {"calls": few(names, 5), "why": why})
