"""Emails a link to someone who forgot their password."""

import logging
import threading

from django import forms
from django.core.mail import EmailMessage
from django.db import connections
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.template.loader import render_to_string
from django.utils import translation
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy
from django.views.decorators.cache import never_cache

from taskagent.accounts import throttle
from taskagent.accounts.resets import request_reset
from taskagent.pages.forms import posted
from taskagent.pages.people.forms import address_of
from taskagent.pages.refusals import shown_on
from taskagent.tools.connections import smtp
from taskagent.tools.errors import ToolError
from taskagent.tools.models import Connection

logger = logging.getLogger(__name__)


class ForgotForm(forms.Form):
    who = forms.CharField(
        label=gettext_lazy("Name or email"),
        max_length=254,
        widget=forms.TextInput({"autofocus": True, "autocapitalize": "off", "autocomplete": "username"}),
    )


@never_cache
def forgot(request: HttpRequest) -> HttpResponse:
    server = Connection.objects.filter(kind=Connection.Kind.SMTP).first()
    form = ForgotForm(posted(request))
    if server and form.is_valid():
        with shown_on(form):
            who = form.cleaned_data["who"]
            throttle.count_reset_request(who, address_of(request))
            # In a thread, or the time that the answer takes would tell who has an account.
            threading.Thread(target=_email_links, args=(server, who), name="reset-email", daemon=True).start()
            return render(request, "sign_in/forgot.html", {"is_requested": True})
    return render(request, "sign_in/forgot.html", {"form": form, "can_email": bool(server)})


def _email_links(server: Connection, who: str) -> None:
    try:
        for account, url in request_reset(who):
            with translation.override(account.notice_language):
                body = render_to_string("sign_in/reset_email.txt", {"name": account.name, "url": url})
                subject = _("Reset your taskagent password")
            smtp.send(server, EmailMessage(subject, body, smtp.sender(server), [account.email]))
    except ToolError as error:
        logger.warning("A link to reset a password was not sent. %s", error)
    finally:
        connections.close_all()
