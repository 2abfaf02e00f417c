from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from taskagent.pages.access import SignedIn, for_operators
from taskagent.pages.forms import posted
from taskagent.pages.inbox.card import Card
from taskagent.pages.inbox.decision_forms import Edit, EditJson
from taskagent.pages.refusals import shown_on
from taskagent.tasks.models import Step
from taskagent.tasks.redo import redo


@for_operators
def redo_step(request: SignedIn, pk: int) -> HttpResponse:
    card = Card(get_object_or_404(Step.objects.with_actions(), pk=pk), is_revealed="reveal" in request.GET)
    kind = EditJson if request.GET.get("mode") == "json" else Edit
    form = kind(card, posted(request))
    if form.is_valid():
        with shown_on(form):
            task = redo(card.step, request.user, args=form.exact_args(), comment=form.cleaned_data["comment"])
            return redirect("task", task.pk)
    return render(request, "teaching/redo.html", {"form": form, "card": card, "here": request.path})
