"""The fields that connections' forms share. Each cleans to JSON."""

import re
import shlex
from ipaddress import ip_address
from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from taskagent.tools.connections.http import parse_url
from taskagent.tools.errors import ToolError

EXACT = {"spellcheck": "false", "autocapitalize": "off", "autocomplete": "off"}
# When the form comes back, htmx keeps this element as it is, so the server never has to send a credential.
KEPT_IN_BROWSER = {"hx-preserve": "true"}


class Text(forms.CharField):
    def __init__(self, *, example: Any = "", max_length: int = 2000, **options: Any) -> None:
        self.example = example
        super().__init__(max_length=max_length, **options)

    def widget_attrs(self, widget: forms.Widget) -> dict[str, Any]:
        return super().widget_attrs(widget) | EXACT | {"placeholder": self.example}


class Url(Text):
    def validate(self, value: str) -> None:
        super().validate(value)
        try:
            if value:
                parse_url(value)
        except ToolError:
            advice = _("Give an address like %s, with no password or key in it.")
            raise ValidationError(advice % self.example) from None


class Host(Text):
    def validate(self, value: str) -> None:
        super().validate(value)
        try:
            ip_address(value)
        except ValueError:
            if not re.fullmatch(r"([\w-]{1,63}\.)*[\w-]{1,63}\.?", value):
                advice = _("Give only the host, like %s. The port, user and password have fields of their own.")
                raise ValidationError(advice % self.example) from None


class Port(forms.IntegerField):
    def __init__(self, *, usual: Any, **options: Any) -> None:
        widget = forms.NumberInput({"placeholder": usual})
        super().__init__(min_value=1, max_value=65535, required=False, widget=widget, **options)


class Price(forms.DecimalField):
    def __init__(self, **options: Any) -> None:
        super().__init__(min_value=0, max_digits=12, decimal_places=6, required=False, **options)

    def clean(self, value: Any) -> str:
        price = super().clean(value)
        return "" if price is None else f"{price:f}"


class Words(Text):
    """A list, written as on a command line."""

    def prepare_value(self, value: Any) -> Any:
        return shlex.join(map(str, value)) if isinstance(value, list) else value

    def clean(self, value: Any) -> list[str]:
        try:
            return shlex.split(super().clean(value))
        except ValueError:
            raise ValidationError(_("A quotation mark is not closed, or a backslash has nothing after it.")) from None


class Pairs(Text):
    """An object, written as a name and a value on each line."""

    widget = forms.Textarea({"rows": 2, "class": "mono"})

    def __init__(self, **options: Any) -> None:
        super().__init__(required=False, max_length=20_000, **options)

    def prepare_value(self, value: Any) -> Any:
        return "\n".join(f"{name}={text}" for name, text in value.items()) if isinstance(value, dict) else value

    def clean(self, value: Any) -> dict[str, str]:
        pairs = {}
        for number, line in enumerate(super().clean(value).splitlines(), 1):
            if found := re.fullmatch(r"\s*(?:export +)?([\w-]+) *[=:] *(['\"]?)(.*?)\2", line.rstrip(), re.ASCII):
                pairs[found[1]] = found[3]
            elif line.strip():
                advice = _("Line %(number)d must look like %(example)s")
                raise ValidationError(advice % {"number": number, "example": self.example})
        return pairs


class SecretPairs(Pairs):
    widget = forms.Textarea({"rows": 2, "class": "mono"} | KEPT_IN_BROWSER)

    def prepare_value(self, value: Any) -> str:
        return ""


class Secret(forms.CharField):
    """One credential, cleaned to an object that has it under `key`."""

    widget = forms.PasswordInput({"autocomplete": "new-password"} | KEPT_IN_BROWSER)

    def __init__(self, key: str, **options: Any) -> None:
        self.key = key
        super().__init__(required=False, max_length=20_000, **options)

    def clean(self, value: Any) -> dict[str, str]:
        secret = super().clean(value)
        return {self.key: secret} if secret else {}
