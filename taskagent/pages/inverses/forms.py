"""The fields of a declaration: one row for each argument of the inverse call."""

import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from django import forms
from django.db.models import TextChoices
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from approvals.models.inverse import MAX_LEAVES
from taskagent.pages.forms import CODE
from taskagent.pages.inverses.known import KnownTool
from taskagent.pages.tools import Parameter
from taskagent.tools.undo.inverse.templates import ARGS, RESULT, dotted, is_constant, path_of, reference_to

MAX_ROWS = 200
BLANK_ROWS = 3  # for a tool whose arguments are not known


class Source(TextChoices):
    NONE = "", _("Leave it out")
    ARGUMENT = ARGS, _("The call’s argument")
    FIELD = RESULT, _("The call’s result, at")
    CONSTANT = "constant", _("A constant")
    TEMPLATE = "template", _("A template")


class DeclarationForm(forms.Form):
    stamp = forms.CharField(required=False, widget=forms.HiddenInput)
    leaves = forms.CharField(
        label=_("What it does not reverse"),
        required=False,
        max_length=MAX_LEAVES,
        help_text=_("Such as “The customer keeps the confirmation email.” Calls then count as partly undoable."),
    )


class ArgumentForm(forms.Form):
    name = forms.CharField(label=_("Argument"), required=False, max_length=200, widget=forms.TextInput(CODE))
    source = forms.ChoiceField(label=_("Taken from"), required=False, choices=Source.choices)
    value = forms.CharField(label=_("Value"), required=False, widget=forms.TextInput(CODE | {"list": "places"}))

    def __init__(self, *args: Any, parameters: Mapping[str, Parameter], **options: Any) -> None:
        super().__init__(*args, **options)
        self.parameter = parameters.get(self["name"].value())

    def clean(self) -> dict[str, Any]:
        given = self.cleaned_data
        if given.get("source") and not given.get("name"):
            raise forms.ValidationError(gettext("Name the argument."))
        if given.get("value") and not given.get("source"):
            raise forms.ValidationError(gettext("Choose where it is taken from, or clear the value."))
        if given.get("source") == Source.ARGUMENT and not given.get("value"):
            raise forms.ValidationError(gettext("Name the first call’s argument."))
        if given.get("source") == Source.CONSTANT and "${{" in given.get("value", ""):
            raise forms.ValidationError(gettext("That is a template, and no constant."))
        return given

    @property
    def template(self) -> Any:
        source, value = self.cleaned_data["source"], self.cleaned_data["value"]
        if source in (ARGS, RESULT):
            steps = value.split(".") if value else []
            return reference_to((source, *(int(one) if _is_index(one) else one for one in steps)))
        if not _is_text(self.parameter):
            with suppress(ValueError, RecursionError):
                return json.loads(value)
        return value


Arguments = forms.formset_factory(ArgumentForm, extra=0, max_num=MAX_ROWS, absolute_max=MAX_ROWS, validate_max=True)


def first_rows(
    tool: KnownTool, parameters: Mapping[str, Parameter] | None, saved: Mapping[str, Any] | None
) -> Iterator[dict[str, str]]:
    """The rows of a saved declaration, or else a guess from the names."""
    for name in dict.fromkeys([*(parameters or ()), *(saved or ())]):
        parameter = (parameters or {}).get(name)
        if saved is None:
            yield {"name": name, **(_guess(tool, name) if parameter and parameter.is_required else {})}
        else:
            yield {"name": name, **(_written(saved[name], parameter) if name in saved else {})}
    yield from [{}] * (BLANK_ROWS if parameters is None else 0)


def _guess(tool: KnownTool, name: str) -> dict[str, str]:
    candidates = [(RESULT, name), (ARGS, name), *([(RESULT, "id")] if name.lower().endswith("id") else [])]
    return next(({"source": root, "value": place} for root, place in candidates if place in tool.places(root)), {})


def _written(template: Any, parameter: Parameter | None) -> dict[str, str]:
    path = path_of(template)
    if path and not any(isinstance(step, str) and "." in step for step in path):
        return {"source": str(path[0]), "value": dotted(path[1:])}
    is_plain = isinstance(template, str) and (_is_text(parameter) or not _is_json(template))
    source = Source.CONSTANT if is_constant(template) else Source.TEMPLATE
    return {"source": source, "value": template if is_plain else json.dumps(template, ensure_ascii=False)}


def _is_text(parameter: Parameter | None) -> bool:
    return parameter is not None and parameter.schema.get("type") == "string"


def _is_json(text: str) -> bool:
    with suppress(ValueError, RecursionError):
        json.loads(text)
        return True
    return False


def _is_index(step: str) -> bool:
    return step.isascii() and step.isdecimal() and len(step) < 10 and step == str(int(step))
