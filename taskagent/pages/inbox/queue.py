"""What the inbox lists: the calls that match its filters, with like ones folded into one row, a page at a time."""

from collections.abc import Collection, Sequence
from functools import cache, cached_property
from operator import attrgetter
from typing import NamedTuple, Self

from django.core.paginator import Page, Paginator
from django.http import QueryDict
from django.urls import reverse
from django.utils import translation
from django.utils.text import Truncator

from approvals.masking import masked
from approvals.models import Action, Risk
from approvals.phrases import for_reader
from taskagent.accounts.models import Account
from taskagent.pages.descriptions import told_apart
from taskagent.pages.hidden_characters import spelled_out
from taskagent.pages.inbox.card import with_votes
from taskagent.pages.inbox.filters import CONCERNS, SOME, Filters, search
from taskagent.tasks.backlog import Outline, Terms, expired_calls, grouped, groups_of, in_turns, pending_calls
from taskagent.tasks.models import Step, Task
from taskagent.tasks.verbs.caps import refused_tokens

MAX_ROWS = 30
MAX_ALIKE = 5  # more calls than this are folded into one row
MAX_ROWS_OF_SOURCE = 8  # more rows than this are folded too, if they would crowd out anyone else's
MAX_TASK_CHOICES = 50
SOURCE = ("agent", "requester")
LIKENESS = (*SOURCE, "tool", "risk")


class Row(NamedTuple):
    """One call, or several that are folded together."""

    calls: Sequence[Outline]
    shared: tuple[str, ...] = ()  # the facets by which they are folded


class Reading:
    """What the inbox reads from the database, each thing once, however many people's queues are made from it."""

    def __init__(self) -> None:
        self.calls = cache(lambda is_expired: expired_calls() if is_expired else pending_calls())
        self.terms = cache(lambda is_expired: {call.terms for call in self.calls(is_expired)})
        self.search = cache(search)
        self.goals = cache(_goals)
        self.told_apart = cache(self._told_apart)
        self._steps: dict[int, Step] = {}

    @cached_property
    def has_expired(self) -> bool:
        return Action.objects.filter(status=Action.Status.EXPIRED, is_reopened=False).exists()

    @cached_property
    def capped(self) -> tuple[str, ...]:
        """The accounts whose calls are being refused, since too many wait."""
        return tuple(sorted({token.account.name for token in refused_tokens()}))

    def approvable_by(self, person: Account, filters: Filters) -> frozenset[Terms]:
        groups = groups_of(person)
        return frozenset(one for one in self.terms(filters.view == "expired") if one.lets_approve(person.pk, groups))

    def steps(self, action_ids: Collection[int]) -> dict[int, Step]:
        """By the action's id. One that has just been purged is missing."""
        if unread := set(action_ids) - self._steps.keys():
            related = ("task__requester", "task__undo_by", "task__parent", "caller", "skill__skill")
            steps = with_votes(Step.objects.select_related(*related))
            self._steps |= {step.action_id: step for step in steps.filter(action__in=unread)}
        return self._steps

    def _told_apart(self, action_ids: tuple[int, ...]) -> dict[int, str]:
        steps = self.steps(action_ids)
        return told_apart(steps[pk].action for pk in action_ids if pk in steps)


