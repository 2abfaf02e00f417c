"""Every call that waits for a person, in outline. Thousands are read at once, and then serve any number of people."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from functools import cache
from itertools import chain, zip_longest
from typing import Any, NamedTuple, TypeVar

from django.db.models import Q, QuerySet
from django.db.models.functions import Coalesce

from approvals.models import Action, Decision, Revision
from approvals.models.action import kinds_in
from taskagent.accounts.models import Account

MAX_EXPIRED = 5000
Item = TypeVar("Item")


class Terms(NamedTuple):
    """Who may decide a call. It says what `decisions.why_ineligible` does, and test_ballot.py holds them equal."""

    groups: frozenset[int]  # empty if any operator may
    requesters: frozenset[int]
    barred: frozenset[int]  # from approving: those who have voted, and requesters if the rule says so

    def lets_approve(self, person: int, groups: frozenset[int]) -> bool:
        return self._asks(groups) and person not in self.barred

    def lets_reject(self, person: int, groups: frozenset[int]) -> bool:
        return self._asks(groups) or person in self.requesters

    def _asks(self, groups: frozenset[int]) -> bool:
        return not self.groups or not self.groups.isdisjoint(groups)


class Outline(NamedTuple):
    """A call at its current revision, without its arguments."""

    action: int
    revision: int  # the row's id, not its number
    tool: str
    risk: str
    task: int
    driver: str
    agent: str  # the outside agent that made the call, or else the task's own
    requester: str
    is_escalated: bool
    terms: Terms
    concerns: tuple[str, ...]  # their kinds

    @property
    def source(self) -> tuple[str, str]:
        return self.agent, self.requester


def pending_calls(*conditions: Q) -> list[Outline]:
    """Those that have waited longest come first. Any conditions are on their revisions."""
    return _outlines(Revision.objects.filter(*conditions, action__status=Action.Status.PENDING))


def expired_calls() -> list[Outline]:
    """The latest of those that can still be asked again, newest first."""
    expired = Action.objects.filter(status=Action.Status.EXPIRED, is_reopened=False).order_by("-pk")
    return _outlines(Revision.objects.filter(action__in=expired[:MAX_EXPIRED]))[::-1]


def groups_of(person: Account) -> frozenset[int]:
    return frozenset(group.pk for group in person.groups.all())


def grouped(items: Iterable[Item], key: Callable[[Item], Hashable]) -> list[list[Item]]:
    """Those with the same key together, in the order of each group's first."""
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return list(groups.values())


def in_turns(calls: Iterable[Outline]) -> list[Outline]:
    """One call from each source in turn, so that the start of the list is not all one busy agent's."""
    return list(filter(None, chain.from_iterable(zip_longest(*grouped(calls, lambda call: call.source)))))


def _outlines(revisions: QuerySet[Revision]) -> list[Outline]:
    voters: dict[int, tuple[int, ...]] = defaultdict(tuple)
    for revision, voter in Decision.objects.filter(revision__in=revisions).values_list("revision", "by"):
        voters[revision] += (voter,)
    task = "action__step__task"
    agent = Coalesce("action__step__caller__name", f"{task}__agent__name")
    outline = ("action", "pk", "action__tool", "risk", task, f"{task}__driver", agent, f"{task}__requester__name")
    terms = ("approvers", "escalate_to", "requester_may_approve", f"{task}__requester", f"{task}__submitter")
    rows: Any = revisions.order_by("action_id", "number").values_list(
        *outline, "action__is_escalated", *terms, f"{task}__earlier_askers", "concerns"
    )
    latest, terms_of = {row[0]: row for row in rows}, cache(_terms)
    return [
        Outline._make((*row[:9], terms_of(voters.get(row[1], ()), *row[8:-2], *row[-2] or ()), kinds_in(row[-1])))
        for row in latest.values()
    ]


def _terms(
    voters: tuple[int, ...], is_escalated: bool, first: int | None, further: int | None, may_approve: bool, *own: int
) -> Terms:
    groups = frozenset(filter(None, [first, is_escalated and further] if first else []))
    return Terms(groups, frozenset(own), frozenset(voters if may_approve else (*voters, *own)))
