"""What would happen if a team ran now. Nothing is run or stored."""

from collections.abc import Mapping
from dataclasses import dataclass

from memory.models import Skill, SkillVersion
from memory.skills.document import Document
from memory.skills.errors import Mistake
from taskagent.tasks.models import Agent
from taskagent.tasks.propose import OWN_TOOL_NAMES
from taskagent.teams.forecast import Forecast, Forecaster
from taskagent.teams.models import TeamVersion
from taskagent.teams.plan.definition import Member
from taskagent.teams.plan.graph import with_merge
from taskagent.teams.plan.rehearsal import Means, problems, steps_of, tools_of
from taskagent.tools import llm
from taskagent.tools.catalogue import available_tools
from taskagent.tools.tool import Tool


@dataclass(frozen=True)
class Part:
    """One member's part in it."""

    name: str
    member: Member
    calls: list[Forecast]  # its skill's steps, or else the tools that a model could choose from

    @property
    def asking(self) -> list[Forecast]:
        """The calls that will need approval, or may."""
        return [call for call in self.calls if call.effect == "ask"]


@dataclass(frozen=True)
class Rehearsal:
    problems: list[str]  # each names its line
    graph: dict[str, set[str]]  # who waits for whom, with the merge as `claims`
    parts: list[Part]


def rehearse(version: TeamVersion, agent: Agent) -> Rehearsal:
    team = version.definition
    reached = available_tools(agent.may_reach, reads_tables=agent.may_use("query_table"))
    granted = {name: tool for name, tool in reached.items() if agent.may_use(name)}
    means = _means(granted)
    forecaster = Forecaster({"agent": agent.name} | ({"task_type": team.task_type} if team.task_type else {}))
    parts = [Part(name, one, _calls(one, means, granted, forecaster)) for name, one in team.everyone.items()]
    found = [
        *problems(team, means),
        *(one for part in parts for one in _dead_ends(part, team.place_of(part.name), means)),
    ]
    document = Document(version.source)
    return Rehearsal([str(document.error(one.place, str(one))) for one in found], with_merge(team), parts)


def _means(granted: Mapping[str, Tool]) -> Means:
    versions = SkillVersion.objects.filter(current_of__in=Skill.objects.firing())
    return Means(
        tools=available_tools(),
        granted=granted,
        own_tools=OWN_TOOL_NAMES,
        skills={version.definition.name: version.definition for version in versions},
        has_model=llm.has_model(),
    )


def _calls(member: Member, means: Means, granted: Mapping[str, Tool], forecaster: Forecaster) -> list[Forecast]:
    tools = {name: granted[name] for name in tools_of(member, granted)}
    if member.skill not in means.skills:
        return [forecaster.forecast(tool, read_only=member.read_only) for tool in tools.values()]
    steps = [step for step in steps_of(member, means) if step.tool in tools]
    return [forecaster.forecast(tools[s.tool], read_only=member.read_only, args=s.args, step=s.why) for s in steps]


def _dead_ends(part: Part, place: tuple[str, ...], means: Means) -> list[Mistake]:
    """A step with a condition may never be reached, so its refusal is shown but stops nothing."""
    certain = {(step.tool, step.why) for step in steps_of(part.member, means) if step.when is None}
    refused = [call for call in part.calls if (call.tool, call.step) in certain and call.effects == {"deny"}]
    return [Mistake((*place, "skill"), f"its call of {c.tool} will be refused: {', '.join(c.rules)}.") for c in refused]
