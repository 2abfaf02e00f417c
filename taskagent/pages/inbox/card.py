"""What the approval card shows of a step, and of the votes on it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from django.db.models import Count, Prefetch, Q, prefetch_related_objects
from django.utils.translation import gettext as _

from approvals.arguments import changes, left_to_defaults
from approvals.concerns.concern import Concern
from approvals.decisions import (
    Precedent,
    UndoneCall,
    Voter,
    precedents,
    undone_like,
    why_ineligible,
    why_may_not_take_back,
)
from approvals.masking import masked
from approvals.models import Action, Decision, Revision
from approvals.values import canonical, laid_out
from taskagent.accounts.models import Account
from taskagent.pages import descriptions
from taskagent.pages.attachments import Attachment, pinned_to
from taskagent.pages.hidden_characters import HIDDEN
from taskagent.pages.inbox.inquiries import Inquiries
from taskagent.pages.inbox.provenance import Provenance
from taskagent.pages.inbox.sql_changes import SqlChange, sql_changes
from taskagent.pages.inbox.undo import Promise, Undoing
from taskagent.pages.inbox.undo_plan import UndoPlan
from taskagent.tasks.engine.gate.allowances import can_be_allowed
from taskagent.tasks.engine.gate.clearance import Answer, Clearance, can_be_mended, look_at_waiting
from taskagent.tasks.engine.gate.scrutiny import late_concerns
from taskagent.tasks.engine.gate.verdict import asks_despite_allowances
from taskagent.tasks.models import Step, Task
from taskagent.tasks.models.step import StepQuerySet
from taskagent.tasks.verbs.decide import can_be_reopened, voter
from taskagent.tasks.verbs.redo import can_be_redone
from taskagent.tools.models import Connection

MAX_FIELDS = 300  # more are shown and edited as JSON. Django reads 1,000 fields at most.
# The arguments that each layout shows in its own way. Any others are listed beside it.
LAID_OUT = {
    "email": {"to", "cc", "bcc", "subject", "body", "attachments"},
    "sql": {"query"},
    "command": {"command"},
    "diff": {"path", "content", "file_path", "old_string", "new_string", "edits", "notebook_path", "new_source"},
    "commit": {"repository", "message", "edits"},
    "picture": {"path"},
    "question": {"question", "options"},
}


@dataclass
class Card:
    step: Step
    is_revealed: bool = False
    seen: Revision | None = None  # the revision that a form was drawn from, which may no longer be the latest

    def at(self, number: str) -> "Card":
        """The same card at the revision that a form names, if there is one."""
        return replace(self, seen=next((one for one in self.action.revisions.all() if str(one.number) == number), None))

    def showing(self, show: str) -> "Card":
        """The card after the button `show` was pressed, which may reveal the secrets or hide them."""
        return replace(self, is_revealed={"reveal": True, "hide": False}.get(show, self.is_revealed))

    @property
    def action(self) -> Action:
        return self.step.action

    @property
    def revision(self) -> Revision:
        return self.seen or self.action.revision

    @property
    def is_pending(self) -> bool:
        return self.action.status == Action.Status.PENDING

    @cached_property
    def hindrance(self) -> Clearance | None:
        """Why a waiting call can no longer be approved as it is shown, if something has changed meanwhile."""
        found = self._clearance
        return found if found and found.answer not in (Answer.UNDECIDED, Answer.EXPIRED) else None

    @property
    def late_concerns(self) -> list[Concern]:
        found = self._clearance if self.revision == self.action.revision else None
        return late_concerns(self.revision, found.proposal) if found else []

    @cached_property
    def provenance(self) -> Provenance:
        shown = masked(self.revision.args) if self.is_revealed else self.args
        return Provenance(self.step, self.revision, shown, self.late_concerns)

    @property
    def barred_decisions(self) -> list[str]:
        if self.hindrance is None:
            return []
        return ["approve", "allow"] if can_be_mended(self.step, self.hindrance) else ["approve", "allow", "edit"]

    @property
    def kind_of_destination(self) -> str:
        return str(Connection.Kind(self.revision.destination["kind"]).label)

    @property
    def former_address(self) -> str:
        """Where it was to go, if it is asked again because that has changed."""
        before, now = (
            one.destination or {} for one in (self.at(str(self.revision.number - 1)).revision, self.revision)
        )
        return (
            str(before.get("address", ""))
            if self.revision.drift and before.get("address") != now.get("address")
            else ""
        )

    @property
    def can_be_redone(self) -> bool:
        return can_be_redone(self.step)

    @property
    def version(self) -> str:
        """Changes whenever an open card has to be redrawn."""
        action, votes = self.action, getattr(self.revision, "votes", 0)
        status = action.status, action.awaits_start
        state = *status, votes, action.is_escalated, action.is_reopened, self.hindrance and self.hindrance.answer
        late, earlier = len(self.late_concerns), action.repeats and action.repeats.status
        further = self.step.task.paused_by_id, late, earlier, self.undoing.version
        return "-".join(map(str, (action.pk, self.revision.number, *state, *further)))

    @cached_property
    def args(self) -> dict[str, Any]:
        return dict(self._shown(self._source.args))

    @cached_property
    def preview(self) -> dict[str, Any]:
        return dict(self._shown(self._source.preview or {}))

    @cached_property
    def has_secrets(self) -> bool:
        exact = [self.revision.args, self.revision.preview or {}]
        return bool(self.revision.sealed) or exact != (masked(exact) if self.is_revealed else [self.args, self.preview])

    @cached_property
    def has_hidden_characters(self) -> bool:
        return HIDDEN.search(canonical([self.args, self.defaults])) is not None

    @cached_property
    def layout(self) -> str:
        if descriptions.is_question(self.action):
            return "question"
        if descriptions.is_restoring(self.action):
            return "undo"
        if self.preview.get("kind") in LAID_OUT:
            return str(self.preview["kind"])
        if isinstance(self.args.get("query"), str) and (self.action.tool == "sql" or self.revision.facts["tables"]):
            return "sql"
        return "command" if isinstance(self.args.get("command"), str) else "plain"

    @cached_property
    def other_args(self) -> list[tuple[str, Any]]:
        return _rows({name: value for name, value in self.args.items() if name not in LAID_OUT.get(self.layout, ())})

    @cached_property
    def defaults(self) -> list[tuple[str, Any]]:
        """The server's defaults for the arguments that are not sent."""
        return _rows(self._shown(left_to_defaults(self.revision.args, self.revision.schema)))

    @property
    def sql_changes(self) -> list[SqlChange]:
        return sql_changes(self.preview)

    @property
    def promise(self) -> Promise:
        return Promise(self.step, self.revision)

    @cached_property
    def undoing(self) -> Undoing:
        return Undoing(self.step)

    @cached_property
    def undo_plan(self) -> UndoPlan:
        return UndoPlan(self.step)

    @property
    def gaps_of_original(self) -> list[str]:
        """If it is an undo, what it leaves because that was never recorded."""
        return Undoing(self.action.undoes.step).gaps if self.action.undoes else []

    @property
    def effects(self) -> list[str]:
        return descriptions.effects(self.revision.facts)

    @property
    def named(self) -> dict[str, list[str]]:
        return descriptions.named(self._shown(self._source.facts))

    @cached_property
    def attachments(self) -> list[Attachment]:
        return pinned_to(self.revision)

    @cached_property
    def inquiries(self) -> Inquiries:
        return Inquiries(self.step)

    @cached_property
    def precedents(self) -> list[Precedent]:
        if not self.is_pending or self.layout == "question":
            return []
        return precedents(self.action, has_late_concern=bool(self.late_concerns))

    @cached_property
    def undone_precedents(self) -> list[UndoneCall]:
        is_compared = self.is_pending and self.layout != "question" and not self.action.undoes_id
        return undone_like(self.action) if is_compared else []

    @cached_property
    def edits(self) -> list[tuple[str, dict[str, Any]]]:
        if self.layout == "undo":  # its picks are shown on its conflicts
            return []
        first = self.action.revisions.all()[0]
        before, after = (first.exact if self.is_revealed else first).args, self._source.args
        changed = self._shown(changes(before, after)) if first != self.revision else {}
        if len(changed) <= MAX_FIELDS:
            return list(changed.items())
        sides = {
            side: {name: one[side] for name, one in changed.items() if side in one} for side in ("before", "after")
        }
        return [(_many(changed), sides)]

    @cached_property
    def _clearance(self) -> Clearance | None:
        return look_at_waiting(self.step) if self.is_pending and not descriptions.is_question(self.action) else None

    @property
    def _source(self) -> Revision:
        return self.revision.exact if self.is_revealed else self.revision

    def _shown(self, value: Any) -> Any:
        return value if self.is_revealed else masked(value)


