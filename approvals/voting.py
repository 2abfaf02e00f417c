"""Who may decide a pending action, and when enough of them have."""

from collections.abc import Collection
from dataclasses import dataclass

from django.core.exceptions import PermissionDenied
from django.utils import timezone
from django.utils.translation import gettext as _

from approvals import gate
from approvals.errors import Conflict
from approvals.models import Action


@dataclass(frozen=True)
class Voter:
    account_id: int
    group_ids: Collection[int]
    is_requester: bool


def deciding_groups(action: Action) -> set[int]:
    """Empty if any operator may decide."""
    revision = action.revision
    if revision.approvers_id is None:
        return set()
    return {
        revision.approvers_id,
        *([revision.escalate_to_id] if action.is_escalated and revision.escalate_to_id else []),
    }


def obstacle(action: Action, voter: Voter, *, approving: bool) -> str:
    """Why this person may not, or nothing. A requester can always reject their own task's call."""
    groups = deciding_groups(action)
    if groups and groups.isdisjoint(voter.group_ids) and (approving or not voter.is_requester):
        return _("Only members of %(group)s may decide this.") % {"group": action.revision.approvers}
    if approving and voter.is_requester and not action.revision.requester_may_approve:
        return _("You requested this task, so someone else must approve.")
    return ""


def require_eligible(action: Action, voter: Voter, *, approving: bool) -> None:
    if reason := obstacle(action, voter, approving=approving):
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
    if revision != action.revision.number:
        words = _("You answered revision %(seen)d, but the call is at revision %(current)d. Look at it again.")
        raise Conflict(words % {"seen": revision, "current": action.revision.number})


def vote(action: Action, voter: Voter, *, approved: bool, comment: str) -> None:
    """One rejection settles it. Approvals settle it once they reach the quorum."""
    require_eligible(action, voter, approving=approved)
    decisions = action.revision.decisions
    if decisions.filter(by_id=voter.account_id, approved=approved).exists():
        raise Conflict(_("You have already approved this. It is waiting for someone else."))
    decisions.create(by_id=voter.account_id, approved=approved, comment=comment)
    if not approved or not missing_votes(action):
        gate.conclude(action, approved=approved, comment=comment)


def missing_votes(action: Action) -> int:
    """The votes of people who have since been deactivated, or have left the group, do not count."""
    votes = action.revision.decisions.filter(approved=True, by__is_active=True)
    if groups := deciding_groups(action):
        votes = votes.filter(by__groups__in=groups).distinct()
    return max(0, action.revision.quorum - votes.count())
