"""What would happen if a team ran now: what this installation lacks for it, and which of its calls would ask.

Nothing is run or stored. The team's own mistakes, such as cycles, are refused when it is parsed.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any

from django.utils.translation import gettext as _
from django.utils.translation import pgettext

from approvals.analysis import Call, Facts, Kind
from approvals.conditions import holds, tests_width
from approvals.models import Effect, Rule
from approvals.rules.overrides import examine
from approvals.rules.prose import minds_prose
from approvals.rules.rulebook import Rulebook
from bounded.expressions import Variables
from memory.models import Skill, SkillVersion
from memory.skills.calling import called_by
from memory.skills.definition import Definition, Step
from memory.skills.document import Document
from memory.skills.errors import BadCall, Mistake, Place
from memory.skills.expressions import expressions_in
from taskagent.tasks.engine.gate.propose import OWN_TOOL_NAMES
from taskagent.tasks.models import Agent
from taskagent.teams.format.definition import Member, TeamDefinition, message_tools, with_merge
from taskagent.teams.format.parse import RECHECK_INPUTS
from taskagent.teams.models import TeamVersion
from taskagent.tools import llm
from taskagent.tools.catalogue import available_tools
from taskagent.tools.config import Config
from taskagent.tools.folder import SHARED
from taskagent.tools.tool import Tool, knows_undo

ANALYSED_ARGUMENT = {"sql": "query", "shell": "command"}


@dataclass(frozen=True)
class Forecast:
    """What today's rules will make of a call whose arguments are not all known yet."""

    tool: str
    step: str  # why a skill makes the call; empty where a model chooses
    outcomes: frozenset[tuple[str, str]]  # each effect that it can have, with the last rule that would give it
    minds_prose: bool = False  # a rule that allows it would not cover a target from a result's prose

    @property
    def effects(self) -> set[str]:
        return {effect for effect, _rule in self.outcomes}

    @property
    def effect(self) -> str:
        """The effect to show: asking if it may ask, else denying if it may be denied, else allowing."""
        return next(one.value for one in (Effect.ASK, Effect.DENY, Effect.ALLOW) if one in self.effects)

    @property
    def rules(self) -> list[str]:
        return sorted(rule for effect, rule in self.outcomes if effect == self.effect and rule)

    @property
    def words(self) -> str:
        certain = {"allow": _("Passes"), "ask": _("Needs approval"), "deny": pgettext("by a rule", "Refused")}
        possible = {"ask": _("May need approval"), "deny": _("May be refused")}
        if self.effects == {Effect.ALLOW} and self.minds_prose:
            return _("Passes, unless its target comes from a result’s text")
        return (certain if len(self.effects) == 1 else possible)[self.effect]


@dataclass(frozen=True)
class Part:
    """One member, with the calls that it would make."""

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


@dataclass(frozen=True)
class Resources:
    """The tools, skills and model that this installation has."""

    tools: Collection[str]
    granted: Collection[str]  # the tools that the parent's agent may use
    skills: Mapping[str, Definition]
    has_model: bool


def rehearse(version: TeamVersion, agent: Agent) -> Rehearsal:
    config = Config.current()
    team = version.definition
    granted = available_tools(config, agent)
    resources = _resources(config, granted)
    context = {"agent": agent.name} | ({"task_type": team.task_type} if team.task_type else {})
    forecaster = Forecaster(config.rulebook, context)
    parts = [Part(name, one, _calls(one, resources, granted, forecaster)) for name, one in team.everyone.items()]
    found = list(_problems(team, resources))
    found += (one for part in parts for one in _refused_steps(part, team.place_of(part.name), resources))
    document = Document(version.source)
    return Rehearsal([str(document.error(one.place, str(one))) for one in found], with_merge(team), parts)


