"""What a task has in mind, as its page shows it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from django.utils.translation import gettext_lazy as _

from approvals.masking import masked
from taskagent.tasks.models import Task, Variable
from taskagent.tasks.working_memory.notes import note_of

MAX_VARIABLES = 20
STATUSES = {  # each with its words, icon and tone
    "todo": (_("To do"), "", "neutral"),
    "doing": (_("Doing"), "active", "active"),
    "done": (_("Done"), "good", "good"),
    "skipped": (_("Skipped"), "neutral", "neutral"),
    "blocked": (_("Blocked"), "bad", "pause"),
}
TELLING = ("plan", "percent_done", "goal", "next_step", "blockers", "resources", "instructions", "digest")


@dataclass
class WorkingMemory:
    task: Task

    @cached_property
    def note(self) -> dict[str, Any]:
        return dict(masked(note_of(self.task).contents()))

    @property
    def is_worth_showing(self) -> bool:
        """Once a task has ended, its last action alone says no more than its timeline."""
        return any(self.note[name] for name in TELLING) or bool(self.note["last_action"] and not self.task.has_ended)

    @property
    def plan(self) -> list[tuple[Any, ...]]:
        return [(entry["step"], entry["status"], *STATUSES[entry["status"]]) for entry in self.note["plan"]]

    @cached_property
    def variables(self) -> list[Variable]:
        """The latest. Each older one is reached from its step."""
        return list(self.task.variables.defer("content").reverse()[:MAX_VARIABLES])

    @cached_property
    def variable_count(self) -> int:
        return self.task.variables.count()
