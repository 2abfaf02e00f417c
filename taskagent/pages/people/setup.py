from django.contrib.auth import login
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.translation import gettext_lazy as _
from django.utils.translation import pgettext_lazy
from django.views.decorators.cache import never_cache

from taskagent.accounts.setup import needs_setup, opens_setup, set_up
from taskagent.pages.forms import posted
from taskagent.pages.people.forms import EmailForm, PasswordForm, name_field
from taskagent.pages.refusals import shown_on


class SetupForm(EmailForm, PasswordForm):
    name = name_field(pgettext_lazy("of a person", "Name"), _("What you sign in with, such as ann.lee."))


@never_cache
def setup(request: HttpRequest, secret: str) -> HttpResponse:
    if not opens_setup(secret):
        return render(request, "sign_in/gone.html", {"needs_setup": needs_setup()}, status=410)
    form = SetupForm(posted(request))
    if form.is_valid():
        with shown_on(form):
            chosen = form.cleaned_data
            login(request, set_up(secret, chosen["name"], chosen["email"], chosen["password"]))
            return redirect("home")
    return render(request, "sign_in/setup.html", {"form": form})
