"""A typed form field for each argument of a call. A field that comes back as it went out counts as untouched."""

import json
import re
from collections.abc import Mapping
from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from approvals.arguments import JSON_TYPES, resolve
from approvals.masking import masked
from approvals.schemas import Schema
from taskagent.pages.forms import unix_lines
from taskagent.pages.unseen import spelled_out

ABSENT: Any = object()


def field_for(name: str, value: Any, schema: Any, root: Schema) -> "Argument":
    schema = resolve(schema, root)
    items = resolve(schema.get("items"), root)
    kind = schema.get("type") if value is ABSENT or value is None else JSON_TYPES.get(type(value), "string")
    field: type[Argument] = Json
    if isinstance(schema.get("enum"), list) or kind == "boolean":
        field = Choice
    elif kind == "string":
        field = Text
    elif kind in ("integer", "number"):
        field = Number
    elif kind == "array" and _holds_lines(value, items):
        field = Addresses if items.get("format") == "email" else Entries
    return field(name, value, schema)


def _holds_lines(value: Any, items: Schema) -> bool:
    if not isinstance(value, list) or not value:
        return items.get("type") == "string"
    return all(isinstance(item, str) and item.splitlines() == [item] for item in value)


class Argument(forms.Field):
    def __init__(self, name: str, value: Any, schema: Schema) -> None:
        self.name, self.value, self.schema = name, value, schema
        label, help_text = spelled_out(str(schema.get("title") or name)), str(schema.get("description") or "")
        if value is ABSENT and schema.get("default") is not None:
            default = spelled_out(json.dumps(masked({name: schema["default"]})[name], ensure_ascii=False))
            words = _("Not sent unless you set it. The server's default is %(default)s.") % {"default": default}
            help_text = f"{help_text} {words}".strip()
        initial = self.write(None if value is ABSENT else value)
        super().__init__(label=label, help_text=help_text, initial=initial, required=False, widget=self.control())

    def clean(self, value: Any) -> Any:
        sent = self.initial if value is None else value
        return self.value if self.tidy(sent) == self.tidy(self.initial) else self.read(self.tidy(sent))

    def tidy(self, sent: Any) -> Any:
        """Browsers rewrite line endings."""
        return unix_lines(sent)

    def control(self) -> forms.Widget:
        return forms.TextInput()

    def write(self, value: Any) -> Any:
        return "" if value is None else json.dumps(value, ensure_ascii=False, indent=2)

    def read(self, sent: Any) -> Any:
        try:
            return json.loads(sent) if sent.strip() else ABSENT
        except (ValueError, RecursionError) as error:
            raise ValidationError(_("This is not valid JSON: %(cause)s") % {"cause": error}) from None


class Json(Argument):
    def control(self) -> forms.Widget:
        rows = self.write(None if self.value is ABSENT else self.value).count("\n") + 2
        return forms.Textarea({"rows": min(rows, 24), "class": "mono", "spellcheck": "false"})


class Number(Argument):
    def read(self, sent: str) -> Any:
        try:
            return super().read(sent)
        except ValidationError:
            raise ValidationError(_("Enter a number, such as 1250 or 12.5.")) from None


class Choice(Argument):
    def control(self) -> forms.Widget:
        options = self.schema.get("enum")
        values = [None if self.value is ABSENT else self.value]
        values += options if isinstance(options, list) else [True, False]
        labels = {self.write(value): value if isinstance(value, str) else self.write(value) for value in values}
        return forms.Select(choices=[(sent, label or _("Not set")) for sent, label in labels.items()])


class Text(Argument):
    def control(self) -> forms.Widget:
        text = self.value if isinstance(self.value, str) else ""
        style = {"class": "mono", "spellcheck": "false"} if self.name in ("query", "command", "content") else {}
        if self.schema.get("format") == "textarea" or len(text) > 80 or "\n" in unix_lines(text):
            return forms.Textarea({"rows": min(text.count("\n") + len(text) // 80 + 2, 20), **style})
        return forms.TextInput(style)

    def write(self, value: Any) -> str:
        return value or ""

    def read(self, sent: str) -> str:
        has_windows_lines = "\r\n" in self.initial and "\n" not in self.initial.replace("\r\n", "")
        return sent.replace("\n", "\r\n") if has_windows_lines else sent


class EntriesInput(forms.Widget):
    template_name = "components/entries.html"

    def format_value(self, value: Any) -> Any:
        return [entry for entry in value or [] if entry]

    def value_from_datadict(self, data: Any, files: Mapping[str, Any], name: str) -> Any:
        return data.getlist(name) or None


class Entries(Argument):
    def control(self) -> forms.Widget:
        return EntriesInput({"title": self.schema.get("title") or self.name})

    def tidy(self, sent: list[str]) -> list[str]:
        return [entry for entry in sent if entry]

    def write(self, value: Any) -> list[str]:
        return value or []

    def read(self, sent: list[str]) -> list[str]:
        return sent


class Addresses(Entries):
    def read(self, sent: list[str]) -> list[str]:
        """People paste several at once."""
        return [address for entry in sent for address in re.findall(r"[^\s,;，；]+", entry)]
