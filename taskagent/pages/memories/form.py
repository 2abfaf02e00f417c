from datetime import MAXYEAR, MINYEAR, UTC, datetime
from typing import Any

from django import forms
from django.utils.dates import WEEKDAYS_ABBR
from django.utils.translation import gettext_lazy as _

from memory.models import Memory
from memory.models.memory import MAX_TEXT
from memory.windows import DAYS, Window
from taskagent.accounts.models import Account
from taskagent.curation.memory_verbs import stamp_of
from taskagent.pages.forms import CODE, unix_lines
from taskagent.tasks.brief import MAX_TYPE_NAME
from taskagent.tasks.models.schedule import validate_zone

CLOCK = forms.TimeInput({"type": "time"})


class MomentField(forms.DateTimeField):
    """In the reader's zone. The years 1 and 9999 are in UTC, since another zone could push them off the calendar."""

    widget = forms.DateTimeInput({"type": "datetime-local"}, "%Y-%m-%dT%H:%M")

    def prepare_value(self, value: Any) -> Any:
        return value.replace(tzinfo=None) if _is_at_an_edge(value) else super().prepare_value(value)

    def to_python(self, value: Any) -> datetime | None:
        moment = super().to_python(value)
        return moment.replace(tzinfo=UTC) if moment and _is_at_an_edge(moment) else moment


def _is_at_an_edge(moment: object) -> bool:
    return isinstance(moment, datetime) and moment.year in (MINYEAR, MAXYEAR)


class MemoryForm(forms.Form):
    seen = forms.CharField(required=False, widget=forms.HiddenInput)
    kind = forms.ChoiceField(label=_("Kind"), choices=Memory.Kind.choices, initial=Memory.Kind.FACT)
    text = forms.CharField(label=_("Text"), widget=forms.Textarea({"rows": 5, "maxlength": MAX_TEXT}))
    owner = forms.ModelChoiceField(
        Account.objects.filter(is_invited=False), label=_("For tasks from"), required=False, empty_label=_("Everyone")
    )
    task_type = forms.CharField(
        label=_("Task type"),
        required=False,
        max_length=MAX_TYPE_NAME,
        widget=forms.TextInput({"list": "task-types", "placeholder": _("Any")}),
    )
    valid_from = MomentField(label=_("Valid from"), required=False)
    valid_until = MomentField(label=_("Valid until"), required=False)
    pinned = forms.BooleanField(
        label=_("Pinned"), required=False, help_text=_("It enters every prompt in its scope, whatever the goal.")
    )
    tool = forms.CharField(
        label=_("Tool"),
        required=False,
        max_length=200,
        help_text=_("For a window, * stands for any text, as in crm__*."),
        widget=forms.TextInput(CODE),
    )
    days = forms.MultipleChoiceField(
        label=_("Days"),
        required=False,
        choices=list(zip(DAYS, WEEKDAYS_ABBR.values(), strict=True)),
        widget=forms.CheckboxSelectMultiple,
    )
    start = forms.TimeField(label=_("From"), required=False, widget=CLOCK)
    end = forms.TimeField(label=_("To"), required=False, widget=CLOCK)
    zone = forms.CharField(
        label=_("Time zone"),
        required=False,
        validators=[validate_zone],
        widget=forms.TextInput({"list": "zones", "data-own-zone": True}),
    )

    def __init__(self, data: Any, memory: Memory | None = None) -> None:
        super().__init__(data, initial=_initial(memory) if memory else {})
        self.fields["kind"].disabled = memory is not None
        self.fields["tool"].disabled = bool(memory and memory.change)

    def clean_text(self) -> str:
        return unix_lines(self.cleaned_data["text"])

    def values(self) -> dict[str, Any]:
        """Memory.EDITABLE. A time that was left alone keeps the seconds that its field does not show."""
        given = self.cleaned_data
        values = {name: given[name] for name in ("text", "task_type", "tool", "pinned")}
        times = {name: given[name] for name in ("valid_from", "valid_until") if name in self.changed_data}
        return values | times | {"owner_id": given["owner"] and given["owner"].pk, "window": self._window()}

    def _window(self) -> dict[str, Any] | None:
        days, start, end, zone = (self.cleaned_data[name] for name in ("days", "start", "end", "zone"))
        if not (days or start or end):
            return None
        return Window.from_json({"days": days, "start": str(start), "end": str(end), "zone": zone}).as_json()


def _initial(memory: Memory) -> dict[str, Any]:
    times = {
        name: at.replace(second=0, microsecond=0)
        for name in ("valid_from", "valid_until")
        if (at := getattr(memory, name))
    }
    others = {"kind": memory.kind, "owner": memory.owner_id, "seen": stamp_of(memory)}
    return memory.snapshot() | times | others | dict(memory.window or {})
