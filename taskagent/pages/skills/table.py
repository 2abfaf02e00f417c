from django.db.models import OuterRef, QuerySet, Sum
from django.http import HttpResponse
from django.shortcuts import render

from memory import health, skill_uses, trust
from memory.models import Skill, SkillUse
from memory.models.skill import REVIEW_AFTER
from memory.models.trust import RUNS_FOR_TRUST
from taskagent.pages.access import SignedIn, for_admins, for_operators
from taskagent.pages.listing import page_of
from taskagent.pages.skills.search import SearchForm

MAX_OFFERS = 200


@for_operators
def skills(request: SignedIn) -> HttpResponse:
    form = SearchForm(request.GET)
    # A subquery is worked out for one page, where a join would add up the uses of every skill.
    saved = SkillUse.objects.filter(skill=OuterRef("pk")).order_by().values("skill").annotate(n=Sum("calls_saved"))
    page = page_of(request, form.skills().annotate(calls_saved=saved.values("n")), {})
    context = {
        "form": form,
        "page": page,
        "rows": [(skill, health.chance_of_success(skill)) for skill in page],
        "saved": skill_uses.savings(SkillUse.objects.all()),
        "to_trust": request.user.is_admin and trust.offered().count(),
        "to_review": request.user.is_admin and _awaiting().count() + len(skill_uses.sample_for_review()),
    }
    return render(request, "skills/skills.html", context)


@for_admins
def review(request: SignedIn) -> HttpResponse:
    context = {
        "offered": trust.offered().select_related("current").order_by("-trust__offered_at")[:MAX_OFFERS],
        "runs_for_trust": RUNS_FOR_TRUST,
        "page": page_of(request, _awaiting(), {}),
        "sample": skill_uses.sample_for_review(),
        "days": REVIEW_AFTER.days,
    }
    return render(request, "skills/review.html", context)


def _awaiting() -> QuerySet[Skill]:
    return SearchForm({"status": Skill.Status.UNREVIEWED}).skills()
