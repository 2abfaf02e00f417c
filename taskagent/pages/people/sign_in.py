from typing import Any

from django.contrib.auth import login
from django.contrib.auth.base_user import AbstractBaseUser
from django.contrib.auth.forms import AuthenticationForm
from django.contrib.auth.views import LoginView
from django.core.exceptions import ValidationError
from django.forms import Form
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.translation import gettext_lazy as _
from django.views.decorators.cache import never_cache

from taskagent.accounts import throttle
from taskagent.accounts.links import find_link, use_link
from taskagent.accounts.models import Link
from taskagent.accounts.setup import needs_setup
from taskagent.pages.forms import posted
from taskagent.pages.people.account import note_arrival_by_link
from taskagent.pages.people.forms import PasswordForm, address_of
from taskagent.pages.refusals import shown_on


class SignInForm(AuthenticationForm):
    request: HttpRequest
    error_messages = {**AuthenticationForm.error_messages, "invalid_login": _("The name or the password is wrong.")}

    def clean(self) -> dict[str, Any]:
        if self.errors:
            return self.cleaned_data
        name = self.cleaned_data["username"]
        throttle.count_attempt(name, address_of(self.request))
        super().clean()
        throttle.forgive(name)
        return self.cleaned_data

    def confirm_login_allowed(self, user: AbstractBaseUser) -> None:
        if not getattr(user, "is_operator", False):
            raise ValidationError(_("Agents use API tokens, and cannot sign in."))


sign_in = LoginView.as_view(
    template_name="sign_in/sign_in.html", authentication_form=SignInForm, extra_context={"needs_setup": needs_setup}
)


@never_cache
def link(request: HttpRequest, secret: str) -> HttpResponse:
    """Only a POST uses the link up, since mail scanners and terminals' previews follow links."""
    found = find_link(secret)
    if not found or not found.account.is_operator:
        return _gone(request)
    form = (PasswordForm if found.sets_password else Form)(posted(request))
    if form.is_valid():
        with shown_on(form):
            is_first = use_link(found, address_of(request), form.cleaned_data.get("password", ""))
            return _enter(request, found) if is_first else _gone(request)
    return render(request, "sign_in/link.html", {"link": found, "form": form})


def _enter(request: HttpRequest, used: Link) -> HttpResponse:
    login(request, used.account)
    if used.sets_password:
        return redirect("home")
    note_arrival_by_link(request)
    was_locked_out = used.account.has_usable_password()
    return redirect("account" if was_locked_out else "home")


def _gone(request: HttpRequest) -> HttpResponse:
    return redirect("home") if request.user.is_authenticated else render(request, "sign_in/gone.html", status=410)
