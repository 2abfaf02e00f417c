from django.db import models
from django.utils.translation import gettext_lazy as _

from taskagent.tasks.models import Event, Task

ANY = -1  # in a tally, for every agent or every type
NO_TYPE = 0
NO_AGENT = 0
NO_CONCERN = "none"  # a label beside the kinds of concern
# Whole numbers, so that taking one back leaves no remainder.
AMOUNTS = ("microseconds", "tokens", "microdollars", "cached_tokens", "unpriced_tokens", "estimated_tokens")


class Measure(models.TextChoices):
    TASK = "task", _("Tasks")
    ASK = "ask", _("Requests to a person")
    CORRECTION = "correction", _("Corrections")
    MISTAKE = "mistake", _("Mistakes")
    DRIVER = "driver", _("Tasks that a skill or a model ran")
    SAVING = "saving", _("Skill runs that saved tokens")
    WAIT = "wait", _("Waits for a person")
    RULING = "ruling", _("Calls that people decided")
    CONCERN = "concern", _("Decided calls, by concern")
    CALL = "call", _("Tool calls")
    RETRY = "retry", _("Retries")
    UNDONE = "undone", _("Undone calls")
    UNDONE_BY_RULE = "regret", _("Undone calls, by rule")
    RESULT = "result", _("Judged results")
    WORK = "work", _("Work done")


class Part(models.TextChoices):
    """A subdivision of a measure."""

    SIMULATED = "simulated", _("Simulated")
    APPROVAL = "approval", _("Approval")
    QUESTION = "question", _("Question")
    APPROVED = "approved", _("Approved unchanged")
    EDITED = "edited", _("Edited")
    REJECTED = "rejected", _("Rejected")
    REDONE = "redone", _("Redone")
    UNDONE = "undone", _("Undone")
    FIRST = "first", _("First time")
    AGAIN = "again", _("Repeat")
    SKILL = "skill", _("Skill")
    HANDED_OVER = "handed_over", _("Skill, then model")
    MODEL = "model", _("Model")
    SUCCEEDED = "succeeded", _("Succeeded")
    FAILED = "failed", _("Failed")
    MALFORMED = "malformed", _("Could not be made")
    LOST = "lost", _("No answer")
    ACCEPTED = "accepted", _("Accepted")
    REFUSED = "refused", _("Refused")
    UNMET = "unmet", _("Check not met")
    RETURNED = "returned", _("Returned")
    OWN = "own", _("Tasks’ own")
    USED = "used", _("Put to use")
    UNUSED = "unused", _("Changed nothing")
    MINUTE = "1m", _("Under 1 min")
    FIVE_MINUTES = "5m", _("1 to 5 min")
    QUARTER = "15m", _("5 to 15 min")
    HOUR = "1h", _("15 to 60 min")
    FOUR_HOURS = "4h", _("1 to 4 h")
    DAY = "24h", _("4 to 24 h")
    LONGER = "longer", _("24 h or more")


TIMED = (Part.SUCCEEDED, Part.FAILED)  # the calls that have a length
IN_VAIN = (Part.UNUSED, Part.FAILED, Part.LOST)
BACKGROUND = (Part.USED, *IN_VAIN)  # of work: a background call, by its outcome
WAITS = {  # each is below so many seconds
    Part.MINUTE: 60,
    Part.FIVE_MINUTES: 5 * 60,
    Part.QUARTER: 15 * 60,
    Part.HOUR: 3600,
    Part.FOUR_HOURS: 4 * 3600,
    Part.DAY: 24 * 3600,
    Part.LONGER: float("inf"),
}


class Counted(models.Model):
    """The columns of marks and tallies. None quotes a task or depends on one, so past weeks survive a purge."""

    agent_id = models.BigIntegerField()
    type_id = models.BigIntegerField()
    week = models.DateField(help_text="The Monday, in UTC, of the week in which the task began.")
    measure = models.CharField(max_length=10, choices=Measure)
    label = models.CharField(max_length=220, blank=True, help_text="A tool, rule, skill or role, or a mistake's key.")
    part = models.CharField(max_length=11, choices=Part, blank=True)
    microseconds = models.BigIntegerField(default=0)
    tokens = models.BigIntegerField(default=0)
    microdollars = models.BigIntegerField(default=0)
    cached_tokens = models.BigIntegerField(default=0)
    unpriced_tokens = models.BigIntegerField(default=0)
    estimated_tokens = models.BigIntegerField(default=0)

    class Meta:
        abstract = True


class Mark(Counted):
    """One thing that counts, and the place in the journal that shows it."""

    task = models.ForeignKey(Task, models.DO_NOTHING, null=True, db_constraint=False, db_index=False, related_name="+")
    step_id = models.BigIntegerField(null=True)
    event = models.ForeignKey(
        Event, models.DO_NOTHING, null=True, db_constraint=False, db_index=False, related_name="+"
    )
    at = models.DateTimeField()

    class Meta:
        # The wide ones hold all that a list filters by, so that it reads only the rows of its page.
        indexes = [
            models.Index(fields=["step_id", "task"], name="mark_by_step"),
            models.Index(
                fields=["measure", "week", "at", "id", "agent_id", "type_id", "label", "part"], name="mark_by_time"
            ),
            models.Index(
                fields=["measure", "microseconds", "id", "week", "agent_id", "type_id", "label", "part"],
                name="mark_by_length",
            ),
            models.Index(fields=["label", "part"], condition=models.Q(measure="mistake"), name="mark_by_mistake"),
        ]

    def __str__(self) -> str:
        return f"{self.measure} in task {self.task_id}"


class Tally(Counted):
    """A week's sum of the marks with the same key.

    Each mark is added to four tallies, for its agent or ANY and its type or ANY, so every filter has its own rows.
    """

    KEY = ("agent_id", "type_id", "week", "measure", "label", "part")

    count = models.BigIntegerField()

    class Meta:
        verbose_name_plural = "tallies"
        constraints = [
            models.UniqueConstraint(
                fields=["agent_id", "type_id", "measure", "label", "part", "week"], name="tally_kept_once"
            )
        ]

    def __str__(self) -> str:
        return f"{self.count} of {self.measure} in the week of {self.week}"
