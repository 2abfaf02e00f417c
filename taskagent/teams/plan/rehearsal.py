"""What a sound team lacks in one installation. Its own mistakes, such as cycles, are refused when it is read."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase

from memory.skills.calling import called_by
from memory.skills.definition import Definition, Step
from memory.skills.errors import BadCall, Mistake, Place
from taskagent.teams.plan.checks import RECHECK_INPUTS
from taskagent.teams.plan.definition import Member, TeamDefinition
from taskagent.teams.plan.talk import message_tools


@dataclass(frozen=True)
class Means:
    """What there is to work with."""

    tools: Collection[str]
    granted: Collection[str]  # the tools that the parent's agent may use
    own_tools: Collection[str]  # those that no member needs a grant for
    skills: Mapping[str, Definition]
    has_model: bool


def problems(team: TeamDefinition, means: Means) -> Iterator[Mistake]:
    if team.lead.plan == "model" and not means.has_model:
        yield Mistake(("lead", "plan"), "this needs a model, and none is connected.")
    for name, member in team.everyone.items():
        place = team.place_of(name)
        yield from _tool_problems(member, means, place)
        if member.skill:
            yield from (Mistake((*place, "skill"), words) for words in _skill_problems(team, name, means))
        elif not means.has_model:
            yield Mistake(place, "it has no skill, so it needs a model, and none is connected.")


def tools_of(member: Member, among: Collection[str]) -> list[str]:
    """The shell sees the whole workspace, so a member that is held to a part of it has none."""
    matching = (tool for tool in among if any(fnmatchcase(tool, pattern) for pattern in member.tools))
    return [tool for tool in matching if tool != "shell" or "*" in member.paths]


def steps_of(member: Member, means: Means) -> list[Step]:
    """The tool steps of its skill and of those that it calls. None, if that skill cannot run."""
    skill = means.skills.get(member.skill)
    try:
        skills = [skill, *called_by(skill, means.skills).values()] if skill else []
    except BadCall:
        return []
    return [step for one in skills for step in one.steps if step.tool]


def _can_do_without(member: Member, means: Means) -> set[str]:
    """Tools that it lists and that await a connection, where its skill only calls them under a `when`."""
    steps = steps_of(member, means)
    conditional = {step.tool for step in steps} - {step.tool for step in steps if step.when is None}
    return conditional.intersection(member.tools).difference(means.tools)


def _tool_problems(member: Member, means: Means, place: Place) -> Iterator[Mistake]:
    for position, pattern in enumerate(member.tools):
        matching = {tool for tool in (*means.tools, *means.own_tools) if fnmatchcase(tool, pattern)}
        if pattern in _can_do_without(member, means):
            continue
        if not matching:
            yield Mistake((*place, "tools", position), f"there is no tool {pattern}. It may need a connection.")
        elif matching.isdisjoint([*means.granted, *means.own_tools]):
            yield Mistake((*place, "tools", position), f"the agent may not use {pattern}, so no member may.")


def _skill_problems(team: TeamDefinition, name: str, means: Means) -> Iterator[str]:
    member = team.everyone[name]
    if (skill := means.skills.get(member.skill)) is None:
        yield f"there is no live skill {member.skill}."
        return
    try:
        called_by(skill, means.skills)
    except BadCall as error:
        yield f"{skill.name} cannot run: {error}"
    if team.lead.plan == "fixed" or name not in team.members:
        for missing in sorted(skill.required.union(skill.inputs) - _inputs_of(team, name)):
            yield f"{skill.name} needs the input {missing}, which nothing gives."
    usable = {
        *tools_of(member, means.granted),
        *means.own_tools,
        *message_tools(team, name),
        *_can_do_without(member, means),
    }
    for tool in sorted({step.tool for step in steps_of(member, means)} - usable):
        yield f"{skill.name} calls {tool}, which is not granted to this member."


def _inputs_of(team: TeamDefinition, name: str) -> set[str]:
    given = {"previous"} if team.stage_before(name) else set() if name in team.members else RECHECK_INPUTS
    return given | team.everyone[name].inputs.keys()
