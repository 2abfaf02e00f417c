from django.db import models
from django.utils import timezone

from approvals.fields import JSONText
from approvals.phrases import restored
from taskagent.accounts.models import Account
from taskagent.tasks.models.step import Step
from taskagent.tasks.models.task import Task


class Event(models.Model):
    """One numbered row in a task's journal. Never changed once stored."""

    class Kind(models.TextChoices):
        SUBMITTED = "submitted"
        SKILL = "skill"
        RECALLED = "recalled"
        WARNING = "warning"
        REPLIED = "replied"
        QUEUED = "queued"
        ALLOWED = "allowed"
        ASKED = "asked"
        DENIED = "denied"
        EDITED = "edited"
        APPROVED = "approved"
        TAKEN_BACK = "taken_back"
        REVOKED = "revoked"  # an allowance
        REJECTED = "rejected"
        ANSWERED = "answered"
        QUESTIONED = "questioned"
        EXPLAINED = "explained"
        UNANSWERED = "unanswered"
        DRIFTED = "drifted"
        ESCALATED = "escalated"
        EXPIRED = "expired"
        REOPENED = "reopened"
        WITHDRAWN = "withdrawn"
        STARTED = "started"
        SUCCEEDED = "succeeded"
        FAILED = "failed"
        UNKNOWN = "unknown"
        LATE = "late"
        RETRYING = "retrying"
        HANDED_OVER = "handed_over"
        HELD = "held"
        CORRECTED = "corrected"
        UNDO_ASKED = "undo_asked"
        UNDONE = "undone"
        REINSTATED = "reinstated"  # its undo was undone
        DISPUTED = "disputed"
        NOTED = "noted"
        FOLDED = "folded"
        INSTRUCTED = "instructed"
        PAUSED = "paused"
        RESUMED = "resumed"
        RETRIED = "retried"
        PURGED = "purged"
        LEARNED = "learned"
        ENDED = "ended"
        REVIEWED = "reviewed"
        PLANNED = "planned"
        DELEGATED = "delegated"
        REPORTED = "reported"
        RETURNED = "returned"
        REASSIGNED = "reassigned"
        REPRIORITISED = "reprioritised"
        DROPPED = "dropped"
        MESSAGE = "message"
        WAITING = "waiting"
        MERGED = "merged"

    LAPSING = (Kind.EDITED, Kind.APPROVED)  # these vouch for nothing, and teach nothing, after a take-back or an undo

    task = models.ForeignKey(Task, models.CASCADE, related_name="events", db_index=False)
    seq = models.PositiveIntegerField()
    kind = models.CharField(max_length=20, choices=Kind)
    summary = models.CharField(max_length=300)
    wording = JSONText(null=True, help_text="How the summary was made, so that a page can translate it.")
    data = JSONText(default=dict)
    step = models.ForeignKey(Step, models.CASCADE, null=True, related_name="events")
    actor = models.ForeignKey(Account, models.PROTECT, null=True, related_name="+", db_index=False)
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ["seq"]
        constraints = [models.UniqueConstraint(fields=["task", "seq"], name="event_numbered_once")]

    def __str__(self) -> str:
        return self.summary

    @property
    def was_taken_back(self) -> bool:
        """Whether it is an edit or an approval, and its call's approval has been taken back since."""
        later = Event.objects.filter(step=self.step_id, kind=self.Kind.TAKEN_BACK, seq__gt=self.seq)
        return self.kind in self.LAPSING and later.exists()

    @property
    def has_lapsed(self) -> bool:
        """Whether it teaches nothing any more: an edit or an approval that was taken back, or anything since undone."""
        undoing = self.Kind.REINSTATED if self.kind == self.Kind.UNDONE else self.Kind.UNDONE
        later = Event.objects.filter(step=self.step_id, kind=undoing, seq__gt=self.seq)
        return self.was_taken_back or (self.kind in (*self.LAPSING, self.Kind.UNDONE) and later.exists())

    @property
    def phrase(self) -> str:
        return restored(self.summary, self.wording)
