from dataclasses import dataclass

from django.db.models import Q, QuerySet
from django.utils import timezone

from memory.models import Memory


@dataclass(frozen=True)
class Scope:
    """Whose memories, for which type of task. No owner means everyone, and no type means all."""

    owner_id: int | None
    task_type: str

    def __str__(self) -> str:
        return f"{self.owner_id or 0}:{self.task_type}"

    @classmethod
    def of(cls, memory: Memory) -> "Scope":
        return cls(memory.owner_id, memory.task_type)

    def outwards(self) -> list["Scope"]:
        """This scope and those that contain it, narrowest first."""
        scopes = (Scope(owner, task_type) for owner in (self.owner_id, None) for task_type in (self.task_type, ""))
        return list(dict.fromkeys(scopes))

    def own(self) -> QuerySet[Memory]:
        """The memories of exactly this scope, whatever their status."""
        return Memory.objects.filter(Q(owner=self.owner_id), task_type=self.task_type)

    def active(self) -> QuerySet[Memory]:
        """The memories that hold for a task in this scope."""
        owners = Q(owner=self.owner_id) | Q(owner=None)
        now = timezone.now()
        valid = Memory.objects.exclude(valid_from__gt=now).exclude(valid_until__lte=now)
        return valid.filter(owners, status=Memory.Status.ACTIVE, task_type__in=[self.task_type, ""])
