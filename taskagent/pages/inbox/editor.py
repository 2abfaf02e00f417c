"""A call's arguments as a form, in typed fields or as JSON. An edit is carried from each view to the next."""

import json
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from itertools import accumulate
from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.http import QueryDict
from django.utils.translation import gettext as _

from approvals.arguments import JSON_TYPES, changes, resolve
from approvals.masking import MASK, masked
from approvals.values import canonical, laid_out, require_storable
from bounded.schemas import Schema
from taskagent.pages.forms import unix_lines
from taskagent.pages.hidden_characters import spelled_out
from taskagent.pages.inbox.card import MAX_FIELDS, Card
from taskagent.pages.inbox.pasted_addresses import addresses_in

MAX_OPTIONS = 1000  # in all the menus of a form. With more, a value is typed.
ABSENT: Any = object()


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
        self.fits_fields = sum(len(one) + 1 if isinstance(one, list) else 1 for one in values.values()) <= MAX_FIELDS
        self.as_json = as_json or not self.fits_fields
        if self.as_json:
            fields: list[Argument] = [Json(_("Arguments"), self.start, {})]
        else:
            schemas = _within_options({name: resolve(described.get(name), root) for name in values})
            fields = [_field_for(name, value, schemas[name], root) for name, value in values.items()]
        self.arguments = {f"argument-{index}": field for index, field in enumerate(fields)}
        self.fields.update(self.arguments)

    @classmethod
    def sent(cls, card: Card, data: QueryDict) -> "Editor":
        """The editor as a page sent it back."""
        try:
            start = _as_arguments(json.loads(data.get("start", "")))
        except (ValueError, RecursionError, ValidationError):
            start = None
        return cls(card, data, as_json=data.get("editor") == "json", start=start)

    @property
    def carried(self) -> str:
        """`start`, for the page to send back, unless the card has it."""
        return json.dumps(self.start, ensure_ascii=False) if self._differs(self.start) else ""

    @property
    def is_changed(self) -> bool:
        try:
            return self._differs(self.edited())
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
        """The edited arguments, with whatever masks the card shows."""
        if not self.is_bound:
            return self.start
        if not self.is_valid():
            raise ValidationError(_("Correct the marked field first. Your changes are kept."))
        if self.as_json:
            return _as_arguments(self.cleaned_data["argument-0"])
        values = {field.name: self.cleaned_data[key] for key, field in self.arguments.items()}
        return _as_arguments({name: value for name, value in (self.start | values).items() if value is not ABSENT})

    def exact_args(self) -> dict[str, Any]:
        """The edited arguments, with each untouched mask replaced by its secret. A mask itself must never be sent."""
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

    def _differs(self, args: dict[str, Any]) -> bool:
        return args is not self.card.args and canonical(args) != canonical(self.card.args)


class Argument(forms.Field):
    """The field for one argument. If it comes back as it went out, the argument counts as untouched."""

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
        """Undoes what a browser changes by itself, which is line endings."""
        return unix_lines(sent)

    def control(self) -> forms.Widget:
        return forms.TextInput()

    def write(self, value: Any) -> Any:
        return "" if value is None else laid_out(value)

    def read(self, sent: Any) -> Any:
        try:
            return json.loads(sent) if sent.strip() else ABSENT
        except (ValueError, RecursionError) as error:
            raise ValidationError(_("This is not valid JSON: %(cause)s") % {"cause": error}) from None


class Json(Argument):
    def control(self) -> forms.Widget:
        text = self.write(None if self.value is ABSENT else self.value)
        rows = text.count("\n") + len(text) // 1000 + 2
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
        """Splits each entry into addresses, since people paste several at once."""
        return [address for entry in sent for address in addresses_in(entry)]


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
    """Maps each entry of `old` to its entry in `new`. Entries may have moved, so ambiguous ones are left out."""
    pairs = {(canonical(one), canonical(other)): other for one, other in zip(old, new, strict=True)}
    olds, news = Counter(one for one, _other in pairs), Counter(other for _one, other in pairs)
    return {one: entry for (one, other), entry in pairs.items() if olds[one] == news[other] == 1}


def _masks(value: Any) -> int:
    return canonical(value).count(MASK)


def _within_options(schemas: dict[str, Schema]) -> dict[str, Schema]:
    """The schemas of a form's fields, without the longest lists of options if there are too many."""
    counts = {name: len(one["enum"]) for name, one in schemas.items() if isinstance(one.get("enum"), list)}
    names = sorted(counts, key=counts.__getitem__)
    totals = accumulate(counts[name] for name in names)
    typed = [name for name, total in zip(names, totals, strict=True) if total > MAX_OPTIONS]
    return schemas | {name: {**schemas[name], "enum": None} for name in typed}


def _field_for(name: str, value: Any, schema: Schema, root: Schema) -> "Argument":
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
