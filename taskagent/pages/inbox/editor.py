"""A call's arguments as a form, in typed fields or as JSON. An edit is carried from each view to the next."""

import json
from collections import Counter
from dataclasses import replace
from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.http import QueryDict
from django.utils.translation import gettext as _

from approvals.arguments import changes, resolve
from approvals.masking import MASK
from approvals.values import canonical, require_storable
from taskagent.pages.inbox.argument_fields import ABSENT, Argument, Json, field_for
from taskagent.pages.inbox.card import Card

MAX_INPUTS = 300  # a call that needs more is edited as JSON, since Django reads 1,000 at most


class Editor(forms.Form):
    """`start` is what the controls are drawn from: the card's arguments, or an edit of them that was carried here."""

    def __init__(
        self, card: Card, data: QueryDict | None = None, *, as_json: bool = False, start: dict[str, Any] | None = None
    ) -> None:
        super().__init__(data)
        self.card = card
        self.start = card.args if start is None else start
        root = card.revision.schema or {}
        described = resolve(root, root).get("properties") or {}
        values = {name: self.start.get(name, ABSENT) for name in {**described, **self.start}}
        self.fits_fields = sum(len(one) + 1 if isinstance(one, list) else 1 for one in values.values()) <= MAX_INPUTS
        self.as_json = as_json or not self.fits_fields
        if self.as_json:
            fields: list[Argument] = [Json(_("Arguments"), self.start, {})]
        else:
            fields = [field_for(name, value, described.get(name), root) for name, value in values.items()]
        self.arguments = {f"argument-{index}": field for index, field in enumerate(fields)}
        self.fields.update(self.arguments)

    @classmethod
    def sent(cls, card: Card, data: QueryDict) -> "Editor":
        """As a page sent it back."""
        try:
            start = _as_arguments(json.loads(data.get("start", "")))
        except (ValueError, RecursionError, ValidationError):
            start = None
        return cls(card, data, as_json=data.get("editor") == "json", start=start)

    @property
    def carried(self) -> str:
        """`start`, for the page to send back, unless the card has it."""
        return json.dumps(self.start, ensure_ascii=False) if changes(self.card.args, self.start) else ""

    @property
    def is_changed(self) -> bool:
        try:
            return bool(changes(self.card.args, self.edited()))
        except ValidationError:
            return True

    @property
    def typed(self) -> list[tuple[str, Any]]:
        """What was changed, by name. Text that cannot be read comes as it was typed."""
        try:
            return [(name, change.get("after", "")) for name, change in changes(self.card.args, self.edited()).items()]
        except ValidationError:
            return [(str(field.label), field.value()) for field in self]

    def edited(self) -> dict[str, Any]:
        """With whatever masks the card shows."""
        if not self.is_bound:
            return self.start
        if not self.is_valid():
            raise ValidationError(_("Correct the marked field first. Your changes are kept."))
        if self.as_json:
            return _as_arguments(self.cleaned_data["argument-0"])
        values = {field.name: self.cleaned_data[key] for key, field in self.arguments.items()}
        return _as_arguments({name: value for name, value in (self.start | values).items() if value is not ABSENT})

    def exact_args(self) -> dict[str, Any]:
        """With the secrets put back wherever their masks were left alone. A mask itself must never be sent."""
        exact = self.card.revision.args
        args: dict[str, Any] = _swap(self.edited(), self.card.args, exact)
        if self.card.has_secrets and any(_masks(value) > _masks(exact.get(name)) for name, value in args.items()):
            if self.card.is_revealed:
                raise ValidationError(_("A value that you changed still holds •••. Put the secret in its place."))
            raise ValidationError(
                _("You changed a value that holds a hidden secret. Reveal the secrets, then edit it.")
            )
        return args

    def redrawn(self, card: Card, show: str) -> "Editor":
        """The same edit after the button `show`, on top of `card`, which may be at a later revision.

        Raises ValidationError if the edit cannot be read, and so cannot be carried.
        """
        card = card.showing(show)
        as_json = {"json": True, "fields": False}.get(show, self.as_json)
        if show == "discard":
            return Editor(card)
        if (card.revision, card.is_revealed, as_json) == (self.card.revision, self.card.is_revealed, self.as_json):
            return self
        before = replace(self.card, is_revealed=card.is_revealed).args
        changed = changes(before, _swap(self.edited(), self.card.args, before))
        start = card.args | {name: change.get("after", ABSENT) for name, change in changed.items()}
        return Editor(card, as_json=as_json, start={name: one for name, one in start.items() if one is not ABSENT})


def _as_arguments(value: Any) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise ValidationError(_("The arguments must be a JSON object."))
    require_storable(value, "args")
    return value


def _swap(edited: Any, old: Any, new: Any) -> Any:
    """Takes from `new` each part that was left as in `old`. The two are one call, with and without its masks."""
    if canonical(edited) == canonical(old):
        return new
    if all(isinstance(one, dict) for one in (edited, old, new)):
        both = old.keys() & new.keys()
        return {name: _swap(value, old[name], new[name]) if name in both else value for name, value in edited.items()}
    if all(isinstance(one, list) for one in (edited, old, new)):
        entries = _counterparts(old, new)
        return [entries.get(canonical(entry), entry) for entry in edited]
    return edited


def _counterparts(old: list[Any], new: list[Any]) -> dict[str, Any]:
    """Entries may have moved, so a mask that could stand for several secrets has none."""
    pairs = {(canonical(one), canonical(other)): other for one, other in zip(old, new, strict=True)}
    olds, news = Counter(one for one, _other in pairs), Counter(other for _one, other in pairs)
    return {one: entry for (one, other), entry in pairs.items() if olds[one] == news[other] == 1}


def _masks(value: Any) -> int:
    return canonical(value).count(MASK)