class Queue:
    """It knows of its reader only which terms let them approve, so people who are alike in that can share one."""

    def __init__(self, reading: Reading, filters: Filters, approvable: frozenset[Terms]) -> None:
        self.reading, self.filters, self.approvable = reading, filters, approvable

    @classmethod
    def of(cls, person: Account, query: QueryDict) -> Self:
        reading, filters = Reading(), Filters(query)
        return cls(reading, filters, reading.approvable_by(person, filters))

    @property
    def is_expired(self) -> bool:
        return self.filters.view == "expired"

    def is_mine(self, call: Outline) -> bool:
        return call.terms in self.approvable

    def first_of(self, calls: Sequence[Outline]) -> Outline:
        """The first that the reader can approve, or else the very first."""
        return next(filter(self.is_mine, calls), calls[0])

    @cached_property
    def matches(self) -> Sequence[Outline]:
        return self.filters.sift(self._found)

    @cached_property
    def rows(self) -> list[Row]:
        """Each stands where its first call would. What the filters have opened is not folded again."""
        if self.filters.facets.keys() >= set(LIKENESS):
            return [Row([call]) for call in self.matches]
        sources = grouped(self.matches, attrgetter(*SOURCE))
        rows = [row for calls in sources for row in _folded(calls, has_company=len(sources) > 1)]
        return sorted(rows, key=lambda row: row.calls[0].action, reverse=self.is_expired)

    @cached_property
    def page(self) -> Page[Row]:
        return Paginator(self.rows, MAX_ROWS).get_page(self.filters.chosen.get("page"))

    @property
    def first(self) -> Outline | None:
        """The call that the page opens on. One with a row of its own comes before a flood."""
        calls = [call for row in sorted(self.page, key=lambda row: bool(row.shared)) for call in row.calls]
        return self.first_of(calls) if calls else None

    def url_after(self, decided: Step) -> str:
        """The next card that the reader can decide, or else the list. A flood comes last, unless they are in it."""
        agent, requester = decided.caller or decided.task.agent, decided.task.requester
        places = [
            (
                bool(row.shared) and call.source != (agent.name, requester.name),
                call.action <= decided.action_id,
                call,
                n,
            )
            for n, row in enumerate(self.rows)
            for call in filter(self.is_mine, row.calls)
        ]
        if not places:
            return self.filters.url_with(page=None)
        *_order, call, place = min(places)
        page = place // MAX_ROWS + 1
        return reverse("card", args=[call.action]) + self.filters.query_with(page=page > 1 and page)

    @cached_property
    def choices(self) -> tuple[tuple[str, tuple[tuple[object, str], ...]], ...]:
        """Each filter's name, with its values and their labels. They come from every call in the view."""
        labels: dict[str, dict[object, str]] = {"risk": {risk: str(label) for risk, label in Risk.choices}}
        kinds = {SOME, self.filters.facets.get("concern"), *(kind for call in self._in_view for kind in call.concerns)}
        labels["concern"] = {kind: str(label) for kind, label in CONCERNS.items() if kind in kinds}
        for name in ("tool", "agent", "requester"):
            labels[name] = {value: spelled_out(value) for value in sorted(set(map(attrgetter(name), self._in_view)))}
        goals = self.reading.goals(self._tasks_on_offer(), translation.get_language())
        labels["task"] = {pk: f"#{pk} {goal}" for pk, goal in goals}
        for name, value in self.filters.facets.items():
            labels[name].setdefault(value, spelled_out(str(value)))
        return tuple((name, tuple(options.items())) for name, options in labels.items())

    @cached_property
    def _in_view(self) -> Sequence[Outline]:
        calls = self.reading.calls(self.is_expired)
        return list(filter(self.is_mine, calls)) if self.filters.view == "mine" else calls

    @cached_property
    def _found(self) -> Sequence[Outline]:
        if not (text := self.filters.chosen.get("q")):
            return self._in_view
        found = self.reading.search(text, Action.Status.EXPIRED if self.is_expired else Action.Status.PENDING)
        return [call for call in self._in_view if call.revision in found]

    def _tasks_on_offer(self) -> tuple[int, ...]:
        """There may be too many for a menu, so each source gets its share, and the other filters narrow them."""
        single = Task.Driver.SINGLE.value
        calls = {call.task: call for call in self.filters.sift(self._found, but="task") if call.driver != single}
        return tuple(call.task for call in in_turns(calls.values())[:MAX_TASK_CHOICES])


def _folded(calls: list[Outline], *, has_company: bool) -> list[Row]:
    """The rows for one source's calls."""
    rows = []
    for alike in grouped(calls, attrgetter("tool", "risk")):
        rows += [Row(alike, LIKENESS)] if len(alike) > MAX_ALIKE else [Row([call]) for call in alike]
    return [Row(calls, SOURCE)] if has_company and len(rows) > MAX_ROWS_OF_SOURCE else rows


def _goals(task_ids: tuple[int, ...], language: str | None) -> list[tuple[int, str]]:
    tasks = Task.objects.filter(pk__in=task_ids).order_by("pk").only("goal", "goal_wording")
    with translation.override(language):
        goals = [(task.pk, for_reader(task.goal_phrase)) for task in tasks]
    return [(pk, spelled_out(Truncator(masked(goal[:500])).chars(40))) for pk, goal in goals]
