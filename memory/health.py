"""How well a skill is doing, and what follows from that. Callers are in a transaction, and have locked it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import pairwise

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from memory.models import Skill, SkillUse
from memory.models.skill import FULL_SUPPORT
from memory.skills.period import Period

Outcome = SkillUse.Outcome
# For and against. A run without errors is not yet a success, so it counts half.
WEIGHTS: dict[str, tuple[float, float]] = {
    Outcome.FINISHED: (0.5, 0),
    Outcome.CHECKED: (1, 0),
    Outcome.ACCEPTED: (1, 0),
    Outcome.CONFIRMED: (1, 0),
    Outcome.ADJUSTED: (0.5, 0.25),
    Outcome.EDITED: (0, 1),
    Outcome.REJECTED: (0, 1),
    Outcome.REFUSED: (0, 1),
    Outcome.FAULT: (0, 1),
}
FAILURES = [outcome for outcome, (_, against) in WEIGHTS.items() if against == 1]
REMEMBERED_USES = 50
FADING = 0.95  # what a use weighs beside the next
MAX_PRIOR = 10
STRIKES, STRIKE_WINDOW = 3, 5
HINT_BELOW, RETIRE_BELOW = 0.4, 0.15
HINT_FOR = timedelta(days=60)
SLOWEST_ASSUMED_RHYTHM = timedelta(days=35)
ASSESS_EVERY = timedelta(days=1)


@dataclass(frozen=True)
class Health:
    success: float  # the mean of the Beta posterior
    uses: int  # of those remembered
    recency: float  # 1 while it keeps its rhythm, then halving
    strikes: int  # failures among its latest uses

    @property
    def score(self) -> float:
        return self.success * self.recency


def chance_of_success(skill: Skill) -> float:
    """The mean of Beta(1 + support + successes, 1 + failures). An author's word is worth full support."""
    prior = min(skill.support, MAX_PRIOR) if skill.is_learned_here else FULL_SUPPORT
    return (1 + prior + skill.successes) / (2 + prior + skill.successes + skill.failures)


def health_of(skill: Skill) -> Health:
    return _health(skill, _record(skill))


def assess(skill: Skill) -> None:
    """Brings its posterior and its state up to date with its uses, and saves it."""
    record = _record(skill)
    skill.successes = sum(WEIGHTS[use.outcome][0] * FADING**age for age, use in enumerate(record))
    skill.failures = sum(WEIGHTS[use.outcome][1] * FADING**age for age, use in enumerate(record))
    skill.assessed_at = timezone.now()
    health = _health(skill, record)
    state = _state(skill, health)
    if state != skill.state:
        skill.state, skill.state_since = state, skill.assessed_at
        skill.state_reason = "" if state == Skill.State.LIVE else _reason(health, record)
    skill.save()


def forgive(skill: Skill) -> None:
    """An admin's word that its record no longer speaks for it or against it."""
    skill.forgiven_at = skill.supported_at = timezone.now()
    assess(skill)


def confirm(skill: Skill, new_tasks: int) -> None:
    """A skill that was stopped earns its way back with new runs, but only once its steps differ from what failed."""
    failed = skill.uses.filter(outcome__in=FAILURES).order_by("-judged_at").first()
    if skill.state != Skill.State.LIVE and skill.current and failed and failed.version != skill.current:
        for _ in range(min(new_tasks, STRIKE_WINDOW)):
            skill.uses.create(version=skill.current, outcome=Outcome.CONFIRMED)


def due() -> QuerySet[Skill]:
    """Idleness leaves no event, so each skill is looked at daily."""
    return Skill.objects.filter(assessed_at__lt=timezone.now() - ASSESS_EVERY).exclude(state=Skill.State.RETIRED)


@transaction.atomic
def assess_if_due(skill_id: int) -> None:
    if skill := due().select_for_update(no_key=True).filter(pk=skill_id).first():
        assess(skill)


def _record(skill: Skill) -> list[SkillUse]:
    """Newest first."""
    uses = skill.uses.filter(outcome__in=WEIGHTS).order_by("-judged_at", "-id")
    return list((uses.filter(judged_at__gt=skill.forgiven_at) if skill.forgiven_at else uses)[:REMEMBERED_USES])


def _health(skill: Skill, record: Sequence[SkillUse]) -> Health:
    strikes = sum(use.outcome in FAILURES for use in record[:STRIKE_WINDOW])
    times = [skill.supported_at, *(use.created_at for use in record)]
    return Health(chance_of_success(skill), len(record), _recency(times) if _can_fade(skill) else 1, strikes)


def _can_fade(skill: Skill) -> bool:
    """Not what a person wrote or holds back, nor a seasonal skill, nor a part that only others call."""
    if not skill.is_learned or skill.is_edited or skill.awaits_review or not skill.enabled or not skill.current:
        return False
    return bool(skill.current.definition.triggers) and skill.current.definition.valid == Period()


def _recency(times: Sequence[datetime]) -> float:
    """Idleness is measured in the skill's own longest gap, and the more it was used the slower it fades."""
    rhythm = max([SLOWEST_ASSUMED_RHYTHM, *(later - earlier for earlier, later in pairwise(sorted(times)))])
    missed = max((timezone.now() - max(times)) / rhythm - 1, 0)
    return math.pow(0.5, missed / (3 + math.log2(len(times))))


def _state(skill: Skill, health: Health) -> str:
    if health.strikes < STRIKES and health.score >= HINT_BELOW:
        return Skill.State.LIVE
    if skill.state == Skill.State.LIVE:
        return Skill.State.HINT
    is_spent = health.score < RETIRE_BELOW or skill.state_since < timezone.now() - HINT_FOR
    return Skill.State.RETIRED if is_spent else skill.state


def _reason(health: Health, record: Sequence[SkillUse]) -> str:
    if health.strikes >= STRIKES:
        latest = next(use.why for use in record if use.outcome in FAILURES)
        return f"{health.strikes} of its last {len(record[:STRIKE_WINDOW])} uses failed. {latest}"[:300].strip()
    return "Too many of its uses failed." if health.success < HINT_BELOW else "It has long gone unused."
