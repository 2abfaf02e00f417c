from django import forms
from django.core.exceptions import ValidationError
from django.utils.translation import gettext_lazy as _

from taskagent.pages.connections.fields import Price, Secret, Text, Url
from taskagent.pages.connections.form import ConnectionForm
from taskagent.tools.models import Connection

TIERS = {"strong": _("Strong"), "cheap": _("Cheap")}


class TierForm(ConnectionForm):
    kind = Connection.Kind.MODEL
    title = _("Model")
    lead = _("It must support tool calls. Testing sends it one short request.")
    layout = ["name", "model", "url", "credentials", "input_price output_price"]

    name = forms.ChoiceField(
        label=_("Tier"), choices=TIERS.items(), help_text=_("If only one tier has a model, it serves both.")
    )
    model = Text(
        label=_("Model"),
        example="provider:name",
        help_text=_("Start with anthropic:, google: or openai:. With a server's address, give only the model's name."),
    )
    url = Url(
        label=_("Server's address"),
        example="http://localhost:11434/v1",
        required=False,
        help_text=_("For an OpenAI-compatible server, such as Ollama or vLLM."),
    )
    credentials = Secret("key", label=_("API key"))
    input_price = Price(label=_("Input price"), help_text=_("Per million tokens. Blank uses the list price, if known."))
    output_price = Price(label=_("Output price"), help_text=_("Per million tokens."))

    def clean(self) -> None:
        model = self.cleaned_data.get("model")
        if model and self.cleaned_data.get("url") == "" and ":" not in model:
            raise ValidationError({"model": _("Write it as provider:name, or give the server's address.")})
