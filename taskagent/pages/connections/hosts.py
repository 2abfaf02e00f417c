from django.core.exceptions import ValidationError
from django.core.validators import RegexValidator
from django.utils.translation import gettext_lazy as _

from taskagent.pages.connections.fields import Secret, Text, Url
from taskagent.pages.connections.form import ConnectionForm, name_field
from taskagent.tools.connections.http import parse_url
from taskagent.tools.models import Connection


class HostForm(ConnectionForm):
    kind = Connection.Kind.HTTP
    title = _("HTTP host")
    lead = _("Agents may call any address on this host. The credential is added for them, and they never see it.")
    layout = ["name", "url", "header credentials"]

    name = name_field("crm", "")
    url = Url(label=_("Address"), example="https://api.example.com")
    header = Text(
        label=_("Header"),
        example="Authorization",
        required=False,
        validators=[RegexValidator(r"^[A-Za-z0-9_-]+\Z", _("Give only the header's name, like X-Api-Key."))],
    )
    credentials = Secret("value", label=_("Credential"), help_text=_("The header's whole value, like “Bearer …”."))

    def clean_url(self) -> str:
        url = parse_url(self.cleaned_data["url"])
        if url.raw_path != b"/" or url.fragment:
            raise ValidationError(_("This opens the whole host to agents, so leave out the path."))
        address = str(url).rstrip("/")
        if twin := Connection.objects.filter(kind=self.kind, options__url=address).exclude(pk=self.saved.pk).first():
            raise ValidationError(_("%s already has this address.") % twin)
        return address