class Forecaster:
    def __init__(self, rulebook: Rulebook, context: Mapping[str, str]) -> None:
        """`context` has what is known of the task: a rule that reads anything else may or may not match."""
        self._context = context
        self._rulebook = rulebook

    def forecast(self, tool: Tool, *, read_only: bool, args: dict[str, Any] | None = None, step: str = "") -> Forecast:
        """`args` are those of a skill's step, with their templates. Where a model chooses, there are none."""
        fixed = {name: value for name, value in (args or {}).items() if not any(expressions_in(value))}
        defaults = {name: one["default"] for name, one in _properties(tool) if "default" in one}
        call = Call(tool.name, defaults | fixed if fixed == args else fixed, tool.description, tool.annotations)
        cases = [examine(call, own, self._rulebook.overrides) for own in _possible_facts(tool, call, args)]
        cases = [(trusted, facts) for trusted, facts in cases if facts.read_only or not read_only]
        reached = [
            (facts, list(self._candidates(tool, trusted, facts, is_whole=fixed == args))) for trusted, facts in cases
        ]
        outcomes = {one for _facts, rules in reached for one in {rule.effect: rule.name for rule in rules}.items()}
        minds = fixed != args and any(minds_prose(rule, facts.kinds) for facts, rules in reached for rule in rules)
        return Forecast(tool.name, step, frozenset(outcomes or [(Effect.DENY, _("The member may only read"))]), minds)

    def _candidates(self, tool: Tool, call: Call, facts: Facts, *, is_whole: bool) -> Iterator[Rule]:
        """Each rule that may match, up to one that surely does. Unknown values are left out of its context."""
        is_analysed = ANALYSED_ARGUMENT.get(call.tool) in call.args
        known = {
            key: one for key, one in facts.as_json().items() if is_analysed or key in ("kind", "kinds", "read_only")
        }
        known.pop("undo", None)
        known |= {"undo": facts.undo.value} if knows_undo(tool, facts) else {}
        values = {"tool": call.tool, "facts": known, "annotations": dict(call.annotations), **self._context}
        for rule in self._rulebook.rules_for(call.tool):
            matches = _matches(rule.condition, values | ({"args": dict(call.args)} if is_whole else {}))
            if call.tool == "sql" and not facts.read_only and tests_width(rule.condition):
                matches = None  # its rows are only counted when it is made
            if matches is not False:
                yield rule
            if matches:
                return
        yield Rule(effect=Effect.ASK)


def _problems(team: TeamDefinition, resources: Resources) -> Iterator[Mistake]:
    if team.lead.plan == "model" and not resources.has_model:
        yield Mistake(("lead", "plan"), "this needs a model, and none is connected.")
    for name, member in team.everyone.items():
        place = team.place_of(name)
        yield from _tool_problems(member, resources, place)
        if member.skill:
            yield from (Mistake((*place, "skill"), words) for words in _skill_problems(team, name, resources))
        elif not resources.has_model:
            yield Mistake(place, "it has no skill, so it needs a model, and none is connected.")


def _listed_tools(member: Member, among: Collection[str]) -> list[str]:
    """The tools that match the member's patterns. One that is limited to some paths gets no shell."""
    matching = (tool for tool in among if any(fnmatchcase(tool, pattern) for pattern in member.tools))
    return [tool for tool in matching if tool != "shell" or "*" in member.paths]


def _steps_of(member: Member, resources: Resources) -> list[Step]:
    """The tool steps of the member's skill, and of the skills that it calls. Empty if it cannot run."""
    skill = resources.skills.get(member.skill)
    try:
        skills = [skill, *called_by(skill, resources.skills).values()] if skill else []
    except BadCall:
        return []
    return [step for one in skills for step in one.steps if step.tool]


def _optional_tools(member: Member, resources: Resources) -> set[str]:
    """Listed tools that are not connected, and that its skill calls only under a `when`."""
    steps = _steps_of(member, resources)
    conditional = {step.tool for step in steps} - {step.tool for step in steps if step.when is None}
    return conditional.intersection(member.tools).difference(resources.tools)


def _tool_problems(member: Member, resources: Resources, place: Place) -> Iterator[Mistake]:
    for position, pattern in enumerate(member.tools):
        matching = {tool for tool in (*resources.tools, *OWN_TOOL_NAMES) if fnmatchcase(tool, pattern)}
        if pattern in _optional_tools(member, resources):
            continue
        if not matching:
            yield Mistake((*place, "tools", position), f"there is no tool {pattern}. It may need a connection.")
        elif matching.isdisjoint([*resources.granted, *OWN_TOOL_NAMES]):
            yield Mistake((*place, "tools", position), f"the agent may not use {pattern}, so no member may.")


