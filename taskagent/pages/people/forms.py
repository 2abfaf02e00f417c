"""What the forms about people share."""

from typing import Any

from django import forms
from django.core.validators import RegexValidator
from django.http import HttpRequest
from django.utils.translation import gettext_lazy as _
from django.utils.translation import pgettext_lazy

from taskagent.accounts.models import Role


def name_field(label: Any, help_text: Any) -> forms.CharField:
    return forms.CharField(
        label=label,
        max_length=100,
        help_text=help_text,
        validators=[
            RegexValidator(
                r"^[\w.@+-]+\Z", _("A name has only letters, digits and the signs . - _ @ +, with no spaces.")
            )
        ],
        widget=forms.TextInput({"autocapitalize": "off", "spellcheck": "false"}),
    )


def password_field(label: Any, autocomplete: str, help_text: Any = "") -> forms.CharField:
    widget = forms.PasswordInput({"autocomplete": autocomplete})
    return forms.CharField(label=label, strip=False, max_length=1000, help_text=help_text, widget=widget)


class EmailForm(forms.Form):
    email = forms.EmailField(
        label=pgettext_lazy("address", "Email"),
        max_length=254,
        required=False,
        help_text=_("Where a link to reset the password is sent."),
    )


class PersonForm(EmailForm):
    role = forms.ChoiceField(
        label=_("Role"),
        choices=[(role.value, role.label) for role in (Role.OPERATOR, Role.ADMIN)],
        help_text=_("Operators start tasks and decide. Admins also manage rules, connections and people."),
    )


class PasswordForm(forms.Form):
    password = password_field(_("New password"), "new-password", _("At least 10 characters."))
    again = password_field(_("Repeat the password"), "new-password")

    def clean(self) -> None:
        if not self.errors and self.cleaned_data["password"] != self.cleaned_data["again"]:
            self.add_error("again", _("The two passwords differ."))


def address_of(request: HttpRequest) -> str:
    return str(request.META.get("REMOTE_ADDR", ""))[:64]
