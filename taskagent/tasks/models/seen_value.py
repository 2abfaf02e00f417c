from django.db import models

from taskagent.tasks.models.task import Task


class SeenValue(models.Model):
    """The first time that a task saw a value in one way. Ids give the order. See `taskagent.tasks.engine.seen`."""

    # A result adds hundreds of rows under its task's lock, and PostgreSQL would check a constraint for each.
    task = models.ForeignKey(Task, models.CASCADE, related_name="+", db_index=False, db_constraint=False)
    digest = models.BigIntegerField(help_text="Of the value's form, keyed with the installation's secret key.")
    seen = models.SmallIntegerField(help_text="How: an `approvals.sources.sightings.Seen`.")
    step = models.IntegerField(null=True, help_text="The number of the step whose result has it.")
    event = models.IntegerField(null=True, help_text="The number of the event in which a person gave it.")
    place = models.TextField(blank=True, help_text="Its dotted path in the result.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["task", "digest", "seen"], name="value_seen_once")]

    def __str__(self) -> str:
        return f"a value that task {self.task_id} saw"