def _skill_problems(team: TeamDefinition, name: str, resources: Resources) -> Iterator[str]:
    member = team.everyone[name]
    if (skill := resources.skills.get(member.skill)) is None:
        yield f"there is no live skill {member.skill}."
        return
    try:
        called_by(skill, resources.skills)
    except BadCall as error:
        yield f"{skill.name} cannot run: {error}"
    if team.lead.plan == "fixed" or name not in team.members:
        for missing in sorted(skill.required.union(skill.inputs) - _inputs_of(team, name)):
            yield f"{skill.name} needs the input {missing}, which nothing gives."
    usable = {*_listed_tools(member, resources.granted), *OWN_TOOL_NAMES, *message_tools(team, name)}
    usable |= _optional_tools(member, resources)
    for tool in sorted({step.tool for step in _steps_of(member, resources)} - usable):
        yield f"{skill.name} calls {tool}, which is not granted to this member."


def _inputs_of(team: TeamDefinition, name: str) -> set[str]:
    given = {"previous"} if team.stage_before(name) else set() if name in team.members else RECHECK_INPUTS
    return given | team.everyone[name].inputs.keys()


def _matches(condition: str, values: dict[str, Any]) -> bool | None:
    try:
        return holds(condition, Variables(values))
    except Exception:
        return None


def _properties(tool: Tool) -> list[tuple[str, dict[str, Any]]]:
    return [(name, one) for name, one in tool.schema.get("properties", {}).items() if isinstance(one, dict)]


def _possible_facts(tool: Tool, call: Call, templates: dict[str, Any] | None) -> Sequence[Facts | None]:
    """The facts that the call may have. [None] means that the gate's own analysis finds them.

    The tool itself is not asked, since it would look at the world.
    """
    if tool.possible_facts is None or ANALYSED_ARGUMENT.get(call.tool) in call.args:
        return [None]
    kinds = tool.possible_facts.kinds
    return [Facts.of(kind) for kind in (kinds if templates is None else _narrowed(kinds, call.tool, templates))]


def _narrowed(kinds: Collection[Kind], tool: str, templates: dict[str, Any]) -> Collection[Kind]:
    """Narrows the kinds by what a skill's step says. A file in the task's own folder is taken to be new."""
    if tool == "http_fetch" and templates.get("method", "GET") == "GET":
        return [Kind.READ]
    if Kind.CREATE in kinds and (start := str(templates.get("path", "")).partition("${{")[0]):
        return [Kind.WRITE if start.removeprefix("./").startswith(SHARED) else Kind.CREATE]
    return kinds


def _resources(config: Config, granted: Mapping[str, Tool]) -> Resources:
    versions = SkillVersion.objects.filter(current_of__in=Skill.objects.firing())
    return Resources(
        tools=available_tools(config),
        granted=granted,
        skills={version.definition.name: version.definition for version in versions},
        has_model=llm.has_model(config),
    )


def _calls(member: Member, resources: Resources, granted: Mapping[str, Tool], forecaster: Forecaster) -> list[Forecast]:
    tools = {name: granted[name] for name in _listed_tools(member, granted)}
    if member.skill not in resources.skills:
        return [forecaster.forecast(tool, read_only=member.read_only) for tool in tools.values()]
    steps = [step for step in _steps_of(member, resources) if step.tool in tools]
    return [forecaster.forecast(tools[s.tool], read_only=member.read_only, args=s.args, step=s.why) for s in steps]


def _refused_steps(part: Part, place: tuple[str, ...], resources: Resources) -> list[Mistake]:
    """A mistake for each step that is sure to be denied. One with a `when` may never run, and is left out."""
    certain = {(step.tool, step.why) for step in _steps_of(part.member, resources) if step.when is None}
    refused = [call for call in part.calls if (call.tool, call.step) in certain and call.effects == {"deny"}]
    return [Mistake((*place, "skill"), f"its call of {c.tool} will be refused: {', '.join(c.rules)}.") for c in refused]
