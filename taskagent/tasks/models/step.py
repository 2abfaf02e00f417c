from datetime import datetime
from typing import ClassVar, Self

from django.db import models
from django.utils.translation import gettext_lazy as _

from approvals.fields import JSONText
from approvals.models import Action, Revision
from taskagent.accounts.models import Account, Token
from taskagent.tasks.models.task import Task

IS_OPEN = models.Q(action__status__in=[*Action.UNSTARTED, Action.Status.RUNNING]) | models.Q(
    action__status=Action.Status.UNKNOWN, is_observed=False
)


def call_id(number: int) -> str:
    """The id under which a model is shown the step of this number."""
    return f"step{number:05d}"


class StepQuerySet(models.QuerySet["Step"]):
    def visible_to(self, account: Account) -> Self:
        return self if account.is_operator else self.filter(task__submitter=account)

    def with_actions(self) -> Self:
        return self.select_related("action").defer("exchange").prefetch_related("action__revisions")

    def ids_keyed(self, caller: int, key: str) -> "models.QuerySet[Step, int]":
        """The id of the step that an outside agent knows by this key, if there is one."""
        own = self.filter(~models.Q(key=""), caller=caller, key=key).order_by().values_list("pk", flat=True)
        return own.union(Alias.objects.filter(caller=caller, key=key).values_list("step"))

    def open(self) -> Self:
        """Those that are still to run or to be settled. For one task, `Task.open_steps` is quicker."""
        return self.filter(IS_OPEN)

    def pending(self) -> Self:
        return self.filter(action__status=Action.Status.PENDING)

    def undone(self) -> Self:
        return self.exclude(action__undone="")

    def last_attempts(self) -> list["Step"]:
        """Without those that were run again. A rerun has its original's number, and stands in for it."""
        return list({step.number: step for step in self}.values())

    def effects(self) -> list[Action]:
        """The calls that have changed something, and stay done, if only in part."""
        succeeded = self.filter(action__status=Action.Status.SUCCEEDED).with_actions()
        succeeded = succeeded.exclude(action__undone=Action.Undone.WHOLLY)
        return [step.action for step in succeeded if not step.action.is_harmless]


