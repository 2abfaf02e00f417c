"""The inbox: the queue of pending actions with one action's card beside it, and the switch that pauses all agents."""

from django import forms
from django.contrib import messages
from django.core.exceptions import PermissionDenied, ValidationError
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.utils.http import url_has_allowed_host_and_scheme
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy, ngettext
from django.views.decorators.http import require_POST

from approvals import decisions
from approvals.models import Action, Revision
from taskagent.log_context import found_task
from taskagent.pages.access import SignedIn, for_operators
from taskagent.pages.descriptions import plain_headline
from taskagent.pages.drawings import Drawings
from taskagent.pages.forms import posted, shown_on
from taskagent.pages.inbox.card import Ballot, Card, with_votes
from taskagent.pages.inbox.decision_form import DONE, DecisionForm
from taskagent.pages.inbox.filters import Filters
from taskagent.pages.inbox.from_now_on import FromNowOn, tell_what_was_remembered
from taskagent.pages.inbox.queue import Queue
from taskagent.pages.inbox.regions import list_regions, no_card
from taskagent.pages.inbox.take_back import offering
from taskagent.tasks.models import Step
from taskagent.tasks.models.step import StepQuerySet
from taskagent.tasks.verbs.ask_agent import ask_agent
from taskagent.tasks.verbs.decide import bring_up_to_date, decide, reopen
from taskagent.tasks.verbs.pause_all import pause_all, resume_all


class PauseForm(forms.Form):
    reason = forms.CharField(
        label=gettext_lazy("Why are you pausing them?"),
        help_text=gettext_lazy("Everyone sees this, with your name, on every page."),
        max_length=300,
        required=False,
        widget=forms.TextInput({"autofocus": True}),
    )


@for_operators
def inbox(request: SignedIn) -> HttpResponse:
    queue = Queue.of(request.user, request.GET)
    first = queue.first
    step = first and queue.reading.steps([queue.first_of(row.calls).action for row in queue.page]).get(first.action)
    return _page(request, queue, DecisionForm(Card(step)) if step else None, is_opened=False)


@for_operators
def card(request: SignedIn, pk: int) -> HttpResponse:
    shown = Card(_step(pk), is_revealed="reveal" in request.GET)
    form = DecisionForm(shown, posted(request), mode=request.GET.get("mode", ""))
    if form.is_bound:
        form.full_clean()
        if request.POST.get("show") == "update":
            with shown_on(form):
                bring_up_to_date(form.card.step, request.user)
        elif request.POST.get("show") == "ask":
            _ask(request, form)
        elif "show" not in request.POST and (next_page := _decide(request, form)):
            return redirect(next_page)
        form.redraw(Card(_step(pk), shown.is_revealed))  # read again, since a refusal may be due to a change
    return _page(request, Queue.of(request.user, request.GET), form, is_opened=True)


@require_POST
@for_operators
def from_now_on(request: SignedIn, pk: int) -> HttpResponse:
    """What the edit in the card's form could teach. It stores nothing."""
    form = DecisionForm(Card(_step(pk), is_revealed="reveal" in request.GET), request.POST)
    context = card_context(form, Ballot(form.card.step, request.user), Filters(request.GET))
    return render(request, "card/remember_edit.html", context)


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
    return redirect(reverse("card", args=[pk]) + Filters(request.GET).query)


@for_operators
def pause(request: SignedIn) -> HttpResponse:
    form = PauseForm(posted(request))
    if form.is_valid():
        pause_all(request.user, form.cleaned_data["reason"])
        return redirect("inbox")
    return render(request, "inbox/pause.html", {"form": form})


@require_POST
@for_operators
def resume(request: SignedIn) -> HttpResponse:
    try:
        resume_all(request.user)
        messages.success(request, _("The agents are working again."))
    except PermissionDenied:
        messages.warning(request, _("Only whoever paused the agents, or an admin, can resume them."))
    page = request.headers.get("Referer", "")
    return redirect(page if url_has_allowed_host_and_scheme(page, request.get_host()) and "/" in page else "inbox")


def steps_for_cards() -> StepQuerySet:
    return with_votes(Step.objects.select_related("task__requester", "caller", "skill__skill", "kept"))


def card_context(form: DecisionForm, ballot: Ballot, filters: Filters) -> dict[str, object]:
    card = form.card
    address = reverse("card", args=[card.action.pk]) + filters.query_with(reveal=int(card.is_revealed))
    parts = {"form": form, "card": card, "step": card.step, "action": card.action, "ballot": ballot}
    return parts | {"address": address, "filters": filters, "from_now_on": FromNowOn(form, ballot.viewer)}


def _decide(request: SignedIn, form: DecisionForm) -> str:
    """Returns the address of the page to show next, or "" if the decision was refused."""
    try:
        step = decide(form.card.step, request.user, **form.decision())
    except (ValidationError, PermissionDenied) as refusal:
        form.add_error(None, refusal if isinstance(refusal, ValidationError) else str(refusal))
        return ""
    ballot, is_pending = Ballot(step, request.user), step.action.status == Action.Status.PENDING
    if is_pending:
        messages.info(request, _still_pending(ballot, form.card.revision), offering(step.action))
    else:
        tags = offering(step.action) if step.action.awaits_start else ""
        messages.success(request, DONE[form.mode] % {"call": plain_headline(step.action)}, tags)
    tell_what_was_remembered(request, step)
    if is_pending and not ballot.obstacle:  # their edit waits for them to look at it
        return reverse("card", args=[step.action_id]) + Filters(request.GET).query
    return Queue.of(request.user, request.GET).url_after(form.card.step)


def _ask(request: SignedIn, form: DecisionForm) -> None:
    try:
        ask_agent(form.card.step, request.user, form.data.get("question", ""))
    except ValidationError as refusal:
        form.add_error("question", refusal)
    else:
        form.data["question"] = ""  # type: ignore[index]


def _still_pending(ballot: Ballot, shown: Revision) -> str:
    action = ballot.step.action
    if all(one.by_id != ballot.viewer.pk for one in ballot.approvals):
        why = ballot.obstacle_to_editing or _why_look_again(action.revision, shown)
        words = _("Your edit is saved, but not approved: %(call)s. %(why)s")
        return words % {"call": plain_headline(action), "why": why}
    missing = decisions.missing_votes(action)
    words = ngettext(
        "Your vote is in: %(call)s. It waits for %(count)d more approval.",
        "Your vote is in: %(call)s. It waits for %(count)d more approvals.",
        missing,
    )
    return words % {"call": plain_headline(action), "count": missing}


def _why_look_again(edited: Revision, shown: Revision) -> str:
    if edited.undoability.is_less_than(shown.undoability):
        return _("Less of the edited call can be undone than its card said. Look at it first.")
    return _("The edited call has a new concern. Look at it first.")


def _page(request: SignedIn, queue: Queue, form: DecisionForm | None, *, is_opened: bool) -> HttpResponse:
    drawings = Drawings()
    regions = list_regions(queue, form.card.action.pk if form else None, drawings)
    context: dict[str, object] = {"filters": queue.filters, "regions": regions, "is_opened": is_opened}
    if form:
        context |= card_context(form, Ballot(form.card.step, request.user), queue.filters)
    else:
        context["no_card"] = no_card(queue, drawings)
    return render(request, "inbox/inbox.html", context)


def _step(action_id: int) -> Step:
    step = get_object_or_404(steps_for_cards(), action=action_id)
    found_task(step.task_id)
    return step
