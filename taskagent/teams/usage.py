"""What a team has used. The parent's books hold the whole, and the split by role follows from its members'."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import asdict, astuple, dataclass, fields
from decimal import Decimal
from operator import add, sub
from typing import Any, Self

from taskagent.tasks.models import Task
from taskagent.tasks.rights import Rights
from taskagent.teams.models import Attempt

LEAD = "lead"


@dataclass(frozen=True)
class Usage:
    """Its fields are a task's columns."""

    step_count: int = 0
    model_calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost: Decimal = Decimal(0)
    worked_seconds: float = 0

    @classmethod
    def of(cls, task: Task) -> Self:
        return cls(*(getattr(task, field.name) for field in fields(cls)))

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        return cls(**{**stored, "cost": Decimal(stored.get("cost", 0))})

    def as_json(self) -> dict[str, Any]:
        return asdict(self) | {"cost": str(self.cost)}

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(*map(add, astuple(self), astuple(other)))

    def __sub__(self, other: "Usage") -> "Usage":
        return Usage(*map(sub, astuple(self), astuple(other)))

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens


def roll_up(parent: Task, member: Task, attempt: Attempt) -> None:
    """Both tasks are locked. Only what is new is added, so it can be repeated."""
    for name, total in asdict(Usage.of(parent) + Usage.of(member) - Usage.from_json(attempt.counted)).items():
        setattr(parent, name, total)
    attempt.counted = Usage.of(member).as_json()
    attempt.save(update_fields=["counted"])


def by_role(parent: Task) -> dict[tuple[str, str], Usage]:
    """By member and tier, up to the moment. The lead comes first."""
    lead = LEAD, parent.team_run.lead_tier
    attempts = Attempt.objects.filter(subtask__parent=parent).select_related("task__agent", "subtask__parent")
    books = attempts[0].subtask.parent if attempts else parent  # read with them, as members may have rolled up since
    found: dict[tuple[str, str], Usage] = defaultdict(Usage, {lead: Usage.of(books)})
    for attempt in attempts:
        found[attempt.member, Rights.of(attempt.task).tier] += Usage.of(attempt.task)
        found[lead] -= Usage.from_json(attempt.counted)
    return dict(found)
