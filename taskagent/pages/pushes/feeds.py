"""The parts of pages that many people have open at once. Each is read once for all of them, and then pushed."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple
from urllib.parse import urlsplit

from django.http import HttpRequest, QueryDict
from django.urls import Resolver404, resolve, reverse
from django.utils.translation import get_language

from approvals.models import Action
from taskagent.accounts.models import Account
from taskagent.pages.drawings import Drawings
from taskagent.pages.inbox.card import Ballot, Card
from taskagent.pages.inbox.decision_form import DecisionForm
from taskagent.pages.inbox.filters import Filters
from taskagent.pages.inbox.queue import Queue, Reading
from taskagent.pages.inbox.regions import list_regions, no_card
from taskagent.pages.inbox.views import card_context, steps_for_cards
from taskagent.pages.navigation import Navigation
from taskagent.pages.presence import presence_of
from taskagent.pages.tasks.views import task_list
from taskagent.tasks.backlog import Terms

Regions = Mapping[str, str]  # markup, under any name; each piece has the id of the element that it replaces
OPEN = "open"  # in place of a region: the address that the page is to show from now on


class Place(NamedTuple):
    """What a page shows."""

    view: str = ""
    action: int | None = None
    query: str = ""

    @classmethod
    def at(cls, address: str) -> "Place":
        try:
            parts = urlsplit(address)
            match = resolve(parts.path)
        except (Resolver404, ValueError):
            return cls()
        return cls(match.url_name or "", match.kwargs["pk"] if match.url_name == "card" else None, parts.query)


Artist = Callable[[Account, Place], Regions]


class Feed:
    """Equal feeds are one feed."""

    least_rest = 0.1  # seconds between two readings

    def follows(self, topic: str) -> bool:
        raise NotImplementedError

    def read(self, drawings: Drawings) -> Artist:
        """Gives a function that draws the present state for one person. `drawings` may have some from just before."""
        raise NotImplementedError


def feeds_at(place: Place) -> set[Feed]:
    if place.action is not None:
        return {FrameFeed(), QueueFeed(), CardFeed(place.action)}
    if place.view == "inbox":
        return {FrameFeed(), QueueFeed()}
    return {FrameFeed(), TasksFeed()} if place.view == "tasks" else {FrameFeed()}


@dataclass(frozen=True)
class FrameFeed(Feed):
    """The navigation's counts, whether the agents are paused, and what work is late."""

    def follows(self, topic: str) -> bool:
        return topic in ("inbox", "pause", "memory")

    def read(self, drawings: Drawings) -> Artist:
        navigation = Navigation("", is_admin=True, signed_in_at="")
        pause, late = navigation.pause, navigation.late

        def count(name: str, number: int) -> str:
            return drawings.draw("components/count.html", (name, number), lambda: {"name": name, "count": number})

        def draw(person: Account, place: Place) -> Regions:
            state = {"pause": pause, "may_resume": navigation.lets_resume(person)}
            key = (pause and pause.created_at, state["may_resume"])
            return {
                "inbox": count("inbox", navigation.pending),
                "skills": count("skills", navigation.skills_to_trust if person.is_admin else 0),
                "pause-all": drawings.draw("inbox/pause_all.html", bool(pause), lambda: state),
                "paused": drawings.draw("inbox/paused.html", key, lambda: state),
                "late": drawings.draw("components/late.html", tuple(late), lambda: {"all_late": late}),
            }

        return draw


@dataclass(frozen=True)
class QueueFeed(Feed):
    """The inbox's list. An inbox with no card is given the first one that comes."""

    def follows(self, topic: str) -> bool:
        return topic == "inbox"

    def read(self, drawings: Drawings) -> Artist:
        reading, filters_in = Reading(), cache(_filters)

        @cache
        def draw_alike(query: str, approvable: frozenset[Terms], action: int | None, language: str) -> Regions:
            queue = Queue(reading, filters_in(query, language), approvable)
            if action is not None:
                return list_regions(queue, action, drawings)
            if first := queue.first:
                address = reverse("card", args=[first.action]) + queue.filters.query
                return {**list_regions(queue, first.action, drawings), OPEN: address}
            return {**list_regions(queue, None, drawings), "card": no_card(queue, drawings)}

        def draw(person: Account, place: Place) -> Regions:
            approvable = reading.approvable_by(person, filters_in(place.query, language := get_language()))
            return draw_alike(place.query, approvable, place.action, language)

        return draw


@dataclass(unsafe_hash=True)
class CardFeed(Feed):
    """One action's card. Checking its call may wait for a slow server, which then holds up no other feed."""

    action: int

    def __post_init__(self) -> None:
        self._task_topic = self._undo_topic = ""

    def follows(self, topic: str) -> bool:
        own = f"inbox-{self.action}", f"inquiry-{self.action}", self._task_topic, self._undo_topic
        return topic in (*own, "pause", "rules")

    def read(self, drawings: Drawings) -> Artist:
        if not (step := steps_for_cards().filter(action=self.action).first()):
            return lambda person, place: {}
        # A task's other calls do not change a card that waits, and an agent in a loop makes many.
        was_following, is_waiting = self._task_topic, step.action.status == Action.Status.PENDING
        self._task_topic = "" if is_waiting and not step.action.repeats_id else f"task-{step.task_id}"
        cards = cache(lambda is_revealed: Card(step, is_revealed))
        undo = None if is_waiting else cards(False).undoing.waiting
        last_undo, self._undo_topic = self._undo_topic, f"task-{undo.step.task_id}" if undo else ""
        if (self._task_topic and not was_following) or (undo and self._undo_topic != last_undo):
            return self.read(drawings)  # the call or its undo may have ended between that reading and this line
        state = cards(False).version, cards(False).inquiries.version, presence_of(step)

        def draw(person: Account, place: Place) -> Regions:
            ballot = Ballot(step, person)

            def context() -> dict[str, object]:
                query = QueryDict(place.query)
                return card_context(DecisionForm(cards("reveal" in query)), ballot, Filters(query))

            return {"card": drawings.draw("card/card.html", (state, place.query, ballot.standing), context)}

        return draw


@dataclass(frozen=True)
class TasksFeed(Feed):
    """The list of tasks, which is the same for every operator."""

    least_rest = 1.0

    def follows(self, topic: str) -> bool:
        return topic == "task"

    def read(self, drawings: Drawings) -> Artist:
        fresh = Drawings()

        def context(query: str) -> dict[str, object]:
            request = HttpRequest()
            request.GET = QueryDict(query)
            return {"request": request, "page": task_list(request)}

        return lambda person, place: {"tasks": fresh.draw("tasks/list.html", place.query, lambda: context(place.query))}


def _filters(query: str, language: str) -> Filters:
    """Their errors are worded as they are made, so each language needs its own."""
    return Filters(QueryDict(query))
