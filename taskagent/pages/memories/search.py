import re
from collections.abc import Sequence

from django import forms
from django.db.models import Q, QuerySet
from django.utils.translation import gettext_lazy as _

from memory.models import Memory
from taskagent.accounts.models import Account

MAX_WORDS = 12
SHARED = "*"  # no account can have this name


class SearchForm(forms.Form):
    """The word index holds only active memories, so this looks in their text. That also suits Chinese."""

    q = forms.CharField(label=_("Search memories"), required=False, widget=forms.SearchInput)
    status = forms.CharField(label=_("Status"), required=False, widget=forms.Select)
    kind = forms.CharField(label=_("Kind"), required=False, widget=forms.Select)
    owner = forms.CharField(label=_("For tasks from"), required=False, widget=forms.Select)
    task_type = forms.CharField(label=_("Task type"), required=False, widget=forms.Select)

    def offer_choices(self) -> None:
        owners = Account.objects.filter(pk__in=Memory.objects.values("owner")).values_list("name", "name")
        types = Memory.objects.exclude(task_type="").order_by("task_type").values_list("task_type", "task_type")
        choices: dict[str, Sequence[tuple[str, object]]] = {
            "status": [*Memory.Status.choices, ("pinned", _("Pinned"))],
            "kind": Memory.Kind.choices,
            "owner": [(SHARED, _("Everyone")), *owners],
            "task_type": list(types.distinct()),
        }
        for name, offered in choices.items():
            self.fields[name].widget.choices = [("", _("Any")), *offered]
            self.fields[name].widget.attrs["data-submits"] = True

    def memories(self) -> QuerySet[Memory]:
        if not self.is_valid():
            return Memory.objects.none()
        given = {name: value for name, value in self.cleaned_data.items() if value}
        return Memory.objects.filter(*(_condition(name, value) for name, value in given.items()))


def _condition(name: str, value: str) -> Q:
    match name, value:
        case "q", _:
            return Q(*map(_has_word, value[:200].split()[:MAX_WORDS]))
        case "status", "pinned":
            return Q(pinned=True)
        case "owner", _:
            return Q(owner=None) if value == SHARED else Q(owner__name=value)
    return Q(**{name: value})


def _has_word(word: str) -> Q:
    found = Q(text__icontains=word) | Q(tool__icontains=word) | Q(task_type__icontains=word)
    return found | Q(pk=word[1:]) if re.fullmatch(r"#[0-9]{1,15}", word) else found
