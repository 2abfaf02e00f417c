"""The votes on an action, and what one person may still do about it."""

from dataclasses import dataclass
from functools import cached_property

from django.db.models import Count, Prefetch, Q
from django.utils.translation import gettext as _

from approvals import voting
from approvals.models import Action, Decision, Revision
from taskagent.accounts.models import Account
from taskagent.tasks.allowances import can_be_allowed
from taskagent.tasks.decide import voter
from taskagent.tasks.models import Step, Task
from taskagent.tasks.models.step import StepQuerySet
from taskagent.tasks.reopen import can_be_reopened
from taskagent.tasks.verdict import asks_despite_allowances


def with_votes(steps: StepQuerySet) -> StepQuerySet:
    """As `with_actions`, and each revision also has its groups and its number of `votes`."""
    votes = Count("decisions", filter=Q(decisions__approved=True, decisions__by__is_active=True))
    revisions = Revision.objects.select_related("approvers", "escalate_to").annotate(votes=votes).order_by("number")
    return steps.select_related("action").prefetch_related(Prefetch("action__revisions", revisions))


@dataclass
class Ballot:
    step: Step
    viewer: Account

    @cached_property
    def decisions(self) -> list[Decision]:
        return list(self.step.action.revision.decisions.select_related("by"))

    @property
    def approvals(self) -> list[Decision]:
        """While it is pending, those of people who have since been deactivated do not count."""
        is_pending = self.step.action.status == Action.Status.PENDING
        return [one for one in self.decisions if one.approved and (one.by.is_active or not is_pending)]

    @property
    def rejection(self) -> Decision | None:
        return next((one for one in self.decisions if not one.approved), None)

    @property
    def is_carried(self) -> bool:
        return len(self.approvals) >= self.step.action.revision.quorum

    @property
    def seats(self) -> list[bool]:
        """Whether each vote of the quorum is in."""
        return [index < len(self.approvals) for index in range(self.step.action.revision.quorum)]

    @property
    def approvers(self) -> str:
        return ", ".join(one.by.name for one in self.approvals)

    @property
    def obstacle(self) -> str:
        """Why the viewer cannot approve it, or nothing."""
        if any(one.by_id == self.viewer.pk for one in self.approvals):
            return _("You have approved this. It is waiting for someone else.")
        return self.obstacle_to_editing

    @property
    def obstacle_to_editing(self) -> str:
        return voting.obstacle(self.step.action, self._voter, approving=True)

    @property
    def obstacle_to_rejecting(self) -> str:
        return voting.obstacle(self.step.action, self._voter, approving=False)

    @property
    def may_allow(self) -> bool:
        has_more_calls = self.step.task.driver != Task.Driver.SINGLE
        is_possible = has_more_calls and not self.obstacle and can_be_allowed(self.step.action)
        return is_possible and not asks_despite_allowances(self.step)

    @property
    def can_be_reopened(self) -> bool:
        return can_be_reopened(self.step)

    @cached_property
    def _voter(self) -> voting.Voter:
        return voter(self.step.task, self.viewer)
