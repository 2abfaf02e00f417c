"""What every connection's form does. Each field but the name and the credentials is an option of the same name."""

import re
from collections.abc import Iterator, Mapping
from typing import Any, ClassVar

from django import forms
from django.core.exceptions import ValidationError
from django.core.validators import RegexValidator
from django.http import QueryDict
from django.utils.translation import gettext_lazy as _
from django_stubs_ext import StrOrPromise

from taskagent.pages.connections.fields import Text
from taskagent.tools.connections.editing import Credentials
from taskagent.tools.models import Connection


def name_field(example: str, help_text: StrOrPromise) -> Text:
    slug = RegexValidator(r"^[-\w]+\Z", _("Use only a to z, digits, hyphens and underscores."), flags=re.ASCII)
    return Text(label=_("Name"), example=example, max_length=40, validators=[slug], help_text=help_text)


class ConnectionForm(forms.Form):
    kind: ClassVar[str]
    title: ClassVar[StrOrPromise]
    lead: ClassVar[StrOrPromise]
    fixed: ClassVar[Mapping[str, str]] = {}  # the options that choosing this form settles
    layout: ClassVar[list[str]]  # the names of the fields on each row

    clear = forms.BooleanField(label=_("Clear the saved credentials"), required=False)

    def __init__(self, data: QueryDict | None, saved: Connection) -> None:
        super().__init__(data, initial={**saved.options, "name": saved.name})
        self.saved = saved
        if saved.sealed and "credentials" in self.fields:
            self.fields["credentials"].widget.attrs["placeholder"] = _("Saved. Leave blank to keep.")
        else:
            del self.fields["clear"]

    def rows(self) -> Iterator[list[forms.BoundField]]:
        for row in self.layout:
            yield [self[name] for name in row.split()]
            if "credentials" in row and "clear" in self.fields:
                yield [self["clear"]]

    def connection(self) -> Connection:
        typed = {key: value for key, value in self.cleaned_data.items() if key not in ("name", "credentials", "clear")}
        options = {key: value for key, value in {**self.saved.options, **self.fixed, **typed}.items() if value}
        name = self.cleaned_data.get("name") or self.saved.name or self.kind
        return Connection(id=self.saved.pk, kind=self.kind, name=name, options=options)

    def credentials_typed(self) -> Credentials:
        return self.cleaned_data.get("credentials") or ({} if self.cleaned_data.get("clear") else None)

    def refuse(self, error: ValidationError) -> None:
        """Shows a verb's error, beside its field if this form has it."""
        found: dict[str, Any] = error.update_error_dict({})
        for name, errors in found.items():
            self.add_error(name if name in self.fields else None, errors)
