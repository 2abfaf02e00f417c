"""People's decisions: who may decide an action, when enough have, and how they decided similar calls."""

from collections.abc import Collection
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, NamedTuple

from django.contrib.auth.base_user import AbstractBaseUser
from django.core.exceptions import PermissionDenied
from django.db.models import Exists, OuterRef, QuerySet
from django.utils import timezone
from django.utils.translation import gettext as _

from approvals import gate
from approvals.errors import Conflict
from approvals.models import Action, Decision, Revision

SEARCHED = 100  # the latest decisions on the tool, and as many again on the very call
SHOWN = 5
UNDONE_SHOWN = 2


@dataclass(frozen=True)
class Voter:
    account_id: int
    group_ids: Collection[int]
    is_requester: bool


class Closeness(IntEnum):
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
    closeness: Closeness

    @property
    def action(self) -> Action:
        return self.decision.revision.action


@dataclass(frozen=True)
class UndoneCall:
    action: Action
    closeness: Closeness


def deciding_groups(action: Action) -> set[int]:
    """The ids of the groups whose members may decide. Empty if any operator may."""
    first, further = action.revision.approvers_id, action.revision.escalate_to_id
    if first is None:
        return set()
    return {first, further} if action.is_escalated and further else {first}


def why_ineligible(action: Action, voter: Voter, *, approving: bool) -> str:
    """Why this person may not decide, or "". A requester can always reject their own task's call."""
    groups = deciding_groups(action)
    if groups and groups.isdisjoint(voter.group_ids) and (approving or not voter.is_requester):
        return _("Only members of %(group)s may decide this.") % {"group": action.revision.approvers}
    if approving and voter.is_requester and not action.revision.requester_may_approve:
        if action.undoes_id:
            return _("You asked for this undo or for what it reverses, so someone else must approve.")
        return _("You requested this task, so someone else must approve.")
    return ""


def require_eligible(action: Action, voter: Voter, *, approving: bool) -> None:
    if reason := why_ineligible(action, voter, approving=approving):
        raise PermissionDenied(reason)


def require_pending(action: Action, revision: int) -> None:
    if action.status != Action.Status.PENDING:
        last = action.revision.decisions.select_related("by").last()
        if last and action.status not in (Action.Status.CANCELLED, Action.Status.EXPIRED):
            words = _("%(name)s already approved this.") if last.approved else _("%(name)s already rejected this.")
            raise Conflict(words % {"name": last.by})
        raise gate.too_late(action)
    if action.expires_at and action.expires_at <= timezone.now():
        raise Conflict(_("This has expired."))
    if revision == action.revision.number - 1 and (name := action.revision.taken_back_by):
        raise Conflict(_("%(name)s has taken back an approval of this call. Look at it again.") % {"name": name})
    if revision != action.revision.number:
        words = _("You answered revision %(seen)d, but the call is at revision %(current)d. Look at it again.")
        raise Conflict(words % {"seen": revision, "current": action.revision.number})


def vote(action: Action, voter: Voter, *, approved: bool, comment: str) -> None:
    """Records a decision. One rejection settles the action, and so do approvals that reach the quorum."""
    require_eligible(action, voter, approving=approved)
    decisions = action.revision.decisions
    if decisions.filter(by_id=voter.account_id, approved=approved).exists():
        raise Conflict(_("You have already approved this. It is waiting for someone else."))
    decisions.create(by_id=voter.account_id, approved=approved, comment=comment)
    if not approved or not missing_votes(action):
        gate.conclude(action, approved=approved, comment=comment)


def why_nothing_to_take_back(action: Action) -> str:
    """Why the action has no approval that anyone could take back, or ""."""
    if action.awaits_start:
        return ""
    if action.status == Action.Status.PENDING:
        if action.revision.decisions.all():
            return ""
        if name := action.revision.taken_back_by:
            return _("%(name)s has already taken it back. It waits for a decision.") % {"name": name}
        return _("It has no approval to take back. It waits for a decision.")
    if action.status in Action.UNSTARTED and not action.decided_at:
        return _("Nobody approved this, so there is no approval to take back. You can pause or cancel its task.")
    if action.started_at and action.status not in (Action.Status.REJECTED, Action.Status.EXPIRED):
        return _("Too late to take it back. It had already started.")
    return _("There is nothing to take back: it did not run, and will not.")


def why_may_not_take_back(action: Action, voter: Voter) -> str:
    """Why this person may not, or "". Whoever voted may, and once it is approved, so may whoever could reject it."""
    if any(one.by_id == voter.account_id for one in action.revision.decisions.all()):
        return ""
    if action.status == Action.Status.PENDING:
        return _("Only someone who has voted can take a vote back. To stop the call, reject it.")
    return why_ineligible(action, voter, approving=False)


