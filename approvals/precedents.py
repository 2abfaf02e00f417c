"""How people decided calls like this one."""

from dataclasses import dataclass
from enum import IntEnum

from django.db.models import Exists, OuterRef, QuerySet, prefetch_related_objects

from approvals.models import Action, Decision, Revision

SEARCHED = 100  # the latest decisions on the tool, and as many again on the very call
SHOWN = 5


class Likeness(IntEnum):
    CALL = 0
    TARGETS = 1
    TOOL = 2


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
    rejection = next((one for one in ranked if not one.decision.approved), None)
    if rejection and rejection not in shown:
        shown[-1] = rejection
    prefetch_related_objects([one.action for one in shown], "revisions")
    return shown


def _ranked(action: Action) -> list[Precedent]:
    decisions = _decisions(action.tool).exclude(revision__action=action)
    found = [*decisions.filter(revision__fingerprint=action.revision.fingerprint)[:SEARCHED], *decisions[:SEARCHED]]
    settling = {one.revision.action_id: one for one in sorted(found, key=lambda one: one.pk)}
    alike = [Precedent(one, _likeness(one.revision, action.revision)) for one in settling.values()]
    return sorted(alike, key=lambda one: (one.likeness, -one.decision.pk))


def _decisions(tool: str) -> QuerySet[Decision]:
    """Votes that lapsed, or that never made a quorum, set no precedent."""
    later = Revision.objects.filter(action=OuterRef("revision__action"), number__gt=OuterRef("revision__number"))
    return (
        Decision.objects.filter(~Exists(later), revision__action__tool=tool, revision__action__decided_at__isnull=False)
        .exclude(revision__action__status__in=[Action.Status.EXPIRED, Action.Status.CANCELLED])
        .select_related("by", "revision__action")
        .defer("revision__args", "revision__schema", "revision__preview", "revision__action__result")
        .order_by("-revision__action__decided_at", "-id")
    )


def _likeness(past: Revision, present: Revision) -> Likeness:
    if past.fingerprint == present.fingerprint:
        return Likeness.CALL
    targets = present.facts["targets"]
    return Likeness.TARGETS if targets and past.facts["targets"] == targets else Likeness.TOOL
