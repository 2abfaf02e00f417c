"""Who waits for whom."""

from collections.abc import Collection, Mapping
from graphlib import CycleError, TopologicalSorter

from memory.skills.expressions import names_in
from taskagent.teams.plan.definition import TeamDefinition
from taskagent.teams.plan.errors import Cycle

CLAIMS = "claims"

Graph = Mapping[str, Collection[str]]


def dependencies(team: TeamDefinition) -> dict[str, set[str]]:
    """For each member, the members that must finish before it starts."""
    return {name: _named_by(team, name) & team.members.keys() for name in team.members}


def after_merge(team: TeamDefinition) -> set[str]:
    """The members that wait for the cross-checked claims, themselves or through another."""
    return waiting_for(CLAIMS, {name: _named_by(team, name) for name in team.members})


def waiting_for(first: str, graph: Graph) -> set[str]:
    """All that wait for `first`, themselves or through another."""
    late = {first}
    while more := {name for name, others in graph.items() if not late.isdisjoint(others)} - late:
        late |= more
    return late - {first}


def with_merge(team: TeamDefinition) -> dict[str, set[str]]:
    """As `dependencies`, with the merge as one more node, CLAIMS, which waits for all who do not wait for it."""
    graph = {name: _named_by(team, name) & {*team.members, CLAIMS} for name in team.members}
    return graph | {CLAIMS: team.members.keys() - after_merge(team)}


def layers(graph: Graph) -> list[list[str]]:
    """Each layer waits only for earlier ones, and keeps the graph's order. Raises Cycle."""
    sorter = TopologicalSorter({name: sorted(others) for name, others in graph.items()})
    try:
        sorter.prepare()
    except CycleError as error:
        raise Cycle(error.args[1][::-1]) from None
    found = []
    while ready := sorter.get_ready():
        found.append([name for name in graph if name in ready])
        sorter.done(*ready)
    return found


def _named_by(team: TeamDefinition, name: str) -> set[str]:
    member, before = team.members[name], team.stage_before(name)
    return names_in(member.templates).union(member.needs, [before] if before else [])