def take_back(action: Action, voter: Voter, by: AbstractBaseUser, revision: int | None) -> None:
    """Lets every vote on the action lapse. `revision` is the one that was seen, if that matters."""
    if why := why_nothing_to_take_back(action):
        raise Conflict(why)
    if revision not in (None, action.revision.number):
        raise Conflict(_("The call has been voted on again since then, so nothing was taken back. Look at it again."))
    if why := why_may_not_take_back(action, voter):
        raise PermissionDenied(why)
    gate.take_back(action, by)
    Decision.objects.filter(revision__action=action).update(is_taken_back=True)


def missing_votes(action: Action) -> int:
    """How many more must approve. People who have since been deactivated, or left the group, do not count."""
    votes = action.revision.decisions.filter(approved=True, by__is_active=True)
    if groups := deciding_groups(action):
        votes = votes.filter(by__groups__in=groups).distinct()
    return max(0, action.revision.quorum - votes.count())


def precedents(action: Action, *, has_late_concern: bool = False) -> list[Precedent]:
    """Decisions on similar calls: the closest first, then the newest. The closest rejection is always shown.

    That other calls were approved says nothing for a call with a concern, so it is not shown those.
    """
    ranked = [] if action.undoes_id else _ranked(action)
    if action.revision.concerns or has_late_concern:
        ranked = [one for one in ranked if not one.approved or _closeness(one, action.revision) == Closeness.CALL]
    shown = ranked[:SHOWN]
    rejection = next((one for one in ranked if not one.approved), None)
    if rejection and rejection not in shown:
        shown[-1] = rejection
    decisions = Decision.objects.select_related("by", "revision__action").defer("revision__action__result")
    found = decisions.prefetch_related("revision__action__revisions").in_bulk([one.pk for one in shown])
    return [Precedent(found[one.pk], _closeness(one, action.revision)) for one in shown if one.pk in found]


def undone_like(action: Action) -> list[UndoneCall]:
    """Calls of its tool that were undone, whoever let them run: the closest first, then the newest."""
    undone = Action.objects.exclude(undone="").filter(tool=action.tool, undoes=None).order_by("-id").values("pk")
    revisions = Revision.objects.filter(action__in=undone[:SEARCHED]).order_by("number")
    rows = revisions.values_list("action", "fingerprint", "facts")
    calls = {pk: _Vote(0, False, pk, fingerprint, facts) for pk, fingerprint, facts in rows}
    closeness = {pk: _closeness(one, action.revision) for pk, one in calls.items()}
    shown = sorted(closeness, key=lambda pk: (closeness[pk], -pk))[:UNDONE_SHOWN]
    found = Action.objects.defer("result").prefetch_related("revisions").in_bulk(shown)
    return [UndoneCall(found[pk], closeness[pk]) for pk in shown if pk in found]


def _ranked(action: Action) -> list[_Vote]:
    columns = ("pk", "approved", "revision__action", "revision__fingerprint", "revision__facts")
    decisions = _decisions().exclude(revision__action=action).values_list(*columns)
    same = Revision.objects.filter(fingerprint=action.revision.fingerprint, decisions__isnull=False).order_by("-id")
    of_call = decisions.filter(pk__in=list(same.values_list("decisions", flat=True)[:SEARCHED])).order_by()
    of_tool = decisions.filter(revision__action__tool=action.tool, revision__action__decided_at__isnull=False)
    found = [*of_call, *of_tool.order_by("-revision__action__decided_at", "-id")[:SEARCHED]]
    settling = {one.action: one for one in sorted(map(_Vote._make, found), key=lambda one: one.pk)}
    return sorted(settling.values(), key=lambda one: (_closeness(one, action.revision), -one.pk))


def _decisions() -> QuerySet[Decision]:
    """The decisions that settled an action: not those that lapsed or never made a quorum, nor any about undoing."""
    later = Revision.objects.filter(action=OuterRef("revision__action"), number__gt=OuterRef("revision__number"))
    unsettled = [Action.Status.PENDING, Action.Status.EXPIRED, Action.Status.CANCELLED]
    standing = Decision.objects.filter(~Exists(later), revision__action__undone="", revision__action__undoes=None)
    return standing.exclude(revision__action__status__in=unsettled)


def _closeness(past: _Vote, present: Revision) -> Closeness:
    if past.fingerprint == present.fingerprint:
        return Closeness.CALL
    targets = present.facts["targets"]
    return Closeness.TARGETS if targets and past.facts["targets"] == targets else Closeness.TOOL
