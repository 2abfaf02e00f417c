"""The skills that are to carry out one goal, each at a fixed version."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Any

from memory import preferences
from memory.models import Memory, SkillVersion
from memory.scope import Scope
from memory.skills import run
from memory.skills.definition import Definition


@dataclass(frozen=True)
class Plan:
    parts: Sequence[tuple[str, dict[str, Any]]]  # for each request in the goal, a skill and what the goal gave it
    versions: Mapping[str, SkillVersion]  # of the parts, and of all that they call
    probation: str = ""  # why each write had to ask a person, when the plan was chosen

    def __str__(self) -> str:
        return ", ".join(self.names)

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys(name for name, _ in self.parts))

    @property
    def version(self) -> SkillVersion:
        """Of its first part."""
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

    def next_move(self, done: Sequence[run.Done], now: datetime) -> run.Call | run.Finished | run.Abstain:
        if len(self.parts) == 1:
            return run.next_move(self.version.definition, self.parameters, done, now, self.definitions)
        whole = run.compose([(self.definitions[name], given) for name, given in self.parts])
        return run.next_move(whole, {}, done, now, self.definitions)

    def part_that_stops(self, done: Sequence[run.Done], now: datetime) -> str:
        """For a plan that abstains: the first part with which it already does so, for the same reason."""
        stop = self.next_move(done, now)
        beginnings = (Plan(self.parts[:end], self.versions) for end in range(1, len(self.parts) + 1))
        return next(plan.parts[-1][0] for plan in beginnings if plan.next_move(done, now) == stop)

    def parts_with(self, version_id: int | None) -> list[str]:
        """The parts that a step of this version can belong to. All of them, for a version that is not here."""
        found = [name for name in self.names if any(self.versions[one].pk == version_id for one in self.reach(name))]
        return found or self.names

    def reach(self, name: str) -> list[str]:
        """A skill, and all that it calls."""
        found = [name]
        for caller in found:
            found += sorted(self.definitions[caller].calls.intersection(self.versions).difference(found))
        return found


def with_preferences(call: run.Call, scope: Scope) -> tuple[dict[str, Any], list[Memory]]:
    """An argument that a skill marks as preferred is theirs to complete, whatever else it is made from."""
    return preferences.fill(scope, call.tool, call.args, call.fixed - call.preferred)
