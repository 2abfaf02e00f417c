from django.db import models

from taskagent.tasks.models.task import Task


class SealedSecrets(models.Model):
    """Credentials that a task met at one time. See `taskagent.tasks.vault`."""

    task = models.ForeignKey(Task, models.CASCADE, related_name="+")
    sealed = models.TextField(help_text="Encrypted: each placeholder, with the credential that it stands for.")

    def __str__(self) -> str:
        return f"secrets of task {self.task_id}"
