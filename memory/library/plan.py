"""The skills that are to carry out one goal, each at a fixed version."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from typing import Any

from memory.entries import preferences
from memory.entries.scope import Scope
from memory.models import Memory, SkillVersion
from memory.models.skill import Reason
from memory.skills import run
from memory.skills.calling import compose, reached
from memory.skills.definition import Definition


@dataclass(frozen=True)
class Plan:
    parts: Sequence[tuple[str, dict[str, Any]]]  # for each request in the goal, a skill and what the goal gave it
    versions: Mapping[str, SkillVersion]  # of the parts, and of all that they call
    probation: Reason | None = None  # why each write had to ask a person, when the plan was chosen

    def __str__(self) -> str:
        return ", ".join(self.names)

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys(name for name, _ in self.parts))

    @property
    def version(self) -> SkillVersion:
        """The version of its first part."""
        return self.versions[self.parts[0][0]]

    @property
    def parameters(self) -> dict[str, Any]:
        return self.parts[0][1]

    @cached_property
    def definitions(self) -> dict[str, Definition]:
        return {name: version.definition for name, version in self.versions.items()}

    @cached_property
    def tool_names(self) -> set[str]:
        return {tool for definition in self.definitions.values() for tool in definition.tool_names}

    def walk(self, now: datetime, done: Iterable[run.Done] = ()) -> run.Walk:
        """Starts a run of the plan, or picks one up after the steps that are done."""
        if len(self.parts) == 1:
            return run.Walk(self.version.definition, self.parameters, done, now, self.definitions)
        whole = compose([(self.definitions[name], given) for name, given in self.parts])
        return run.Walk(whole, {}, done, now, self.definitions)

    def next_move(self, done: Iterable[run.Done], now: datetime) -> run.Move:
        return self.walk(now, done).move

    def part_that_stops(self, walk: run.Walk) -> str:
        """The name of the skill in the plan that made this walk abstain."""
        beginnings = (Plan(self.parts[:end], self.versions) for end in range(1, len(self.parts)))
        stopping = next((plan for plan in beginnings if plan.next_move(walk.done, walk.now) == walk.move), self)
        return stopping.parts[-1][0]

    def parts_with(self, version_id: int | None) -> list[str]:
        """The parts that a step of this version can belong to. All of them, for a version that is not here."""
        found = [name for name in self.names if any(self.versions[one].pk == version_id for one in self.reach(name))]
        return found or self.names

    def reach(self, name: str) -> list[str]:
        """The names of a skill and of all that it calls."""
        return [skill.name for skill in reached(self.definitions[name], self.definitions)]


def with_preferences(call: run.Call, scope: Scope, goal: str) -> tuple[run.Call | run.Abstain, list[Memory]]:
    """The call with preferences applied to all but its fixed arguments, and those preferences.

    The skill stops instead if a person has given an instruction for the tool, since only a model can read that.
    """
    in_force = preferences.in_force(scope)
    if instructions := [one for one in in_force if one.is_instruction and one.tool == call.tool]:
        reason = f"A skill cannot follow memory #{instructions[0].pk}. {instructions[0].text}"
        return run.Abstain(reason, is_fault=False), instructions
    args, used = preferences.fill(in_force, call.tool, call.args, call.fixed - call.preferred, goal)
    return replace(call, args=args), used
