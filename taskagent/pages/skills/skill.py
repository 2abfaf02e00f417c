from django.http import HttpResponse
from django.shortcuts import get_object_or_404, render
from django.utils import timezone

from memory import health, skill_uses
from memory.models import Skill
from memory.models.trust import RUNS_FOR_TRUST
from taskagent.pages.access import SignedIn, for_operators
from taskagent.pages.skills.search import listed
from taskagent.pages.wording import plain_words
from taskagent.pages.yaml_editor import MAX_VERSIONS
from taskagent.tasks.models import Task

LATEST_USES, LATEST_RUNS = 10, 5
IN_USE = {Skill.Status.LIVE, Skill.Status.PROBATION}
REINSTATED_FROM = {Skill.Status.HINT, Skill.Status.RETIRED, Skill.Status.SUSPENDED}


@for_operators
def skill_page(request: SignedIn, pk: int) -> HttpResponse:
    skill = get_object_or_404(listed(), pk=pk)
    definition = get_object_or_404(skill.versions, current_of=skill).definition
    context = {
        "skill": skill,
        "definition": definition,
        "plain": plain_words(definition),
        "is_in_season": definition.is_valid_on(timezone.localdate()),
        "is_due_for_review": bool(definition.triggers) and skill.status in IN_USE and skill.is_long_unreviewed,
        "can_be_reinstated": skill.status in REINSTATED_FROM,
        "trust": skill.trust_so_far,
        "runs_for_trust": RUNS_FOR_TRUST,
        "kept_tasks": Task.objects.filter(pk__in=skill.trust_so_far.task_ids).values_list("pk", flat=True),
        "health": health.health_of(skill),
        "failures": health.FAILURES,
        "saved": skill_uses.savings(skill.uses.all()),
        "uses": skill.uses.select_related("version")[:LATEST_USES],
        "use_count": skill.uses.exclude(task_id=None).count(),
        "runs": skill.sources.defer("content")[:LATEST_RUNS],
        "run_count": skill.sources.count(),
        "versions": skill.versions.select_related("author").defer("source").order_by("-number")[:MAX_VERSIONS],
        "called": listed().filter(name__in=definition.calls),
        "callers": _callers(skill),
        "footings": skill.footings.select_related("memory__owner"),
    }
    return render(request, "skills/skill.html", context)


def _callers(skill: Skill) -> list[Skill]:
    mentioning = listed().filter(current__source__contains=skill.name)
    return [other for other in mentioning if other.current and skill.name in other.current.definition.calls]
