"""Who may write to whom."""

from dataclasses import dataclass
from functools import cached_property

from taskagent.teams.models import Attempt, Message, Subtask
from taskagent.teams.plan.definition import TeamDefinition


@dataclass(frozen=True)
class Seat:
    """A subtask's place on the bus. Whoever takes the subtask over has the same address."""

    subtask: Subtask
    team: TeamDefinition

    @classmethod
    def of(cls, member_id: int) -> "Seat":
        subtask = Attempt.objects.select_related("subtask__parent__team_run__version").get(pk=member_id).subtask
        return cls(subtask, subtask.parent.team_run.version.definition)

    @property
    def address(self) -> str:
        return str(self.subtask)

    @property
    def is_neutral(self) -> bool:
        """The re-check hears from nobody."""
        return self.subtask.member == Subtask.RECHECK

    @property
    def has_lead(self) -> bool:
        return self.team.shape != "mesh" and not self.is_neutral

    @property
    def talks_to(self) -> set[str]:
        """Members of the definition. It is enough that either names the other."""
        members, own = self.team.members, self.subtask.assignee
        if self.is_neutral or own not in members:
            return set()
        if self.team.shape == "mesh":
            return set(members)
        return {name for name, other in members.items() if own in other.talks_to or name in members[own].talks_to}

    @cached_property
    def peers(self) -> dict[str, Subtask]:
        others = Subtask.objects.filter(parent=self.subtask.parent_id, assignee__in=self.talks_to)
        others = others.exclude(pk=self.subtask.pk).exclude(member=Subtask.RECHECK).defer("contract", "result")
        return {str(other): other for other in others}

    @property
    def recipients(self) -> list[str]:
        return [*self.peers, *([Message.EVERYONE] if self.peers else []), *([Message.LEAD] if self.has_lead else [])]
