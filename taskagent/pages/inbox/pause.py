"""The switch that pauses all agents."""

from django import forms
from django.contrib import messages
from django.core.exceptions import PermissionDenied
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.utils.http import url_has_allowed_host_and_scheme
from django.utils.translation import gettext_lazy as _
from django.views.decorators.http import require_POST

from taskagent.pages.access import SignedIn, for_operators
from taskagent.pages.forms import posted
from taskagent.tasks.halt import pause_all, resume_all


class PauseForm(forms.Form):
    reason = forms.CharField(
        label=_("Why are you pausing them?"),
        help_text=_("Everyone sees this, with your name, on every page."),
        max_length=300,
        required=False,
        widget=forms.TextInput({"autofocus": True}),
    )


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
