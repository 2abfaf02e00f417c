from typing import Any

from django.contrib.auth import login
from django.contrib.auth.base_user import AbstractBaseUser
from django.contrib.auth.forms import AuthenticationForm
from django.contrib.auth.views import LoginView
from django.core.exceptions import ValidationError
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.translation import gettext_lazy as _
from django.views.decorators.cache import never_cache

from taskagent.accounts import throttle
from taskagent.accounts.links import find_link, use_link


class SignInForm(AuthenticationForm):
    request: HttpRequest
    error_messages = {**AuthenticationForm.error_messages, "invalid_login": _("The name or the password is wrong.")}

    def clean(self) -> dict[str, Any]:
        if self.errors:
            return self.cleaned_data
        name = self.cleaned_data["username"]
        throttle.count_attempt(name, self.request.META.get("REMOTE_ADDR", "")[:64])
        super().clean()
        throttle.forgive(name)
        return self.cleaned_data

    def confirm_login_allowed(self, user: AbstractBaseUser) -> None:
        if not getattr(user, "is_operator", False):
            raise ValidationError(_("Agents use API tokens, and cannot sign in."))


sign_in = LoginView.as_view(template_name="sign_in/sign_in.html", authentication_form=SignInForm)


@never_cache
def link(request: HttpRequest, secret: str) -> HttpResponse:
    """Only a POST uses the link up, since mail scanners and terminals' previews follow links."""
    found = find_link(secret)
    if found and found.account.is_operator:
        if request.method != "POST":
            return render(request, "sign_in/link.html", {"link": found})
        if use_link(found):
            login(request, found.account)
            return redirect("home")
    if request.user.is_authenticated:
        return redirect("home")
    return render(request, "sign_in/link.html", status=410)
