"""The record of what skills did, and what they saved."""

from collections.abc import Iterable
from dataclasses import dataclass

from django.db import transaction
from django.db.models import Exists, OuterRef, QuerySet, Sum
from django.utils import timezone

from memory import health
from memory.models import Skill, SkillUse, SkillVersion
from memory.models.skill import REVIEW_AFTER

Outcome = SkillUse.Outcome
SAMPLE_SIZE = 5


@dataclass(frozen=True)
class Usage:
    calls: float = 0
    tokens: float = 0


def begin(versions: Iterable[SkillVersion], task_id: int) -> None:
    SkillUse.objects.bulk_create(SkillUse(skill_id=one.skill_id, version=one, task_id=task_id) for one in versions)


@transaction.atomic
def judge(use: SkillUse, outcome: str, why: str = "", spent: Usage | None = None) -> None:
    """A later word replaces an earlier one. `spent` is the task's own use of a model, if the skill did its work."""
    skill = Skill.objects.select_for_update(no_key=True).get(pk=use.skill_id)
    if use.outcome not in health.WEIGHTS or (use.outcome in health.FAILURES) != (outcome in health.FAILURES):
        use.judged_at = timezone.now()
    if outcome == Outcome.ACCEPTED and use.outcome != outcome:
        skill.reviewed_at = timezone.now()
    use.outcome, use.why = outcome, why[:300]
    use.calls_saved = max(skill.source_calls - spent.calls, 0) if spent else 0
    use.tokens_saved = max(skill.source_tokens - spent.tokens, 0) if spent else 0
    use.save()
    skill.own_support = skill.uses.filter(outcome=Outcome.ACCEPTED).count()
    health.assess(skill)


def savings(uses: QuerySet[SkillUse]) -> Usage:
    """Of one skill's uses, a period's, or all."""
    return Usage(**uses.aggregate(calls=Sum("calls_saved", default=0), tokens=Sum("tokens_saved", default=0)))


def sample_for_review() -> list[SkillUse]:
    """A stale skill can keep succeeding. So: the latest result of those that have worked unreviewed the longest."""
    unseen = SkillUse.objects.filter(outcome__in=[Outcome.FINISHED, Outcome.CHECKED]).select_related("skill")
    since = unseen.filter(skill=OuterRef("pk"), created_at__gt=OuterRef("reviewed_at"))
    skills = Skill.objects.firing().filter(Exists(since), reviewed_at__lt=timezone.now() - REVIEW_AFTER)
    return [unseen.filter(skill=skill)[0] for skill in skills.order_by("reviewed_at")[:SAMPLE_SIZE]]
