"""Where a team's task stands."""

from functools import cached_property
from typing import Any

from memory.skills.scope import Scope
from taskagent.tasks.models import Task
from taskagent.teams.models import Subtask, TeamRun
from taskagent.teams.places import Place, fixed_places, planned_places
from taskagent.teams.plan.graph import CLAIMS
from taskagent.teams.plan.proposal import Assignment

State = Subtask.State


class Board:
    """Read under the parent's lock, it stays true, since whoever holds the lock changes these very objects."""

    def __init__(self, parent: Task) -> None:
        self.parent = parent
        self.run = TeamRun.objects.select_related("version").get(task=parent)
        self.team = self.run.version.definition
        self.subtasks = list(Subtask.objects.filter(parent=parent))

    @property
    def awaits_plan(self) -> bool:
        return self.team.lead.plan == "model" and self.run.plan is None

    @cached_property
    def places(self) -> dict[str, Place]:
        if self.run.plan is None:
            return fixed_places(self.team)
        return planned_places(self.team, [Assignment(**one) for one in self.run.plan])

    def having(self, *states: str) -> list[Subtask]:
        return [subtask for subtask in self.subtasks if subtask.state in states]

    def of_member(self, name: str) -> list[Subtask]:
        return [subtask for subtask in self.subtasks if subtask.member == name]

    def filling(self, place: Place) -> list[Subtask]:
        return [one for one in self.of_member(place.member) if place.assignment is None or one.element == place.name]

    def is_settled(self, name: str) -> bool:
        if name == CLAIMS:
            return self.run.is_merged
        return name in self.run.opened and all(subtask.is_settled for subtask in self.filling(self.places[name]))

    def is_void(self, name: str) -> bool:
        """Whether a settled place had work to do, and has no result."""
        subtasks = [] if name == CLAIMS else self.filling(self.places[name])
        return bool(subtasks) and all(subtask.state != State.DONE for subtask in subtasks)

    def results(self) -> dict[str, Any]:
        """By member. One with `for_each`, or that the lead gave several subtasks, has a list."""
        found: dict[str, Any] = {}
        for name, member in self.team.members.items():
            subtasks = self.of_member(name)
            results = [subtask.result for subtask in subtasks if subtask.state == State.DONE]
            if member.for_each is not None or len(subtasks) > 1:
                found[name] = results
            elif results:
                found[name] = results[0]
        return found

    def scope(self, **more: Any) -> Scope:
        """What the team's templates can name."""
        today = self.parent.local_now.date().isoformat()
        given = {"goal": self.parent.goal, "today": today, "inputs": self.team.inputs}
        claims = self.parent.claims.values("subject", "statement", "value", "status", "why", "evidence")
        return Scope(given | self.results() | {CLAIMS: list(claims) if self.run.is_merged else []} | more)
