from copy import copy
from datetime import datetime, timedelta
from functools import cached_property
from typing import Any

from django.conf import settings
from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from approvals.analysis import Facts
from approvals.arguments import with_defaults
from approvals.encryption import decrypt
from approvals.fields import JSONText
from approvals.inverse import Inverse, UndoOffer
from approvals.masking import Outline
from approvals.models.rule import Effect, Policy, Rule
from approvals.phrases import Phrase, in_english, restored, wording_of
from approvals.undoability import Undoability

HARMLESS = frozenset({"read", "secret", "create"})  # the kinds that leave all outside their own task as it was


def kinds_in(concerns: list[dict[str, Any]] | None) -> tuple[str, ...]:
    """The kinds of a revision's stored concerns, each once."""
    return tuple(dict.fromkeys(one["kind"] for one in concerns)) if concerns else ()


class Worded(models.Model):
    """A row that keeps the wordings of the phrases in its fields, so that pages can translate them."""

    wordings = JSONText(
        null=True, blank=True, help_text="Of the product's own sentences in it, for pages to translate."
    )

    class Meta:
        abstract = True

    def keep_wordings(self, *values: object) -> bool:
        """Adds those of the values that are phrases, without saving. Returns whether any was new."""
        kept, found = self.wordings or [], [wording_of(value) for value in values if isinstance(value, Phrase)]
        if new := [wording for wording in found if wording not in kept]:
            self.wordings = [*kept, *new]
        return bool(new)

    def phrase(self, text: str) -> str:
        """Some text of this row, as a phrase if it was stored as one."""
        return restored(text, next((one for one in self.wordings or [] if in_english(one) == text), None))


class Action(Worded):
    """One tool call presented at the gate."""

    class Status(models.TextChoices):
        QUEUED = "queued", _("Queued")  # behind an earlier call, and not yet judged
        PENDING = "pending", _("Pending")
        APPROVED = "approved", _("Approved")
        REJECTED = "rejected", _("Rejected")
        EXPIRED = "expired", _("Expired")
        CANCELLED = "cancelled", _("Cancelled")
        RUNNING = "running", _("Running")
        SUCCEEDED = "succeeded", _("Succeeded")
        FAILED = "failed", _("Failed")
        UNKNOWN = "unknown", _("Unknown")

    class Undone(models.TextChoices):
        PARTLY = "partly", _("Partly undone")
        WHOLLY = "wholly", _("Undone")

    UNSTARTED = (Status.QUEUED, Status.PENDING, Status.APPROVED)
    OPEN = (*UNSTARTED, Status.RUNNING, Status.UNKNOWN)

    tool = models.CharField(max_length=200)
    description = models.TextField(blank=True)
    annotations = JSONText(default=dict)
    cwd = models.TextField(blank=True, default="", help_text="The folder in which a coding agent works.")
    context = JSONText(default=dict, help_text="Who is calling, for rules: agent, requester and task_type.")
    reason = models.TextField(blank=True, help_text="The agent's own words.")
    status = models.CharField(max_length=9, choices=Status)
    comment = models.TextField(blank=True, help_text="What the person or rule that settled it said.")
    result = JSONText(null=True)
    error = models.TextField(blank=True)
    attempts = models.PositiveIntegerField(default=0)
    repeats = models.ForeignKey("self", models.SET_NULL, null=True, related_name="reruns")
    undoes = models.ForeignKey("self", models.SET_NULL, null=True, related_name="undos")
    created_at = models.DateTimeField(default=timezone.now)
    expires_at = models.DateTimeField(null=True, help_text="The deadline for a decision, or for an outside outcome.")
    escalates_at = models.DateTimeField(null=True, help_text="Null if it never will, or already has.")
    is_escalated = models.BooleanField(default=False)
    is_reopened = models.BooleanField(default=False, help_text="A person has lifted its rejection.")
    undone = models.CharField(
        max_length=6, choices=Undone, blank=True, default="", help_text="Blank unless an undo of it stands."
    )
    decided_at = models.DateTimeField(null=True)
    started_at = models.DateTimeField(null=True)
    finished_at = models.DateTimeField(null=True)

    class Meta:
        indexes = [
            models.Index(fields=["status", "id"], name="action_by_status"),
            models.Index(fields=["status", "expires_at"], name="action_expiring"),
            models.Index(
                fields=["escalates_at"], condition=models.Q(escalates_at__isnull=False), name="action_escalating"
            ),
            models.Index(fields=["tool", "decided_at"], name="action_by_tool"),
            models.Index(fields=["tool", "id"], condition=~models.Q(undone=""), name="action_undone"),
        ]

    def __str__(self) -> str:
        return f"{self.tool} #{self.pk}"

    @cached_property
    def revision(self) -> "Revision":
        """The current revision. Lists prefetch `revisions`."""
        return max(self.revisions.all(), key=lambda revision: revision.number)

    @property
    def is_asked(self) -> bool:
        """Whether people decide this open action, and not a rule or an allowance."""
        return self.status == self.Status.PENDING or self.decided_at is not None

    @property
    def awaits_start(self) -> bool:
        """Whether people have approved it, and it has not been tried since."""
        if self.status != self.Status.APPROVED or self.decided_at is None:
            return False
        return self.started_at is None or self.started_at < self.decided_at

    @property
    def held_until(self) -> datetime | None:
        """When its hold ends, if it is in one. That goes by the revision's terms, so no change of a rule lifts it."""
        if self.status != self.Status.APPROVED or self.decided_at is None or not self.revision.hold_seconds:
            return None
        until = self.decided_at + timedelta(seconds=self.revision.hold_seconds)
        return until if until > timezone.now() else None

    @property
    def is_edited(self) -> bool:
        """Whether a person has edited it. The edit need not be the last revision."""
        latest = self.revision
        return latest.number > 1 and any(one.author_id for one in (latest, *self.revisions.all()))

    @property
    def is_harmless(self) -> bool:
        return set(self.revision.facts["kinds"]) <= HARMLESS

    @property
    def only_reads(self) -> bool:
        """Whether it does nothing but read, secrets included."""
        return set(self.revision.facts["kinds"]) <= {"read", "secret"}

    @property
    def is_repeatable(self) -> bool:
        """Whether running it twice does no more than running it once."""
        is_idempotent = self.annotations.get("idempotentHint") is True and not self.revision.is_overruled
        return bool(self.revision.facts["read_only"] or is_idempotent)


