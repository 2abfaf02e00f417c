"""The queue of pending actions, and one action's card beside it."""

from django.contrib import messages
from django.core.exceptions import PermissionDenied, ValidationError
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.utils.translation import gettext as _
from django.utils.translation import ngettext
from django.views.decorators.http import require_POST

from approvals import voting
from approvals.models import Action
from taskagent.monitoring.context import found_task
from taskagent.pages.access import SignedIn, for_operators
from taskagent.pages.forms import posted
from taskagent.pages.inbox.ballot import Ballot, with_votes
from taskagent.pages.inbox.card import Card
from taskagent.pages.inbox.decision_form import DONE, DecisionForm
from taskagent.pages.inbox.queue import Queue
from taskagent.pages.wording import plain_headline
from taskagent.tasks.decide import bring_up_to_date, decide
from taskagent.tasks.models import Step
from taskagent.tasks.reopen import reopen


@for_operators
def inbox(request: SignedIn) -> HttpResponse:
    queue = Queue(request.user, request.GET)
    first = min(queue.steps, key=lambda step: not getattr(step, "is_mine", False), default=None)
    return _page(request, queue, DecisionForm(Card(first)) if first else None, is_opened=False)


@for_operators
def card(request: SignedIn, pk: int) -> HttpResponse:
    queue = Queue(request.user, request.GET)
    shown = Card(_step(pk), is_revealed="reveal" in request.GET)
    form = DecisionForm(shown, posted(request), mode=request.GET.get("mode", ""))
    if form.is_bound:
        form.full_clean()
        if request.POST.get("show") == "update":
            _update(request, form)
        elif "show" not in request.POST and _decide(request, form):
            return redirect(queue.url_after(shown.step))
        form.redraw(Card(_step(pk), shown.is_revealed))  # read again, since a refusal may be due to a change
    return _page(request, queue, form, is_opened=True)


@require_POST
@for_operators
def reopen_card(request: SignedIn, pk: int) -> HttpResponse:
    try:
        again = reopen(_step(pk), request.user)
    except ValidationError as refusal:
        messages.warning(request, " ".join(refusal.messages))
    except PermissionDenied as refusal:
        messages.warning(request, str(refusal))
    else:
        is_asked = again.action_id != pk
        messages.success(request, _("It waits for a decision again.") if is_asked else _("The rejection is lifted."))
        return redirect("card", again.action_id)
    return redirect(reverse("card", args=[pk]) + Queue(request.user, request.GET).query)


def _decide(request: SignedIn, form: DecisionForm) -> bool:
    try:
        step = decide(form.card.step, request.user, **form.decision())
    except (ValidationError, PermissionDenied) as refusal:
        form.add_error(None, refusal if isinstance(refusal, ValidationError) else str(refusal))
        return False
    if step.action.status == Action.Status.PENDING:
        messages.info(request, _still_pending(Ballot(step, request.user)))
    else:
        messages.success(request, DONE[form.mode] % {"call": plain_headline(step.action)})
    return True


def _update(request: SignedIn, form: DecisionForm) -> None:
    try:
        bring_up_to_date(form.card.step, request.user)
    except ValidationError as refusal:
        form.add_error(None, refusal)


def _still_pending(ballot: Ballot) -> str:
    action = ballot.step.action
    if why := ballot.obstacle_to_editing:
        words = _("Your edit is saved, but not approved: %(call)s. %(why)s")
        return words % {"call": plain_headline(action), "why": why}
    missing = voting.missing_votes(action)
    words = ngettext(
        "Your vote is in: %(call)s. It waits for %(count)d more approval.",
        "Your vote is in: %(call)s. It waits for %(count)d more approvals.",
        missing,
    )
    return words % {"call": plain_headline(action), "count": missing}


def _page(request: SignedIn, queue: Queue, form: DecisionForm | None, *, is_opened: bool) -> HttpResponse:
    context: dict[str, object] = {"queue": queue, "is_opened": is_opened}
    if form:
        address = reverse("card", args=[form.card.action.pk]) + queue.query_with(reveal=form.card.is_revealed)
        context |= {"form": form, "card": form.card, "ballot": Ballot(form.card.step, request.user), "address": address}
    return render(request, "inbox/inbox.html", context)


def _step(action_id: int) -> Step:
    steps = with_votes(Step.objects.select_related("task__requester", "caller", "skill__skill"))
    step = get_object_or_404(steps, action=action_id)
    found_task(step.task_id)
    return step
