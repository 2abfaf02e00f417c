"""Which arguments preferences must leave alone.

A preference names a tool, not a step. So it may change neither what the goal stated, nor what tells one call of a tool
from another.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from memory.skills.calling import called_by
from memory.skills.definition import Definition, Step
from memory.skills.expressions import paths_in


class FixedArguments:
    """For the calls of one request: its skill, and those that this calls."""

    def __init__(self, skill: Definition, skills: Mapping[str, Definition]) -> None:
        self._skills = skills
        self._stated: dict[tuple[str, frozenset[str]], set[str]] = {}
        self._siblings: dict[tuple[str, str], list[tuple[str, dict[str, Any]]]] = defaultdict(list)
        for one in (skill, *called_by(skill, skills).values()):
            for step in one.steps:
                self._siblings[step.tool, step.skill].append((one.name, step.args))

    def along(self, skill: Definition, given: Iterable[str], route: Iterable[Step]) -> frozenset[str]:
        """`route` leads from a step of the skill, through the skills that it calls, to a step with a tool."""
        names = frozenset(given)
        for step in route:
            names = self._arguments(skill, step, self._from_goal(skill, names))
            skill = self._skills.get(step.skill, skill)
        return names

    def _arguments(self, skill: Definition, step: Step, from_goal: set[str]) -> frozenset[str]:
        varying = from_goal.union(step.loop_names)
        stated = {name for name, value in step.args.items() if paths_in(value) & varying}
        return frozenset(stated.union(self._distinct(skill, step)).difference(step.preferred))

    def _distinct(self, skill: Definition, step: Step) -> Iterator[str]:
        """In another skill, the same expression names other values."""
        for owner, args in self._siblings[step.tool, step.skill]:
            for name in args | step.args:
                if args.get(name) != step.args.get(name) or (owner != skill.name and paths_in(args.get(name))):
                    yield name

    def _from_goal(self, skill: Definition, given: frozenset[str]) -> set[str]:
        """The names and paths in a skill whose values are made from what it was given."""
        if (skill.name, given) not in self._stated:
            paths = self._stated[skill.name, given] = set(given)
            for step in skill.steps:
                if step.skill:
                    paths |= self._handed_back(skill, step, paths)
                for name, template in step.keep.items():
                    if paths_in(template) & paths:
                        paths.add(name)
        return self._stated[skill.name, given]

    def _handed_back(self, skill: Definition, step: Step, from_goal: set[str]) -> set[str]:
        callee = self._skills[step.skill]
        inner = self._from_goal(callee, self._arguments(skill, step, from_goal))
        paths = {f"{step.id}.steps.{name}" for name in inner if "." not in name}
        return paths | {f"{step.id}.result"} if paths_in(callee.result) & inner else paths
