"""A plan that a model proposes. It picks among the members and words their goals, but cannot change a contract."""

from collections import Counter
from typing import Any

from pydantic import Field

from memory.skills.definition import Name
from taskagent.teams.plan.definition import Fields, Priority, TeamDefinition
from taskagent.teams.plan.errors import BrokenContract, Cycle
from taskagent.teams.plan.graph import layers
from taskagent.teams.plan.replies import read_reply
from taskagent.teams.plan.schemas import misfit


class Assignment(Fields):
    """Its goal and inputs are plain values, never templates."""

    id: Name
    member: Name
    goal: str = Field(pattern=r"\S", max_length=4000)
    inputs: dict[Name, Any] = {}
    needs: list[Name] = []  # the ids of other subtasks
    priority: Priority = 0


class Proposal(Fields):
    subtasks: list[Assignment] = Field(min_length=1)


def read_proposal(text: str, team: TeamDefinition) -> list[Assignment]:
    """Raises BrokenContract, so nothing of a plan with a problem runs."""
    subtasks = read_reply(text, Proposal).subtasks
    if len(subtasks) > team.lead.max_subtasks:
        raise BrokenContract(f"The plan has {len(subtasks)} subtasks, and can have at most {team.lead.max_subtasks}.")
    ids = Counter(one.id for one in subtasks)
    for one in subtasks:
        if problem := _problem(one, ids, team):
            raise BrokenContract(f"Subtask {one.id}: {problem}")
    try:
        layers({one.id: one.needs for one in subtasks})
    except Cycle as cycle:
        raise BrokenContract(f"The plan has a cycle: {cycle}") from None
    return subtasks


def _problem(one: Assignment, ids: Counter[str], team: TeamDefinition) -> str:
    if ids[one.id] > 1:
        return "another subtask has the same id."
    if one.member not in team.members:
        return f"there is no member {one.member}. These are: {', '.join(team.members)}."
    if unknown := set(one.needs) - ids.keys():
        return f"it needs {min(unknown)}, which is not in the plan."
    member = team.members[one.member]
    # What the team itself gives has no value yet, and is checked when the subtask starts.
    required = [name for name in member.input_schema.get("required", []) if name not in {*member.inputs, *one.needs}]
    return misfit(one.inputs, member.input_schema | {"required": required}, "inputs")
