"""The addresses on a team's bus."""

from dataclasses import dataclass
from functools import cached_property

from taskagent.teams.models import Attempt, Message, Subtask
from taskagent.teams.plan import talk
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
    def tools(self) -> list[str]:
        return talk.message_tools(self.team, self.subtask.member)

    @cached_property
    def peers(self) -> dict[str, Subtask]:
        partners = talk.partners(self.team, self.subtask.member)
        others = Subtask.objects.filter(parent=self.subtask.parent_id, member__in=partners)
        return {str(other): other for other in others.exclude(pk=self.subtask.pk).defer("contract", "result")}

    @property
    def recipients(self) -> list[str]:
        lead = [Message.LEAD] if talk.TO_LEAD in self.tools else []
        return [*self.peers, Message.EVERYONE, *lead] if self.peers else lead
