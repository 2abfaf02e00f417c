"""Which files an undo may touch: those that the task's agent might use then, and still may."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

from django.apps import apps

from approvals.phrases import say
from taskagent.tools.folder import Folder
from taskagent.tools.undo.files.changes import Change
from taskagent.tools.undo.files.entries import folders_above, is_own

OUTSIDE = say("It is outside the paths that this agent may use.")


@dataclass(frozen=True)
class Limits:
    then: Folder
    now: Folder | None  # None once the task has been purged, which the record of an undo can outlive

    @classmethod
    def of(cls, folder: Folder) -> Self:
        task = apps.get_model("tasks", "Task").objects.filter(pk=folder.task_id)
        paths = task.values_list("agent__paths", flat=True).first()
        return cls(folder, None if paths is None else replace(folder, paths=paths))

    def allow(self, name: str) -> bool:
        return self.then.may_use(name) and (self.now is None or self.now.may_use(name))

    def refusals(self, changes: Sequence[Change]) -> Iterator[tuple[str, str]]:
        """Each name that must be left, and why. The folders that lead to an allowed file are allowed."""
        allowed = {change.name for change in changes if self.allow(change.name)}
        allowed |= {above for name in allowed for above in folders_above(name)}
        for change in changes:
            if is_own(change.name) and self.now is None:
                yield change.name, say("Its task has been purged.")
            elif change.name not in allowed:
                yield change.name, OUTSIDE
