"""The queue of pending actions, and one action's card beside it."""

from django import forms
from django.contrib import messages
from django.core.exceptions import ValidationError
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils.translation import gettext as _

from approvals import voting
from approvals.errors import Conflict
from taskagent.pages.access import SignedIn, for_operators
from taskagent.pages.card import Card
from taskagent.pages.decision_forms import Approve, form_for
from taskagent.pages.wording import headline
from taskagent.tasks.decide import decide
from taskagent.tasks.models import Step
from taskagent.tasks.models.step import StepQuerySet

MAX_ROWS = 100


@for_operators
def inbox(request: SignedIn) -> HttpResponse:
    first = _steps().pending().first()
    return _page(request, form_for(Card(first), "") if first else None, is_opened=False)


@for_operators
def card(request: SignedIn, pk: int) -> HttpResponse:
    shown = Card(get_object_or_404(_steps(), action=pk), is_revealed="reveal" in request.GET)
    form = form_for(shown, request.GET.get("mode", ""), request.POST if request.method == "POST" else None)
    if form.is_bound:
        try:
            if _decide(request, form):
                return _to_next(shown.step)
        except Conflict as conflict:
            unsent = request.POST.get("comment", "")[:500]
            note = _("Your comment was not saved: “%(comment)s”") % {"comment": unsent} if unsent else ""
            messages.warning(request, f"{conflict.messages[0]} {note}")
            return redirect("card", pk)
        except ValidationError as error:
            form.add_error(None, error)
    return _page(request, form, is_opened=True)


def _decide(request: SignedIn, form: Approve) -> bool:
    revision = forms.IntegerField().clean(request.POST.get("revision"))
    voting.require_pending(form.card.action, revision)  # the form's fields belong to that revision
    if not form.is_valid():
        return False
    step = decide(form.card.step, request.user, revision=revision, **form.decision())
    words = {"reject": _("Rejected: %(call)s"), "answer": _("Answered: %(call)s")}
    messages.success(request, words.get(form.mode, _("Approved: %(call)s")) % {"call": headline(step.action)})
    return True


def _to_next(decided: Step) -> HttpResponse:
    pending = _steps().pending().values_list("action", flat=True)
    following = pending.filter(action__gt=decided.action_id).first() or pending.first()
    return redirect("card", following) if following else redirect("inbox")


def _page(request: SignedIn, form: Approve | None, *, is_opened: bool) -> HttpResponse:
    rows = _steps().pending()[:MAX_ROWS]
    context = {"rows": rows, "form": form, "card": form and form.card, "is_opened": is_opened}
    return render(request, "inbox/inbox.html", context)


def _steps() -> StepQuerySet:
    """Those that have waited longest come first."""
    return Step.objects.with_actions().select_related("task__requester", "skill__skill").order_by("action_id")
