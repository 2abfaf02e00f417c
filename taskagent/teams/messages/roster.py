"""The addresses on a team's bus."""

from dataclasses import dataclass
from functools import cached_property

from django.db.models import F

from taskagent.teams.models import Message, Subtask
from taskagent.teams.plan import talk
from taskagent.teams.plan.definition import TeamDefinition
from taskagent.teams.plan.parse import parse

ADDRESSING = ("parent", "member", "position", "element", "state")  # a contract or a result can be large


@dataclass(frozen=True)
class Seat:
    """A subtask's place on the bus. Whoever takes the subtask over has the same address."""

    subtask: Subtask
    team: TeamDefinition

    @classmethod
    def of(cls, member_id: int) -> "Seat":
        subtasks = Subtask.objects.only(*ADDRESSING).annotate(source=F("parent__team_run__version__source"))
        subtask = subtasks.get(tries=member_id)
        return cls(subtask, parse(subtask.source))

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
        return {str(other): other for other in others.exclude(pk=self.subtask.pk).only(*ADDRESSING)}

    @property
    def recipients(self) -> list[str]:
        lead = [Message.LEAD] if talk.TO_LEAD in self.tools else []
        return [*self.peers, Message.EVERYONE, *lead] if self.peers else lead
