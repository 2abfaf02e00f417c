from typing import ClassVar, Self

from django.db import models
from django.utils.translation import gettext_lazy as _

from approvals.fields import JSONText
from approvals.models import Action
from taskagent.accounts.models import Account
from taskagent.tasks.models.task import Task
from taskagent.tasks.phrases import in_english, restored, with_masks, wording_of


class StepQuerySet(models.QuerySet["Step"]):
    def visible_to(self, account: Account) -> Self:
        return self if account.is_operator else self.filter(task__submitter=account)

    def with_actions(self) -> Self:
        return self.select_related("action").prefetch_related("action__revisions")

    def keyed(self, caller: int, key: str) -> Self:
        own = Step.objects.filter(caller=caller, key=key).exclude(key="").order_by().values("pk")
        return self.filter(pk__in=own.union(Alias.objects.filter(caller=caller, key=key).values("step")))

    def pending(self) -> Self:
        """Every pending step is open. Saying so lets the database pass over all that have settled."""
        return self.filter(is_open=True, action__status=Action.Status.PENDING)

    def effects(self) -> list[Action]:
        """The calls that have changed something, and stay done."""
        succeeded = self.filter(action__status=Action.Status.SUCCEEDED).with_actions()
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
    OF_A_TEAM = (Purpose.SUBTASK, Purpose.DISAGREEMENT)

    task = models.ForeignKey(Task, models.CASCADE, related_name="steps")
    action = models.OneToOneField(Action, models.PROTECT, related_name="step")
    number = models.PositiveIntegerField(help_text="Steps run in this order. A rerun has its original's number.")
    turn = models.PositiveIntegerField(help_text="The number of the first step in the same reply.")
    label = models.CharField(max_length=200, blank=True, help_text="A model's call id, or a skill's step id.")
    given = JSONText(null=True, help_text="The arguments as written, if they refer to variables.")
    spent_limits = JSONText(null=True, help_text="Those that a budget question is about.")
    is_open = models.BooleanField(default=True, help_text="Mirrors the action, so that one index finds the next step.")
    not_before = models.DateTimeField(null=True, help_text="When it may be tried again.")
    skill = models.ForeignKey("memory.SkillVersion", models.PROTECT, null=True, related_name="+")
    preferences = models.ManyToManyField("memory.Memory", related_name="+", help_text="Those that filled it in.")
    purpose = models.CharField(max_length=13, choices=Purpose, blank=True)
    about = models.ForeignKey("self", models.CASCADE, null=True, related_name="questions")
    caller = models.ForeignKey(Account, models.PROTECT, null=True, related_name="+", help_text="An outside agent.")
    key = models.CharField(max_length=200, blank=True, help_text="The caller's own name for the call.")
    claimant = models.CharField(max_length=200, blank=True, default="", help_text="Lets its claim be repeated.")
    is_observed = models.BooleanField(default=False, help_text="It passes, whatever its revision's effect.")
    wordings = JSONText(null=True, help_text="Of the runtime's own phrases in its action, for pages to translate.")

    objects: ClassVar[StepQuerySet] = StepQuerySet.as_manager()  # type: ignore[assignment]

    class Meta:
        ordering = ["number", "id"]
        indexes = [
            models.Index(fields=["task", "number"], name="step_in_order"),
            models.Index(fields=["task", "number"], condition=models.Q(is_open=True), name="step_open"),
        ]
        constraints = [
            models.UniqueConstraint(fields=["caller", "key"], condition=~models.Q(key=""), name="one_step_per_key")
        ]

    def __str__(self) -> str:
        return f"step {self.number} of task {self.task_id}"

    @property
    def call_id(self) -> str:
        """The id under which a model is shown it."""
        return f"step{self.number:05d}"

    @property
    def is_cleared(self) -> bool:
        """Whether it may run without a further word from anyone. An unknown one may if a retry is planned."""
        status = self.action.status
        return status == Action.Status.APPROVED or (status == Action.Status.UNKNOWN and self.not_before is not None)

    def keep_wordings(self, *texts: str) -> None:
        if new := [wording for text in texts if (wording := wording_of(with_masks(text)))]:
            self.wordings = [*(self.wordings or []), *new]
            if self.pk:
                self.save(update_fields=["wordings"])

    def phrase(self, text: str) -> str:
        """Some text of its action, as a phrase if the runtime wrote it."""
        return restored(text, next((one for one in self.wordings or [] if in_english(one) == text), None))


class Alias(models.Model):
    """A further key for a step, from a retry that took it up under a new name."""

    step = models.ForeignKey(Step, models.CASCADE, related_name="aliases")
    caller = models.ForeignKey(Account, models.PROTECT, related_name="+", db_index=False)
    key = models.CharField(max_length=200)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["caller", "key"], name="one_alias_per_key")]

    def __str__(self) -> str:
        return self.key
