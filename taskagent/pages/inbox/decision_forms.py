"""The ways to decide an action. Each form gives the arguments for `decide`."""

from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.http import QueryDict
from django.utils.translation import gettext_lazy as _

from approvals.arguments import resolve
from approvals.masking import MASK
from approvals.values import canonical, require_storable
from taskagent.pages.forms import CODE
from taskagent.pages.inbox.argument_fields import ABSENT, Argument, Json, field_for
from taskagent.pages.inbox.card import Card
from taskagent.pages.inbox.confirmation import name_to_type, name_to_type_after
from taskagent.pages.unseen import spelled_out
from taskagent.tasks.allowances import may_vary


class Approve(forms.Form):
    mode = "approve"
    done = _("Approved: %(call)s")
    comment = forms.CharField(label=_("Comment"), required=False, widget=forms.TextInput)
    confirmation = forms.CharField(required=False, widget=forms.TextInput(CODE))

    def __init__(self, card: Card, data: QueryDict | None) -> None:
        super().__init__(data)
        self.card = card
        self.name_to_type = "" if self.mode in ("reject", "answer") else name_to_type(card.action)

    def decision(self) -> dict[str, Any]:
        if self.name_to_type and self.cleaned_data["confirmation"] != self.name_to_type:
            words = _("This is of critical risk. Type “%(name)s” exactly to approve it.")
            raise ValidationError({"confirmation": words % {"name": self.name_to_type}})
        return {"approve": True, "comment": self.cleaned_data["comment"]}


class Allow(Approve):
    mode = "allow"
    done = _("Approved, and allowed for the rest of the task: %(call)s")

    def __init__(self, card: Card, data: QueryDict | None) -> None:
        super().__init__(card, data)
        self.names = {str(index): name for index, name in enumerate(may_vary(card.action))}
        choices = [(index, spelled_out(name)) for index, name in self.names.items()]
        widget = forms.CheckboxSelectMultiple
        self.fields["varying"] = forms.MultipleChoiceField(choices=choices, required=False, widget=widget)

    def decision(self) -> dict[str, Any]:
        return super().decision() | {"allow_varying": [self.names[index] for index in self.cleaned_data["varying"]]}


class Reject(Approve):
    mode = "reject"
    done = _("Rejected: %(call)s")
    comment = forms.CharField(
        label=_("Why are you rejecting it?"),
        help_text=_("The agent is given your reason, and cannot make this call again in this task."),
        required=False,
        widget=forms.Textarea({"rows": 2, "autofocus": True}),
    )

    def decision(self) -> dict[str, Any]:
        return super().decision() | {"approve": False}


class Answer(Approve):
    mode = "answer"
    done = _("Answered: %(call)s")
    option = forms.IntegerField(required=False, min_value=0)
    comment = forms.CharField(label=_("In your own words"), required=False, widget=forms.Textarea({"rows": 2}))

    def decision(self) -> dict[str, Any]:
        labels = dict(enumerate(option["label"] for option in self.card.revision.args["options"]))
        return super().decision() | {"answer": labels.get(self.cleaned_data["option"], "")}


class Edit(Approve):
    mode = "edit"

    def __init__(self, card: Card, data: QueryDict | None) -> None:
        super().__init__(card, data)
        self.arguments = {f"argument-{index}": field for index, field in enumerate(self.argument_fields())}
        self.fields = {**self.arguments, **self.fields}

    def argument_fields(self) -> list[Argument]:
        args, root = self.card.args, self.card.revision.schema or {}
        described = resolve(root, root).get("properties") or {}
        return [field_for(name, args.get(name, ABSENT), described.get(name), root) for name in {**described, **args}]

    def edited(self) -> Any:
        values = {field.name: self.cleaned_data[key] for key, field in self.arguments.items()}
        return {name: value for name, value in (self.card.args | values).items() if value is not ABSENT}

    def exact_args(self) -> Any:
        edited = self.edited()
        if not isinstance(edited, dict):
            raise ValidationError(_("The arguments must be a JSON object."))
        require_storable(edited, "args")
        return _unmask(edited, self.card.args, self.card.revision.args)

    def decision(self) -> dict[str, Any]:
        args = self.exact_args()
        self.name_to_type = name_to_type_after(self.card.step, args) or self.name_to_type
        return super().decision() | {"args": args}


class EditJson(Edit):
    mode = "json"

    def argument_fields(self) -> list[Argument]:
        return [Json(str(_("Arguments")), self.card.args, {})]

    def edited(self) -> Any:
        return self.cleaned_data["argument-0"]


def form_for(card: Card, mode: str, data: QueryDict | None = None) -> Approve:
    offered = [Answer, Reject] if card.layout == "question" else [Approve, Reject, Edit, EditJson, Allow]
    return next((form for form in offered if form.mode == mode), offered[0])(card, data)


def _unmask(edited: Any, shown: Any, exact: Any) -> Any:
    """Puts the secrets back wherever their masks were left alone. A mask itself must never be sent."""
    if canonical(edited) == canonical(shown):
        return exact
    if shown == exact:
        return edited
    if isinstance(edited, dict) and isinstance(shown, dict):
        return {name: _unmask(value, shown.get(name), exact.get(name)) for name, value in edited.items()}
    if isinstance(edited, list) and isinstance(shown, list):
        return [_unmask_entry(entry, shown, exact) for entry in edited]
    return _without_masks(edited)


def _unmask_entry(entry: Any, shown: list[Any], exact: list[Any]) -> Any:
    """Entries may have moved, so one whose mask could stand for several secrets is refused."""
    found = {canonical(secret): secret for mask, secret in zip(shown, exact, strict=True) if mask == entry}
    return found.popitem()[1] if len(found) == 1 else _without_masks(entry)


def _without_masks(value: Any) -> Any:
    if MASK in canonical(value):
        raise ValidationError(_("You changed a value that holds a hidden secret. Reveal the secrets, then edit it."))
    return value
