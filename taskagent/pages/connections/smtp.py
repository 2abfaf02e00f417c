from email.utils import parseaddr

from django import forms
from django.core.exceptions import ValidationError
from django.core.validators import validate_email
from django.http import QueryDict
from django.utils.translation import gettext_lazy as _

from taskagent.pages.connections.fields import Host, Port, Secret, Text
from taskagent.pages.connections.form import ConnectionForm
from taskagent.tools.models import Connection


def validate_sender(sender: str) -> None:
    validate_email(parseaddr(sender)[1] if sender.isprintable() else "")


class SmtpForm(ConnectionForm):
    kind = Connection.Kind.SMTP
    title = _("Mail server")
    lead = _("Agents send email through it. Testing signs in and sends nothing.")
    layout = ["host port", "security", "username credentials", "from"]

    host = Host(label=_("Host"), example="smtp.example.com")
    port = Port(label=_("Port"), usual=_("The usual one"))
    security = forms.ChoiceField(
        label=_("Encryption"),
        choices=[
            ("starttls", _("STARTTLS, usually on port 587")),
            ("tls", _("TLS, usually on port 465")),
            ("none", _("None, usually on port 25")),
        ],
    )
    username = Text(label=_("User"), required=False)
    credentials = Secret("password", label=_("Password"), strip=False)

    def __init__(self, data: QueryDict | None, saved: Connection) -> None:
        super().__init__(data, saved)
        self.fields["from"] = Text(
            label=_("Send from"), example="Reports <reports@example.com>", validators=[validate_sender]
        )

    def clean(self) -> None:
        if self.cleaned_data.get("credentials") and not self.cleaned_data.get("username"):
            raise ValidationError({"username": _("A password needs a user to go with it.")})
