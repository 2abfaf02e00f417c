"""The controls that reprioritise and reassign a subtask."""

from django import forms
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import reverse
from django.utils.translation import gettext_lazy as _
from django.views.decorators.http import require_POST

from taskagent.pages.access import SignedIn, for_operators
from taskagent.pages.refusals import warned_of
from taskagent.teams import steering
from taskagent.teams.models import Subtask

NOT_A_PRIORITY = _("A priority is a whole number. Higher ones start first.")
PRIORITY = forms.IntegerField(error_messages={"required": NOT_A_PRIORITY, "invalid": NOT_A_PRIORITY})


@require_POST
@for_operators
def steer(request: SignedIn, pk: int, verb: str) -> HttpResponse:
    subtask = get_object_or_404(Subtask, pk=pk)
    with warned_of(request):
        if verb == "reassign":
            steering.reassign(subtask, request.user, request.POST.get("to", "")[:100])
        else:
            steering.reprioritise(subtask, request.user, PRIORITY.clean(request.POST.get("priority")))
    return redirect(f"{reverse('task', args=[subtask.parent_id])}#lane-{subtask.member}")