class Revision(Policy):
    """Exactly what a person sees and what then runs. Never changed once stored."""

    BULK = ("args", "sealed", "schema", "preview")
    UNJUDGED = 0  # the number of the one that holds a queued call's arguments. The first verdict is always number 1

    action = models.ForeignKey(Action, models.CASCADE, related_name="revisions")
    number = models.PositiveIntegerField()
    args = JSONText(help_text="Like the facts and the preview, with placeholders for credentials.")
    sealed = models.TextField(blank=True, default="", help_text="Those three as they are, encrypted, if they differ.")
    fingerprint = models.CharField(max_length=64, db_index=True)
    schema = JSONText(null=True)
    facts = JSONText()
    preview = JSONText(null=True)
    sources = JSONText(null=True, help_text="Where each value came from. Null if that was not worked out.")
    concerns = JSONText(null=True, help_text="The reasons to doubt it. Null if none were looked for.")
    undo_gaps = JSONText(null=True, help_text="What an undo would leave: each sentence with its wording.")
    undo_offer = JSONText(null=True, help_text="If an MCP server or an outside agent would run an inverse call.")
    inverse = JSONText(null=True, help_text="The declaration of the inverse call that its card promises.")
    files = JSONText(default=dict, help_text="The SHA-256 of each file that the call uses, by name.")
    destination = JSONText(null=True, help_text="Where it goes, if through one of our connections or servers.")
    is_overruled = models.BooleanField(default=False, help_text="An override set its tool's annotations aside.")
    effect = models.CharField(max_length=5, choices=Effect)
    rule = models.ForeignKey(Rule, models.SET_NULL, null=True, related_name="revisions")
    rule_name = models.CharField(max_length=100, blank=True)
    why = models.TextField(blank=True)
    drift = models.TextField(blank=True, help_text="Why it is asked again, if the last approval no longer fits.")
    author = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, null=True, related_name="+")
    taken_back_by = models.ForeignKey(
        settings.AUTH_USER_MODEL,
        models.PROTECT,
        null=True,
        related_name="+",
        db_index=False,
        help_text="Who took back the approval of the revision before, of which this one is a copy.",
    )
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ["number"]
        constraints = [models.UniqueConstraint(fields=["action", "number"], name="revision_numbered_once")]

    def __str__(self) -> str:
        return f"revision {self.number} of action {self.action_id}"

    def save(self, **options: Any) -> None:
        if not self._state.adding:
            raise TypeError("A revision is immutable: make a new one.")
        super().save(**options)

    @cached_property
    def unsealed(self) -> dict[str, Any]:
        return dict((self.sealed and decrypt(self.sealed)) or {})

    @cached_property
    def exact(self) -> "Revision":
        """A copy with the credentials in place, to judge, run or reveal. Itself if there are none to be had."""
        if not (parts := self.unsealed):
            return self
        exact = copy(self)
        exact.args, exact.facts, exact.preview, exact.sealed = parts["args"], parts["facts"], parts["preview"], ""
        return exact

    @cached_property
    def outline(self) -> Outline:
        return Outline.of(self.args, self.exact.args)

    def take_bulk_from(self, same: "Revision") -> None:
        """Takes its large parts from an earlier copy of itself, in place of reading them again."""
        vars(self).update({name: getattr(same, name) for name in (*self.BULK, "unsealed", "outline")})

    @property
    def concern_kinds(self) -> tuple[str, ...]:
        return kinds_in(self.concerns)

    @property
    def undoability(self) -> Undoability:
        """What its card promises."""
        return Undoability(Facts.from_json(self.facts).undo, tuple(restored(*gap) for gap in self.undo_gaps or ()))

    @property
    def promised_inverse(self) -> Inverse | None:
        return Inverse.from_json(self.inverse)

    @property
    def offered_undo(self) -> UndoOffer | None:
        return UndoOffer.from_json(self.undo_offer)

    @property
    def judged_args(self) -> dict[str, Any]:
        """The arguments as rules see them: with the defaults that the tool will apply."""
        return with_defaults(self.args, self.schema)

    @property
    def is_unreadable(self) -> bool:
        """Whether its credentials were encrypted under another secret key."""
        return bool(self.exact.sealed)


class Decision(models.Model):
    """One person's answer to one revision."""

    revision = models.ForeignKey(Revision, models.CASCADE, related_name="decisions")
    by = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="decisions")
    approved = models.BooleanField()
    is_taken_back = models.BooleanField(default=False, help_text="If so, it is no evidence for any other call.")
    comment = models.TextField(blank=True)
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ["id"]
        constraints = [models.UniqueConstraint(fields=["revision", "by", "approved"], name="one_decision_each")]

    def __str__(self) -> str:
        return f"{self.by} {'approved' if self.approved else 'rejected'} {self.revision}"
