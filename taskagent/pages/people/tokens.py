from django import forms
from django.conf import settings
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils.translation import gettext_lazy as _
from django.views.decorators.http import require_POST

from taskagent.accounts.models import Account
from taskagent.accounts.tokens import (
    make_agent_token,
    make_personal_token,
    revoke_token,
    set_observe_only,
    tokens_managed_by,
)
from taskagent.pages.access import SignedIn, for_admins, for_operators
from taskagent.pages.forms import posted
from taskagent.pages.people.forms import name_field
from taskagent.pages.refusals import shown_on


class TokenForm(forms.Form):
    label = forms.CharField(label=_("Label"), max_length=100, help_text=_("Where it will be used."))


class AgentTokenForm(TokenForm):
    name = name_field(_("Agent's name"), _("Such as report-bot. Tokens with the same name share their tasks."))
    owner = forms.ModelChoiceField(
        Account.objects.operators(),
        label=_("Owner"),
        required=False,
        empty_label=_("Nobody"),
        help_text=_("The requester of its tasks. The token ends if they are deactivated."),
    )
    observe_only = forms.BooleanField(
        label=_("Observe only"),
        required=False,
        help_text=_("Records what the rules would have done with its calls, and stops none of them."),
    )


@for_operators
def tokens(request: SignedIn) -> HttpResponse:
    return render(request, "tokens/tokens.html", {"tokens": tokens_managed_by(request.user)})


@for_operators
def new_personal(request: SignedIn) -> HttpResponse:
    form = TokenForm(posted(request))
    if form.is_valid():
        return _show(request, form, make_personal_token(request.user, **form.cleaned_data))
    return render(request, "tokens/new.html", {"form": form})


@for_operators
def new_for_agent(request: SignedIn) -> HttpResponse:
    form = AgentTokenForm(posted(request), initial={"owner": request.user})
    if not request.user.is_admin:
        del form.fields["owner"], form.fields["observe_only"]
    if form.is_valid():
        with shown_on(form):
            form.cleaned_data.setdefault("owner", request.user)
            return _show(request, form, make_agent_token(request.user, **form.cleaned_data))
    return render(request, "tokens/new.html", {"form": form, "is_for_agent": True})


@require_POST
@for_operators
def revoke(request: SignedIn, pk: int) -> HttpResponse:
    token = get_object_or_404(tokens_managed_by(request.user), pk=pk)
    revoke_token(request.user, token)
    messages.success(request, _("Revoked “%(token)s”.") % {"token": token})
    return redirect("tokens")


@require_POST
@for_admins
def observe(request: SignedIn, pk: int) -> HttpResponse:
    token = get_object_or_404(tokens_managed_by(request.user), pk=pk)
    set_observe_only(request.user, token, observe_only="observe_only" in request.POST)
    words = _("“%(token)s” is now only observed.") if token.observe_only else _("The rules now apply to “%(token)s”.")
    messages.success(request, words % {"token": token})
    return redirect("tokens")


def _show(request: SignedIn, form: TokenForm, secret: str) -> HttpResponse:
    """No redirect, which would have to carry the token in a URL or the session."""
    context = {"label": form.cleaned_data["label"], "secret": secret, "public_url": settings.PUBLIC_URL}
    return render(request, "tokens/made.html", context)
