from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from memory import review
from taskagent.curation.memory_uses import used_lately
from taskagent.pages.access import SignedIn, for_admins
from taskagent.pages.listing import PAGE_SIZE, page_of
from taskagent.tasks.learning.consolidate import consolidate_all


@for_admins
def candidates(request: SignedIn) -> HttpResponse:
    page = Paginator(review.candidates(), PAGE_SIZE).get_page(request.GET.get("page"))
    return _page(request, "candidates", page=page)


@for_admins
def conflicts(request: SignedIn) -> HttpResponse:
    return _page(request, "conflicts", page=page_of(request, review.disputed(), {}))


@for_admins
def stale(request: SignedIn) -> HttpResponse:
    page = page_of(request, review.stale(used_lately()), {})
    return _page(request, "stale", page=page, days=review.UNUSED_FOR.days)


@require_POST
@for_admins
def consolidate(request: SignedIn) -> HttpResponse:
    messages.success(request, consolidate_all(request.user))
    return redirect("memory-candidates")


def _page(request: SignedIn, name: str, **context: object) -> HttpResponse:
    rivals, lookalikes = review.rivals(), review.lookalikes()
    counts = {
        "candidates": review.candidates().count(),
        "conflicts": review.disputed().count() + len(rivals) + len(lookalikes),
        "stale": review.stale(used_lately()).count(),
    }
    context |= {"queue": name, "counts": counts, "rivals": rivals, "lookalikes": lookalikes}
    return render(request, f"memories/{name}.html", context)
