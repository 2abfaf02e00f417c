"""The places in a run's plan, and which waits for which. A place is filled by one subtask, or one for each element."""

from collections.abc import Sequence
from dataclasses import dataclass

from memory.skills.expressions import names_in
from taskagent.teams.plan.checks import IN_LOOP
from taskagent.teams.plan.definition import TeamDefinition
from taskagent.teams.plan.errors import BrokenContract, Cycle
from taskagent.teams.plan.graph import CLAIMS, layers, waiting_for, with_merge
from taskagent.teams.plan.proposal import Assignment


@dataclass(frozen=True)
class Place:
    name: str
    member: str
    needs: frozenset[str]  # other places, and perhaps CLAIMS
    assignment: Assignment | None = None  # in a plan that the lead's model made


def fixed_places(team: TeamDefinition) -> dict[str, Place]:
    graph = with_merge(team)
    return {name: Place(name, name, frozenset(graph[name])) for name in team.members}


def planned_places(team: TeamDefinition, plan: Sequence[Assignment]) -> dict[str, Place]:
    """Raises BrokenContract if the plan does not go together with what the members themselves wait for."""
    places = {one.id: Place(one.id, one.member, _needs(team, one, plan), one) for one in plan}
    if CLAIMS in places:
        raise BrokenContract(f"A subtask cannot have the id {CLAIMS}.")
    try:
        layers({name: place.needs - {CLAIMS} for name, place in places.items()})
    except Cycle as cycle:
        raise BrokenContract(f"With what the members wait for, the plan has a cycle: {cycle}") from None
    return places


def before_merge(places: dict[str, Place]) -> list[Place]:
    """Those whose claims are compared: all that do not wait for the comparison."""
    late = waiting_for(CLAIMS, {name: place.needs for name, place in places.items()})
    return [place for name, place in places.items() if name not in late]


def _needs(team: TeamDefinition, one: Assignment, plan: Sequence[Assignment]) -> frozenset[str]:
    member = team.members[one.member]
    left = {name: names_in(value) for name, value in member.inputs.items() if name not in {*one.inputs, *one.needs}}
    if unfilled := [name for name, mentioned in left.items() if mentioned & IN_LOOP]:
        raise BrokenContract(f"Subtask {one.id}: give it the input {unfilled[0]}.")
    named = set(member.needs).union(*left.values())
    if absent := (named & team.members.keys()) - {other.member for other in plan}:
        raise BrokenContract(f"Subtask {one.id}: {one.member} needs {min(absent)}, who has no subtask in the plan.")
    return frozenset({*one.needs, *(other.id for other in plan if other.member in named), *named & {CLAIMS}})