@dataclass
class Ballot:
    """The votes on an action, and what one person may still do about it."""

    step: Step
    viewer: Account

    @cached_property
    def decisions(self) -> list[Decision]:
        revision = self.step.action.revision  # which keeps them, for other people's ballots
        prefetch_related_objects([revision], Prefetch("decisions", Decision.objects.select_related("by")))
        return list(revision.decisions.all())

    @property
    def standing(self) -> tuple[object, ...]:
        """All that a card says of its viewer. Two people with the same standing are shown the same card."""
        return self.obstacle, self.obstacle_to_editing, self.obstacle_to_rejecting, self.may_take_back

    @property
    def approvals(self) -> list[Decision]:
        """The approving votes. While the action is pending, those of deactivated people do not count."""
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
    def askers(self) -> str:
        return ", ".join(sorted(Account.objects.filter(pk__in=self.step.task.askers).values_list("name", flat=True)))

    @property
    def obstacle(self) -> str:
        """Why the viewer cannot approve it, or nothing."""
        if any(one.by_id == self.viewer.pk for one in self.approvals):
            return _("You have approved this. It is waiting for someone else.")
        return self.obstacle_to_editing

    @property
    def obstacle_to_editing(self) -> str:
        return why_ineligible(self.step.action, self._voter, approving=True)

    @property
    def obstacle_to_rejecting(self) -> str:
        return why_ineligible(self.step.action, self._voter, approving=False)

    @property
    def may_take_back(self) -> bool:
        action = self.step.action
        is_open = (action.awaits_start or action.status == Action.Status.PENDING) and bool(self.decisions)
        return is_open and self.viewer.is_operator and not why_may_not_take_back(action, self._voter)

    @property
    def is_too_late(self) -> bool:
        """Whether it has started on people's approval."""
        action = self.step.action
        return bool(action.started_at and action.decided_at and action.started_at >= action.decided_at)

    @property
    def may_allow(self) -> bool:
        has_more_calls = self.step.task.driver != Task.Driver.SINGLE
        is_possible = has_more_calls and not self.obstacle and can_be_allowed(self.step.action)
        return is_possible and not asks_despite_allowances(self.step)

    @property
    def can_be_reopened(self) -> bool:
        return can_be_reopened(self.step)

    @cached_property
    def _voter(self) -> Voter:
        return voter(self.step.task, self.viewer)


def _rows(args: dict[str, Any]) -> list[tuple[str, Any]]:
    """A row for each argument, or if there are too many, one row with them all as JSON."""
    return list(args.items()) if len(args) <= MAX_FIELDS else [(_many(args), laid_out(args))]


def _many(args: dict[str, Any]) -> str:
    return _("%(count)s arguments") % {"count": f"{len(args):,}"}


def with_votes(steps: StepQuerySet) -> StepQuerySet:
    """As `with_actions`, and each revision also has its groups and its number of `votes`."""
    votes = Count("decisions", filter=Q(decisions__approved=True, decisions__by__is_active=True))
    revisions = Revision.objects.select_related("approvers", "escalate_to").annotate(votes=votes).order_by("number")
    return steps.select_related("action").prefetch_related(Prefetch("action__revisions", revisions))
