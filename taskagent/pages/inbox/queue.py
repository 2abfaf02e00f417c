"""Which actions the inbox lists for one person."""

from functools import cached_property
from typing import Any

from django import forms
from django.db.models import Exists, OuterRef, Q, QuerySet, Subquery, Value
from django.db.models.functions import Coalesce
from django.http import QueryDict
from django.urls import reverse
from django.utils.http import urlencode
from django.utils.text import Truncator
from django.utils.translation import gettext_lazy as _

from approvals.masking import masked
from approvals.models import Action, Decision, Revision, Risk
from taskagent.accounts.models import Account
from taskagent.pages.inbox.ballot import with_votes
from taskagent.pages.unseen import spelled_out
from taskagent.tasks.decide import is_for_bulk
from taskagent.tasks.models import Step
from taskagent.tasks.models.step import StepQuerySet

MAX_ROWS = 30
MAX_SCANNED = 1000  # for the filters' choices
VIEWS = {"": _("All"), "mine": _("Mine to decide"), "expired": _("Expired")}
LOOKUPS = {"tool": "action__tool", "requester": "task__requester__name", "task": "task"}
ANY = ("", _("Any"))


class Filters(forms.Form):
    show = forms.ChoiceField(choices=VIEWS.items(), required=False, widget=forms.HiddenInput)
    risk = forms.ChoiceField(label=_("Risk"), choices=[ANY, *Risk.choices], required=False)
    tool = forms.CharField(label=_("Tool"), max_length=200, strip=False, required=False, widget=forms.Select)
    requester = forms.CharField(label=_("Requester"), max_length=100, required=False, widget=forms.Select)
    task = forms.IntegerField(label=_("Task"), min_value=1, max_value=2**31, required=False, widget=forms.Select)


class Queue:
    def __init__(self, viewer: Account, query: QueryDict) -> None:
        self.viewer = viewer
        self._filters = Filters(query, auto_id="filter-%s")
        self._filters.is_valid()  # a bad filter shows its error, and the others still hold
        self.chosen: dict[str, Any] = {name: value for name, value in self._filters.cleaned_data.items() if value}
        self.view: str = self.chosen.get("show", "")

    @property
    def query(self) -> str:
        """For every link and redirect that stays in the inbox."""
        return _query(self.chosen)

    def query_with(self, *, reveal: bool) -> str:
        return _query(self.chosen | {"reveal": int(reveal)})

    @property
    def url(self) -> str:
        return reverse("inbox") + self.query

    @property
    def tabs(self) -> list[tuple[str, str, bool]]:
        inbox = reverse("inbox")
        return [(inbox + _query(self.chosen | {"show": one}), str(VIEWS[one]), one == self.view) for one in VIEWS]

    @property
    def filter_count(self) -> int:
        return len(self.chosen.keys() - {"show"})

    @cached_property
    def filters(self) -> Filters:
        """Each offers what is there to be found; of the tasks, those that have waited longest."""
        found = list(self._in_view().values_list(*LOOKUPS.values(), "task__goal")[:MAX_SCANNED])
        labels = {
            "tool": {tool: spelled_out(tool) for tool, *_rest in found},
            "requester": {name: name for _tool, name, *_rest in found},
            "task": {pk: f"#{pk} {_brief(goal)}" for *_rest, pk, goal in found[:MAX_ROWS]},
        }
        for name, choices in labels.items():
            current = {self.chosen[name]: spelled_out(str(self.chosen[name]))} if name in self.chosen else {}
            self._filters.fields[name].widget.choices = [ANY, *sorted((current | choices).items())]
        return self._filters

    @cached_property
    def steps(self) -> list[Step]:
        ids = list(self._matching().values_list("pk", flat=True)[:MAX_ROWS])  # so that only these are worked out
        steps = with_votes(Step.objects.annotate(is_mine=self._is_mine()))
        found = steps.select_related("task__requester", "task__parent", "caller", "skill__skill").in_bulk(ids)
        return [found[pk] for pk in ids if pk in found]

    @property
    def rows(self) -> list[tuple[Step, bool]]:
        """Each with whether it can be ticked."""
        return [(step, self.view != "expired" and is_for_bulk(step)) for step in self.steps]

    @property
    def is_cut_short(self) -> bool:
        return len(self.steps) == MAX_ROWS

    @property
    def has_expired(self) -> bool:
        return _expired().exists()

    def url_after(self, decided: Step) -> str:
        """The next card that the viewer can decide, or else the list."""
        mine = self._matching().filter(self._is_mine()).values_list("action", flat=True)
        following = mine.filter(action__gt=decided.action_id).first() or mine.first()
        return reverse("card", args=[following]) + self.query if following else self.url

    def _in_view(self) -> StepQuerySet:
        """Those that have waited longest come first."""
        if self.view == "expired":
            return _expired().order_by("-action_id")
        # By id alone, PostgreSQL walks past every settled action to reach them.
        pending = Step.objects.pending().order_by("action__created_at", "action_id")
        return pending.filter(self._is_mine()) if self.view == "mine" else pending

    def _matching(self) -> StepQuerySet:
        given = {lookup: self.chosen[name] for name, lookup in LOOKUPS.items() if name in self.chosen}
        steps = self._in_view().filter(**given)
        risk = self.chosen.get("risk")
        return steps.filter(Exists(_current_revision().filter(risk=risk))) if risk else steps

    def _is_mine(self) -> Coalesce:
        """`Ballot.obstacle` in SQL, so that a long queue is filtered in one query. test_ballot.py holds them equal."""
        me, groups = self.viewer, self.viewer.groups.all()
        is_asked = Q(approvers=None) | Q(approvers__in=groups) | Q(action__is_escalated=True, escalate_to__in=groups)
        is_requester = Q(action__step__task__requester=me) | Q(action__step__task__submitter=me)
        has_voted = Exists(Decision.objects.filter(revision=OuterRef("pk"), by=me))
        mine = _current_revision().filter(is_asked, Q(requester_may_approve=True) | ~is_requester, ~has_voted)
        # Given EXISTS, PostgreSQL works the answer out for every revision that there has ever been.
        return Coalesce(Subquery(mine.order_by().values(yes=Value(True))[:1]), False)


def _current_revision() -> QuerySet[Revision]:
    later = Revision.objects.filter(action=OuterRef("action"), number__gt=OuterRef("number"))
    return Revision.objects.filter(~Exists(later), action=OuterRef("action"))


def _expired() -> StepQuerySet:
    return Step.objects.filter(action__status=Action.Status.EXPIRED, action__is_reopened=False)


def _query(chosen: dict[str, Any]) -> str:
    text = urlencode({name: value for name, value in chosen.items() if value})
    return text and f"?{text}"


def _brief(goal: str) -> str:
    return spelled_out(Truncator(masked(goal[:500])).chars(40))
