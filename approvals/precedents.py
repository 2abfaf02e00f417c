"""How people decided calls like this one."""

from dataclasses import dataclass
from enum import IntEnum
from typing import Any, NamedTuple

from django.db.models import Exists, OuterRef, QuerySet

from approvals.models import Action, Decision, Revision

SEARCHED = 100  # the latest decisions on the tool, and as many again on the very call
SHOWN = 5


class Likeness(IntEnum):
    CALL = 0
    TARGETS = 1
    TOOL = 2


class _Vote(NamedTuple):
    """As much of a decision as it takes to rank it."""

    pk: int
    approved: bool
    action: int
    fingerprint: str
    facts: dict[str, Any]


@dataclass(frozen=True)
class Precedent:
    decision: Decision
    likeness: Likeness

    @property
    def action(self) -> Action:
        return self.decision.revision.action


def precedents(action: Action) -> list[Precedent]:
    """The closest first, and then the newest. No run of approvals can crowd out the closest rejection."""
    ranked = _ranked(action)
    shown = ranked[:SHOWN]
    rejection = next((one for one in ranked if not one.approved), None)
    if rejection and rejection not in shown:
        shown[-1] = rejection
    decisions = Decision.objects.select_related("by", "revision__action").defer("revision__action__result")
    found = decisions.prefetch_related("revision__action__revisions").in_bulk([one.pk for one in shown])
    return [Precedent(found[one.pk], _likeness(one, action.revision)) for one in shown if one.pk in found]


def _ranked(action: Action) -> list[_Vote]:
    columns = ("pk", "approved", "revision__action", "revision__fingerprint", "revision__facts")
    decisions = _decisions().exclude(revision__action=action).values_list(*columns)
    same = Revision.objects.filter(fingerprint=action.revision.fingerprint, decisions__isnull=False).order_by("-id")
    of_call = decisions.filter(pk__in=list(same.values_list("decisions", flat=True)[:SEARCHED])).order_by()
    of_tool = decisions.filter(revision__action__tool=action.tool, revision__action__decided_at__isnull=False)
    found = [*of_call, *of_tool.order_by("-revision__action__decided_at", "-id")[:SEARCHED]]
    settling = {one.action: one for one in sorted(map(_Vote._make, found), key=lambda one: one.pk)}
    return sorted(settling.values(), key=lambda one: (_likeness(one, action.revision), -one.pk))


def _decisions() -> QuerySet[Decision]:
    """Votes that lapsed, or that never made a quorum, set no precedent."""
    later = Revision.objects.filter(action=OuterRef("revision__action"), number__gt=OuterRef("revision__number"))
    unsettled = [Action.Status.PENDING, Action.Status.EXPIRED, Action.Status.CANCELLED]
    return Decision.objects.filter(~Exists(later)).exclude(revision__action__status__in=unsettled)


def _likeness(past: _Vote, present: Revision) -> Likeness:
    if past.fingerprint == present.fingerprint:
        return Likeness.CALL
    targets = present.facts["targets"]
    return Likeness.TARGETS if targets and past.facts["targets"] == targets else Likeness.TOOL
