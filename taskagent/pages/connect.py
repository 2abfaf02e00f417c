"""Takes someone from nothing to their own agent's first gated call."""

from importlib.resources import files

from django import forms
from django.conf import settings
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, render
from django.utils.translation import gettext_lazy as _

from taskagent.accounts.models import Token
from taskagent.accounts.tokens import digest, make_agent_token, tokens_managed_by
from taskagent.downloads import download_whole
from taskagent.pages.access import SignedIn, for_operators
from taskagent.pages.forms import posted
from taskagent.pages.people.forms import name_field
from taskagent.pages.refusals import shown_on
from taskagent.pages.ways_in import ways_in
from taskagent.tasks.models import Step


class ConnectForm(forms.Form):
    name = name_field(_("Agent's name"), _("Such as report-bot. The inbox shows it beside each call."))


@for_operators
def connect(request: SignedIn) -> HttpResponse:
    form = ConnectForm(posted(request))
    if form.is_valid():
        with shown_on(form):
            name = form.cleaned_data["name"]
            secret = make_agent_token(request.user, name, name, request.user)
            return _instructions(request, Token.objects.get(digest=digest(secret)), secret)
    return render(request, "connect/connect.html", {"form": form, "ways": ways_in()})


@for_operators
def connecting(request: SignedIn, pk: int) -> HttpResponse:
    return _instructions(request, get_object_or_404(tokens_managed_by(request.user), pk=pk))


@for_operators
def client_file(request: SignedIn) -> HttpResponse:
    source = files("taskagent.integrations").joinpath("client.py").read_bytes()
    return download_whole(source, "taskagent_client.py", "text/x-python; charset=utf-8")


def _instructions(request: SignedIn, token: Token, secret: str = "") -> HttpResponse:
    context = {"token": token, "secret": secret, "first_call": _first_call(token), "public_url": settings.PUBLIC_URL}
    return render(request, "connect/connecting.html", context | {"ways": ways_in()})


def _first_call(token: Token) -> Step | None:
    """A step records its account, which may have older tokens in use."""
    if not token.last_used_at:
        return None
    steps = Step.objects.filter(caller=token.account, action__created_at__gte=token.created_at)
    return steps.select_related("action").order_by("pk").first()
