from django.db import models

from taskagent.tasks.models.task import Task


class Note(models.Model):
    """A task's structured working memory."""

    task = models.OneToOneField(Task, models.CASCADE, primary_key=True, related_name="note")
    last_action = models.CharField(max_length=300, blank=True)

    def __str__(self) -> str:
        return f"note of task {self.task_id}"
