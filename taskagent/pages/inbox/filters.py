"""The inbox's search and filters, which are kept in its query string."""

import json
import re
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

from django import forms
from django.db.models import Q
from django.http import QueryDict
from django.urls import reverse
from django.utils.http import urlencode
from django.utils.translation import gettext_lazy as _

from approvals.concerns.concern import ConcernKind
from approvals.models import Action, Revision, Risk
from taskagent.tasks.backlog import Outline
from taskagent.tasks.journal_search import containing

MAX_WORDS = 10
VIEWS = {"": _("All"), "mine": _("Mine to decide"), "expired": _("Expired")}
FACETS = ("risk", "concern", "tool", "agent", "requester", "task")
SOME = "some"
CONCERNS = {SOME: _("Has a concern"), **dict(ConcernKind.choices)}
SEARCHED = ("tool", "reason", "step__task__goal", "step__task__requester__name", "step__caller__name")


class Filters(forms.Form):
    show = forms.ChoiceField(choices=VIEWS.items(), required=False)
    q = forms.CharField(label=_("Search"), max_length=200, required=False)
    risk = forms.ChoiceField(label=_("Risk"), choices=Risk.choices, required=False)
    concern = forms.ChoiceField(label=_("Concern"), choices=CONCERNS.items(), required=False)
    tool = forms.CharField(label=_("Tool"), max_length=200, strip=False, required=False)
    agent = forms.CharField(label=_("Agent"), max_length=100, required=False)
    requester = forms.CharField(label=_("Requester"), max_length=100, required=False)
    task = forms.IntegerField(label=_("Task"), min_value=1, max_value=2**31, required=False)
    page = forms.IntegerField(min_value=1, max_value=2**31, required=False)

    def __init__(self, query: QueryDict) -> None:
        super().__init__(query)
        self.asked = query.urlencode()
        self.is_valid()  # a bad filter shows its error, and the others still hold
        self.chosen: dict[str, Any] = {name: value for name, value in self.cleaned_data.items() if value}
        self.view: str = self.chosen.get("show", "")
        self.facets = {name: self.chosen[name] for name in FACETS if name in self.chosen}

    @cached_property
    def query(self) -> str:
        """For every link and redirect that stays in the inbox."""
        return self.query_with()

    def query_with(self, **changes: Any) -> str:
        text = urlencode({name: value for name, value in (self.chosen | changes).items() if value})
        return text and f"?{text}"

    @property
    def url(self) -> str:
        return self.url_with()

    def url_with(self, **changes: Any) -> str:
        return reverse("inbox") + self.query_with(**changes)

    @property
    def tabs(self) -> list[tuple[str, str, bool]]:
        return [(self.url_with(show=one, page=None), str(VIEWS[one]), one == self.view) for one in VIEWS]

    @property
    def is_narrowed(self) -> bool:
        return bool(self.facets or "q" in self.chosen)

    @property
    def labels(self) -> list[str]:
        """The chosen facets, in words."""
        words: dict[str, Mapping[str, Any]] = {"risk": dict(Risk.choices), "concern": CONCERNS}
        values = {name: words.get(name, {}).get(value, value) for name, value in self.facets.items()}
        return [_("%(filter)s: %(value)s") % {"filter": self[name].label, "value": values[name]} for name in values]

    def sift(self, calls: Sequence[Outline], *, but: str = "") -> Sequence[Outline]:
        """The calls that have the chosen facets. The one named in `but` is not applied."""
        for name in self.facets.keys() - {but}:
            calls = [call for call in calls if _has_facet(call, name, self.facets[name])]
        return calls


def search(text: str, status: Action.Status) -> set[int]:
    """The ids of the revisions that have every word. `#12` finds the call, and the task, of that number."""
    found = Revision.objects.filter(*map(_has, text.split()[:MAX_WORDS]), action__status=status)
    return set(found.order_by().values_list("pk", flat=True))


def _has_facet(call: Outline, name: str, value: object) -> bool:
    if name == "concern":
        return bool(call.concerns) if value == SOME else value in call.concerns
    return bool(getattr(call, name) == value)


def _has(word: str) -> Q:
    has = containing("args", json.dumps(word, ensure_ascii=False)[1:-1])
    for column in SEARCHED:
        has |= containing(f"action__{column}", word)
    if number := re.fullmatch(r"#([0-9]{1,18})", word):
        has |= Q(action=number[1]) | Q(action__step__task=number[1])
    return has
