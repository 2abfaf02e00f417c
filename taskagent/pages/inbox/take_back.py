"""Taking back an approval: the button's view, and the offer in the message that follows a vote."""

import re
from datetime import timedelta

from django import forms
from django.contrib import messages
from django.contrib.messages.storage.base import Message
from django.core.exceptions import PermissionDenied, ValidationError
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.utils import timezone
from django.utils.translation import gettext as _
from django.views.decorators.http import require_GET, require_POST
from django_htmx.http import HttpResponseStopPolling, reswap

from approvals.models import Action
from taskagent.accounts.models import Account
from taskagent.log_context import found_task
from taskagent.pages.access import SignedIn, for_operators
from taskagent.pages.descriptions import plain_headline
from taskagent.pages.inbox.card import Ballot
from taskagent.pages.inbox.filters import Filters
from taskagent.tasks.models import Step
from taskagent.tasks.verbs.take_back import take_back

TAG = re.compile(r"approved-(\d+)")
WATCHED = timedelta(seconds=30)  # after the hold. By then the message has faded, as pages.css has it.


class SeenForm(forms.Form):
    seen = forms.IntegerField()

    @property
    def revision(self) -> int:
        return int(self.cleaned_data["seen"]) if self.is_valid() else -1


@require_POST
@for_operators
def take_back_approval(request: SignedIn, pk: int) -> HttpResponse:
    try:
        step = take_back(_step(pk), request.user, SeenForm(request.POST).revision)
    except ValidationError as refusal:
        messages.warning(request, " ".join(refusal.messages))
    except PermissionDenied as refusal:
        messages.warning(request, str(refusal))
    else:
        messages.success(request, _("Taken back: %(call)s") % {"call": plain_headline(step.action)})
    return redirect(reverse("card", args=[pk]) + Filters(request.GET).query)


@require_GET
@for_operators
def offer(request: SignedIn, pk: int) -> HttpResponse:
    """A message asks this until its offer has run out, and is then given the words to put in its place."""
    ballot = Ballot(_step(pk), request.user)
    action = ballot.step.action
    if not ballot.may_take_back or action.revision.number != SeenForm(request.GET).revision:
        return render(request, "inbox/offer_ended.html", {"ballot": ballot, "action": action})
    ends = action.decided_at and action.decided_at + timedelta(seconds=action.revision.hold_seconds) + WATCHED
    return reswap(HttpResponseStopPolling(), "none") if ends and ends < timezone.now() else HttpResponse(status=204)


def offering(action: Action) -> str:
    """The `extra_tags` of a message that offers to take back this action's approval."""
    return f"approved-{action.pk}"


def offered_in(message: Message, viewer: Account) -> Ballot | None:
    """The votes that the message is about, as they are when it is shown."""
    found = TAG.fullmatch(message.extra_tags or "")
    step = found and Step.objects.with_actions().filter(action=int(found[1])).first()
    return Ballot(step, viewer) if step else None


def _step(action_id: int) -> Step:
    step = get_object_or_404(Step.objects.with_actions(), action=action_id)
    found_task(step.task_id)
    return step
