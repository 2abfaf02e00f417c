"""Which skill takes a goal. The choice changes only when the skills or their records do."""

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from django.utils import timezone

from memory import audience, shelf, trust
from memory.health import chance_of_success
from memory.models import Skill
from memory.plan import Plan
from memory.skills.definition import Definition
from memory.skills.run import Abstain
from memory.words import terms

# What being wrong costs, where being right gains 1. A wrong write has to be noticed and undone.
WRONG_ANSWER, WRONG_WRITE = 1, 2
MAX_CANDIDATES = 4


@dataclass(frozen=True)
class Request:
    goal: str
    constraints: Collection[str]
    now: datetime
    allows_learned: bool = True
    confined_to: int | None = None  # the requester, unless whoever asks may see every task

    def admits(self, skill: Definition) -> bool:
        return skill.heeds(self.constraints) and skill.is_valid_on(self.now.date())


def choose(request: Request) -> Plan | None:
    """The best that can begin. If none can, the best of them is left to say why."""
    plans = [plan for plan, _ in ranked(request)]
    able = (plan for plan in plans if len(plans) == 1 or not isinstance(plan.next_move([], request.now), Abstain))
    return next(able, plans[0] if plans else None)


def find_skill(goal: str, constraints: Collection[str]) -> Plan | None:
    """What would take this goal now, in the active time zone."""
    return choose(Request(goal, constraints, timezone.localtime()))


def by_name(name: str, given: dict[str, Any], request: Request) -> Plan | None:
    """For a caller that names its skill, which then needs no trigger."""
    found = shelf.firing.current().needed_by([name])
    return next((plan for plan, _ in _weighed([Plan([(name, given)], found)], request)), None) if found else None


def ranked(request: Request) -> list[tuple[Plan, float]]:
    """Each plan that fits, with its expected benefit. Of equals, the more specific comes first."""
    stock = shelf.firing.current()
    readings = [[(part.name, part.parameters) for part in reading] for reading in stock.index.readings(request.goal)]
    plans = [Plan(parts, found) for parts in readings if (found := stock.needed_by([name for name, _ in parts]))]
    return sorted(_weighed(plans, request), key=lambda pair: -pair[1])


def candidates(request: Request) -> list[Plan]:
    """The few skills whose words are most like a goal that triggers none. Their parameters are yet to be filled."""
    stock, wanted = shelf.firing.current(), terms(request.goal)
    likeness = {name: sum(wanted[word] for word in words.intersection(wanted)) for name, words in stock.words.items()}
    names = sorted((name for name in likeness if likeness[name] >= 1), key=lambda name: -likeness[name])
    plans = [Plan([(name, {})], found) for name in names[: 5 * MAX_CANDIDATES] if (found := stock.needed_by([name]))]
    return [plan for plan, _ in _weighed(plans, request)][:MAX_CANDIDATES]


def hint_for(request: Request) -> Definition | None:
    """A skill that fits the goal, but is no longer trusted to run."""
    stock = shelf.hinting.current()
    skills = (stock.versions[reading[0].name].definition for reading in stock.index.readings(request.goal))
    fitting = list(filter(request.admits, skills))
    known = served(request, [skill.name for skill in fitting])
    return next((skill for skill in fitting if skill.name in known), None)


def expected_benefit(parts: Sequence[Skill]) -> float:
    """Rounded, so that a negligible difference leaves the choice to specificity."""
    chance = math.prod(map(chance_of_success, parts))
    # Nothing says what a written skill changes, so it is taken to change one thing.
    cost = WRONG_ANSWER + WRONG_WRITE * sum(len(part.writes) if part.is_learned_here else 1 for part in parts)
    return round(chance - (1 - chance) * cost, 1)


def served(request: Request, names: Collection[str]) -> set[str]:
    """Those of these skills that whoever asks may know of."""
    if request.confined_to is None or not names:
        return set(names)
    skills = Skill.objects.filter(audience.serving(request.confined_to), name__in=names)
    return set(skills.values_list("name", flat=True))


def _weighed(plans: Sequence[Plan], request: Request) -> Iterator[tuple[Plan, float]]:
    plans = [plan for plan in plans if all(request.admits(plan.definitions[name]) for name in plan.names)]
    known = served(request, [name for plan in plans for name in plan.names])
    plans = [plan for plan in plans if known.issuperset(plan.names)]
    names = {name for plan in plans for name in plan.versions}
    skills = {skill.name: skill for skill in Skill.objects.filter(name__in=names).select_related("trust")}
    for plan in plans:
        parts = [skills[name] for name, _ in plan.parts]
        if request.allows_learned or not any(part.is_learned for part in parts):
            yield replace(plan, probation=trust.probation(plan, skills)), expected_benefit(parts)
