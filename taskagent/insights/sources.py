"""What marks are made from: the few columns of tasks and events that counting reads."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from typing import Any, NamedTuple

from django.db.models import QuerySet
from django.db.models.functions import Coalesce

from taskagent.insights.models import NO_TYPE, Mark
from taskagent.tasks.models import Event, Task


class Entry(NamedTuple):
    id: int
    kind: str
    data: dict[str, Any]
    created_at: datetime


@dataclass(frozen=True)
class Subject:
    """A task that is being counted."""

    id: int
    agent_id: int
    type_id: int | None
    agent__name: str
    requester__name: str
    team__name: str | None
    parent__team__name: str | None
    attempt__member: str | None
    began: datetime
    created_at: datetime
    driver: str
    skill_id: int | None
    status: str
    accepted: bool | None
    input_tokens: int
    output_tokens: int
    cost: Decimal
    worked_seconds: float
    last_seq: int
    counted_seq: int

    @classmethod
    def read(cls, ids: Collection[int]) -> dict[int, "Subject"]:
        tasks = Task.objects.filter(pk__in=ids).annotate(began=Coalesce("parent__created_at", "created_at"))
        return {row[0]: cls(*row) for row in tasks.values_list(*cls.__dataclass_fields__)}

    @property
    def is_member(self) -> bool:
        return self.attempt__member is not None

    @property
    def role(self) -> str:
        if self.is_member:
            return f"{self.parent__team__name} / {self.attempt__member}"
        return f"{self.team__name} / lead" if self.team__name else self.agent__name

    def mark(self, measure: str, label: str = "", part: str = "", entry: Entry | None = None, **more: Any) -> Mark:
        return Mark(
            task_id=self.id,
            agent_id=self.agent_id,
            type_id=self.type_id or NO_TYPE,
            week=monday_of(self.began.astimezone(UTC).date()),
            measure=measure,
            label=label,
            part=part,
            **({"event_id": entry.id, "at": entry.created_at} if entry else {"at": self.created_at}) | more,
        )


def entries_by(owner: str, events: QuerySet[Event]) -> dict[int, list[Entry]]:
    """`owner` is "task" or "step"."""
    found = defaultdict(list)
    for key, *columns in events.order_by("seq").values_list(owner, *Entry._fields):
        found[key].append(Entry(*columns))
    return found


def monday_of(day: date) -> date:
    return day - timedelta(days=day.weekday())


def microseconds(span: timedelta) -> int:
    return max(span // timedelta(microseconds=1), 0)
