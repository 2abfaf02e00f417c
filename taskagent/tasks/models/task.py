from collections.abc import Sequence
from datetime import datetime
from itertools import takewhile
from typing import TYPE_CHECKING, Any, ClassVar, NewType, Self
from zoneinfo import ZoneInfo

from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from approvals.encryption import digest_key_marker
from approvals.fields import JSONText
from approvals.models import Action, Revision
from approvals.phrases import restored
from memory.entries.scope import Scope
from memory.library.plan import Plan
from memory.models import SkillVersion
from taskagent.accounts.models import Account, Token
from taskagent.tasks.models.brief import Brief
from taskagent.tasks.models.profiles import Budget
from taskagent.tasks.models.schedule import Schedule
from taskagent.tasks.models.usage import Metered
from taskagent.tools.config import Config

if TYPE_CHECKING:
    from taskagent.tasks.models.event import Event
    from taskagent.tasks.models.step import Step, StepQuerySet


class TaskQuerySet(models.QuerySet["Task"]):
    def visible_to(self, account: Account) -> Self:
        return self if account.is_operator else self.filter(submitter=account)


class Task(Brief, Budget, Metered):
    """One goal given to one agent by a requester."""

    class Status(models.TextChoices):
        QUEUED = "queued", _("Queued")
        RUNNING = "running", _("Running")
        WAITING = "waiting", _("Waiting")
        SUCCEEDED = "succeeded", _("Succeeded")
        FAILED = "failed", _("Failed")
        CANCELLED = "cancelled", _("Cancelled")

    class Driver(models.TextChoices):
        """Where the next move comes from."""

        SKILL = "skill", _("Skill")
        MODEL = "model", _("Model")
        TEAM = "team", _("Team")
        OUTSIDE = "outside", _("Outside agent")
        SINGLE = "single", _("Outside call")  # made to hold one action, and ends with it
        UNDO = "undo", _("Undo")

    class Counting(models.TextChoices):
        DUE = "due"
        BEGUN = "begun"

    ENDED = (Status.SUCCEEDED, Status.FAILED, Status.CANCELLED)
    OPEN = (Status.QUEUED, Status.RUNNING, Status.WAITING)
    OUTSIDE_DRIVERS = (Driver.OUTSIDE, Driver.SINGLE)
    NO_GOAL = "Session {key}"

    submitter = models.ForeignKey(Account, models.PROTECT, related_name="submitted_tasks")
    token = models.ForeignKey(
        Token, models.SET_NULL, null=True, related_name="+", db_index=False, help_text="Revoking it cancels the task."
    )
    parent = models.ForeignKey("self", models.CASCADE, null=True, related_name="children")
    redoes = models.ForeignKey(
        "Step", models.SET_NULL, null=True, related_name="redone_in", help_text="The step that it corrects."
    )
    follows = models.ForeignKey("self", models.SET_NULL, null=True, related_name="followers")
    undo_by = models.ForeignKey(
        Account,
        models.PROTECT,
        null=True,
        related_name="+",
        db_index=False,
        help_text="If it only undoes calls: who asked.",
    )
    goal_wording = JSONText(null=True, help_text="If the runtime wrote the goal, so that a page can translate it.")
    earlier_askers = JSONText(null=True, help_text="The ids of those who asked for the work that it undoes.")
    schedule = models.ForeignKey(Schedule, models.SET_NULL, null=True, related_name="tasks")
    driver = models.CharField(max_length=7, choices=Driver)
    skill = models.ForeignKey("memory.SkillVersion", models.PROTECT, null=True, related_name="+")
    skill_versions = JSONText(default=list, help_text="The ids of all that it pins: each part, and all they call.")
    skill_parts = JSONText(default=list, help_text="For each request in the goal: its skill and its parameters.")
    is_skill_aided = models.BooleanField(default=False, help_text="The cheap model chose its skill.")
    skill_advice = models.TextField(blank=True, help_text="For the model: a skill as a hint, or why one stopped.")
    needs_skill_choice = models.BooleanField(default=False, help_text="The cheap model is yet to look for a skill.")
    recalled = models.ManyToManyField("memory.Memory", related_name="given_to")
    offer = JSONText(default=dict, help_text="The tools that its model is shown, each with the step that added it.")
    corrected_args = JSONText(null=True, help_text="For the step that it redoes.")
    rights = JSONText(null=True, help_text="For a member of a team: how its contract narrows its agent's.")
    images = JSONText(null=True, help_text="Those among its attachments. Null until a model is first asked.")
    has_secrets = models.BooleanField(default=False, help_text="Spares other tasks the look into their vault.")
    has_rejections = models.BooleanField(default=False, help_text="Spares other tasks the look for a rejected call.")
    has_undone = models.BooleanField(default=False, help_text="Spares other tasks the look for a call that was undone.")
    index_key = models.BigIntegerField(
        null=True, default=digest_key_marker, help_text="Marks the key of its seen values. Null if some were not kept."
    )
    has_inquiries = models.BooleanField(default=False, help_text="Spares other tasks the look for people's questions.")
    zone = models.CharField(max_length=64, blank=True, default="", help_text="Of its “today”. Blank if unknown: UTC.")
    asked_at = models.DateTimeField(null=True, help_text="If not when it was stored: a schedule's tick, or its team's.")
    is_type_inferred = models.BooleanField(default=False)
    key = models.CharField(max_length=200, blank=True, default="", help_text="An outside agent's id for its session.")
    is_observed = models.BooleanField(default=False, help_text="An observe-only token opened it, or made calls in it.")
    is_restored = models.BooleanField(default=False, help_text="It may redo what was done after a restored backup.")

    status = models.CharField(max_length=9, choices=Status, default=Status.QUEUED)
    result = models.TextField(blank=True, help_text="The answer, or why there is none.")
    result_wording = JSONText(null=True, help_text="If the runtime wrote the result, so that a page can translate it.")
    is_inconclusive = models.BooleanField(default=False, help_text="It ended, and its agent never said how it went.")
    accepted = models.BooleanField(null=True)
    ended_at = models.DateTimeField(null=True)

    step_count = models.PositiveIntegerField(default=0)
    open_from = models.PositiveIntegerField(null=True, help_text="No earlier step is open. Null if none is.")
    worked_seconds = models.FloatField(default=0)
    trusted_through = models.PositiveIntegerField(default=0, help_text="A person let it go on after this step.")
    paused_by = models.ForeignKey(Account, models.PROTECT, null=True, related_name="+", db_index=False)

    wake_at = models.DateTimeField(null=True, help_text="When a worker should next look at it.")
    lease_until = models.DateTimeField(null=True)
    epoch = models.PositiveIntegerField(default=0, help_text="Counts leases, so that a replaced worker cannot write.")
    move_version = models.PositiveIntegerField(
        default=0, help_text="Counts changes that outdate a move being worked out."
    )
    faults = models.PositiveIntegerField(default=0, help_text="Failures in a row to get the next move.")
    last_seq = models.PositiveIntegerField(default=0)
    counting = models.CharField(  # noqa: DJ001
        max_length=5, choices=Counting, null=True, default=Counting.DUE, help_text="Null while insights are up to date."
    )
    idle_at = models.DateTimeField(null=True, help_text="When a session ends, unless its agent is heard from.")
    heard_at = models.DateTimeField(null=True, help_text="When its outside agent last made a request about it.")

    # These are read with its lock. On a task that was loaded without them, they mean "go and look".
    config_version: int | None = None
    pinned_config: Config | None = None
    has_windows = True
    has_files = True

    objects: ClassVar[TaskQuerySet] = TaskQuerySet.as_manager()  # type: ignore[assignment]

    class Meta:
        indexes = [
            models.Index(fields=["status", "id"], name="task_by_status"),
            models.Index(fields=["wake_at"], condition=models.Q(wake_at__isnull=False), name="task_due"),
            models.Index(fields=["id"], condition=models.Q(counting__isnull=False), name="task_to_count"),
            models.Index(fields=["idle_at"], condition=models.Q(idle_at__isnull=False), name="task_falling_idle"),
        ]
        constraints = [
            # So the sweep finds every task whose worker died.
            models.CheckConstraint(
                condition=models.Q(lease_until=None) | models.Q(wake_at__isnull=False), name="leased_task_is_due"
            ),
            models.UniqueConstraint(
                fields=["submitter", "key"],
                condition=models.Q(ended_at=None) & ~models.Q(key=""),
                name="one_open_session",
            ),
        ]

    def __str__(self) -> str:
        return self.goal[:80]

    def step(self, pk: int, known: Revision | None = None) -> "Step":
        """As it is now, with its action and that one's current revision. If that is `known`, its bulk is not read."""
        if step := self._first_step(Revision.BULK if known else (), action__step=pk):
            if known and known == step.action.revision:
                step.action.revision.take_bulk_from(known)
            return step
        raise self.steps.model.DoesNotExist(f"Task {self.pk} has no step {pk}.")

    def open_steps(self) -> "StepQuerySet":
        """Those that are still to run or to be settled. On a task that was read a while ago, it may miss new ones."""
        return self.steps.none() if self.open_from is None else self.steps.filter(number__gte=self.open_from).open()

    def next_step(self) -> "Step | None":
        """The first that is open, with its action and that one's current revision."""
        if self.open_from is None:
            return None
        return self._first_step(action__step__number__gte=self.open_from, action__status__in=Action.OPEN)

    def _first_step(self, deferred: Sequence[str] = (), **lookups: Any) -> "Step | None":
        revisions = Revision.objects.filter(action__step__task=self, **lookups).select_related("action__step")
        revisions = revisions.defer(*deferred, "action__step__exchange")
        if not (revision := revisions.order_by("action__step__number", "action__step__id", "-number").first()):
            return None
        revision.action.revision, revision.action.step.task = revision, self
        return revision.action.step

    def skill_plan(self) -> Plan:
        """The skills that it is pinned to."""
        versions = SkillVersion.objects.filter(pk__in=self.skill_versions).select_related("skill__trust")
        parts = [(name, given) for name, given in self.skill_parts]
        return Plan(parts, {version.definition.name: version for version in versions})

    def history(self) -> "StepQuerySet":
        """The agent's steps, with those that it inherits from before a step that it redoes."""
        if self.redoes is None:
            return self.steps.filter(purpose="")
        return self.steps.filter(purpose="") | self.redoes.task.history().filter(number__lt=self.redoes.number)

    def undone_steps(self) -> "StepQuerySet":
        """The calls of its run that have been undone: its own, those that it inherits, and its members'."""
        if not (self.has_undone or self.redoes_id):
            return self.steps.none()
        steps = (
            self.steps.model.objects.filter(task__parent=self) if self.driver == self.Driver.TEAM else self.history()
        )
        return steps.undone()

    def standing_reviews(self) -> list["Event"]:
        """The reviews of the result that it has now, oldest first."""
        if self.accepted is None:
            return []
        kinds = self.events.model.Kind
        events = self.events.filter(kind__in=[kinds.ENDED, kinds.REVIEWED]).select_related("actor").order_by("-seq")
        return list(takewhile(lambda event: event.kind == kinds.REVIEWED, events))[::-1]

    @property
    def config(self) -> Config:
        """The one that was read with its lock, if it is locked or a worker has it. Otherwise the current one."""
        return self.pinned_config or Config.current()

    @property
    def local_now(self) -> datetime:
        """What "today" means in its goal, whatever the zone of someone who happens to be looking."""
        return timezone.localtime(self.began_at, ZoneInfo(self.zone or "UTC"))

    @property
    def goal_phrase(self) -> str:
        return restored(self.goal, self.goal_wording)

    @property
    def result_phrase(self) -> str:
        return restored(self.result, self.result_wording)

    @property
    def has_ended(self) -> bool:
        return self.status in self.ENDED

    @property
    def can_be_accepted(self) -> bool:
        return (self.status == self.Status.SUCCEEDED or self.is_inconclusive) and not self.is_undo

    @property
    def is_outside(self) -> bool:
        return self.driver in self.OUTSIDE_DRIVERS

    @property
    def is_undo(self) -> bool:
        """Whether a person made it to undo calls, so that it is no agent's own work."""
        return self.undo_by_id is not None

    @property
    def askers(self) -> set[int]:
        """The ids of those whom "not the requester" keeps from approving its calls."""
        return {self.requester_id, self.submitter_id, *(self.earlier_askers or ())}

    @property
    def has_goal(self) -> bool:
        """Not if it only holds an outside agent's calls, and nobody has said what they are for."""
        return self.driver != self.Driver.SINGLE and not (
            self.key and self.goal == self.NO_GOAL.format(key=self.key).strip()
        )

    @property
    def is_redone(self) -> bool:
        """Whether a person corrected one of its steps, so that another task goes on in its place."""
        return self.steps.filter(redone_in__isnull=False).exists()

    @property
    def was_turned_back(self) -> bool:
        """By a restore, itself or with its team."""
        return self.is_restored or bool(self.is_member and self.parent and self.parent.is_restored)

    @property
    def may_know_undone(self) -> bool:
        """Whether a call that it knows of may have been undone: its own, its team's, or one of an earlier task."""
        is_continuation = bool(self.redoes_id or self.follows_id)
        return self.has_undone or is_continuation or bool(self.is_member and self.parent and self.parent.has_undone)

    @property
    def is_member(self) -> bool:
        return self.rights is not None

    @property
    def is_teamwork(self) -> bool:
        return self.is_member or self.driver == self.Driver.TEAM

    @property
    def lineage(self) -> list[int]:
        """Its own id, its ancestors', and that of a task which it corrects."""
        earlier = self.parent or (self.redoes.task if self.redoes else None)
        return [self.pk, *(earlier.lineage if earlier else [])]

    @property
    def teammates(self) -> list[int]:
        """The ids of the other members of its team, past and present."""
        if not self.is_member:
            return []
        return list(Task.objects.filter(parent=self.parent_id).exclude(pk=self.pk).values_list("pk", flat=True))

    @property
    def scope(self) -> Scope:
        return Scope(self.requester_id, self.type_name)

    @property
    def began_at(self) -> datetime:
        """When its goal was asked for. A task that corrects another keeps that one's."""
        return self.redoes.task.began_at if self.redoes else self.asked_at or self.created_at


# A task whose row this transaction has locked, so that changes to it are saved. Only `journal.changing` makes one.
LockedTask = NewType("LockedTask", Task)