class Step(models.Model):
    """An action's place in a task."""

    class Purpose(models.TextChoices):
        """Why the runtime itself asks a person. Blank for the agent's own calls."""

        OUTCOME = "outcome", _("Unknown outcome")
        CONTRADICTION = "contradiction", _("Late outcome")
        BUDGET = "budget", _("Budget spent")
        STUCK = "stuck", _("Stuck")
        SKILL = "skill", _("Skill stopped")
        SUBTASK = "subtask", _("Subtask failed")
        DISAGREEMENT = "disagreement", _("Members disagree")

    ABOUT_THE_PAST = (Purpose.OUTCOME, Purpose.CONTRADICTION)  # these need an answer even if the task ends

    task = models.ForeignKey(Task, models.CASCADE, related_name="steps")
    action = models.OneToOneField(Action, models.PROTECT, related_name="step")
    number = models.PositiveIntegerField(help_text="Steps run in this order. A rerun has its original's number.")
    turn = models.PositiveIntegerField(help_text="The number of the first step in the same reply.")
    label = models.CharField(max_length=200, blank=True, help_text="A model's call id, or a skill's step id.")
    given = JSONText(null=True, help_text="The arguments as written, if they refer to variables.")
    waits_for = JSONText(null=True, help_text="The numbers of the steps behind which it was queued.")
    reply_text = models.TextField(blank=True, default="", help_text="On a reply's first step: what the model wrote.")
    exchange = models.TextField(
        blank=True, default="", help_text="Encrypted, on a reply's first step: see `working_memory.history`."
    )
    spent_limits = JSONText(null=True, help_text="Those that a budget question is about.")
    images = JSONText(null=True, help_text="Those that its call returned, as they were then.")
    not_before = models.DateTimeField(null=True, help_text="When it may be tried again.")
    skill = models.ForeignKey("memory.SkillVersion", models.PROTECT, null=True, related_name="+")
    preferences = models.ManyToManyField("memory.Memory", related_name="+", help_text="Those that filled it in.")
    purpose = models.CharField(max_length=13, choices=Purpose, blank=True)
    about = models.ForeignKey("self", models.CASCADE, null=True, related_name="questions")
    caller = models.ForeignKey(Account, models.PROTECT, null=True, related_name="+", help_text="An outside agent.")
    token = models.ForeignKey(
        Token, models.SET_NULL, null=True, related_name="+", db_index=False, help_text="Whose cap it counts towards."
    )
    heard_at = models.DateTimeField(null=True, help_text="When its caller last asked after it.")
    is_awaited = models.BooleanField(default=False, help_text="Its caller has made a long poll for it.")
    key = models.CharField(max_length=200, blank=True, help_text="The caller's own name for the call.")
    claimant = models.CharField(max_length=200, blank=True, default="", help_text="Lets its claim be repeated.")
    is_observed = models.BooleanField(default=False, help_text="It passes, whatever its revision's effect.")

    objects: ClassVar[StepQuerySet] = StepQuerySet.as_manager()  # type: ignore[assignment]

    class Meta:
        ordering = ["number", "id"]
        indexes = [models.Index(fields=["task", "number"], name="step_in_order")]
        constraints = [
            models.UniqueConstraint(fields=["caller", "key"], condition=~models.Q(key=""), name="one_step_per_key")
        ]

    def __str__(self) -> str:
        return f"step {self.number} of task {self.task_id}"

    @property
    def call_id(self) -> str:
        return call_id(self.number)

    @property
    def last_heard_at(self) -> datetime:
        """When its outside caller presented it, last asked after it, or claimed it."""
        return max(filter(None, [self.action.created_at, self.heard_at, self.action.started_at]))

    @property
    def is_open(self) -> bool:
        """Nobody is asked about the unknown outcome of a call that was only observed, so that one is closed."""
        status = self.action.status
        return status in Action.OPEN and not (self.is_observed and status == Action.Status.UNKNOWN)

    @property
    def is_queued(self) -> bool:
        return self.action.status == Action.Status.QUEUED

    @property
    def is_unjudged(self) -> bool:
        """Whether it was queued, and no rule has seen it since."""
        return self.action.revision.number == Revision.UNJUDGED

    @property
    def is_cleared(self) -> bool:
        """Whether it may run without a further word from anyone. An unknown one may if a retry is planned."""
        status = self.action.status
        return status == Action.Status.APPROVED or (status == Action.Status.UNKNOWN and self.not_before is not None)


class Alias(models.Model):
    """A further key for a step, from a retry that took it up under a new name."""

    step = models.ForeignKey(Step, models.CASCADE, related_name="aliases")
    caller = models.ForeignKey(Account, models.PROTECT, related_name="+", db_index=False)
    key = models.CharField(max_length=200)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["caller", "key"], name="one_alias_per_key")]

    def __str__(self) -> str:
        return self.key


class Allowance(models.Model):
    """A person's approval of one step, extended to the same call or kind of command for the rest of its task."""

    task = models.ForeignKey(Task, models.CASCADE, related_name="allowances")
    step = models.OneToOneField(Step, models.CASCADE, related_name="allowance")
    by = models.ForeignKey(Account, models.CASCADE, related_name="+")
    varying = JSONText(default=list, help_text="The arguments that may differ.")
    command_kind = models.TextField(blank=True, default="", help_text="The commands that it covers, as in `git tag …`.")
    passed = models.ManyToManyField(Step, related_name="passed_by", help_text="The steps that passed by it.")

    uses: int  # how many those are, in a listing

    def __str__(self) -> str:
        return f"allowance for {self.step}"

    @property
    def varying_names(self) -> str:
        return ", ".join(self.varying)
