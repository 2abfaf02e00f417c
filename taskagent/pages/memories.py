from django.core.exceptions import BadRequest
from django.db.models import Count, Q
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from memory import curation
from memory.models import Memory
from taskagent import live
from taskagent.pages.access import SignedIn, for_admins, for_operators
from taskagent.pages.listing import page_of

CURATIONS = {"activate": curation.activate, "retire": curation.retire}


@for_operators
def memories(request: SignedIn) -> HttpResponse:
    rows = Memory.objects.select_related("owner").annotate(support=Count("evidence", filter=Q(evidence__supports=True)))
    page = page_of(request, rows, {"status": "status", "kind": "kind", "q": "text__icontains"})
    context = {"page": page, "statuses": Memory.Status.choices, "kinds": Memory.Kind.choices}
    return render(request, "memories/memories.html", context)


@for_operators
def memory_page(request: SignedIn, pk: int) -> HttpResponse:
    memory = get_object_or_404(Memory.objects.select_related("owner", "superseded_by"), pk=pk)
    evidence = page_of(request, memory.evidence.select_related("author"), {})
    return render(request, "memories/memory.html", {"memory": memory, "page": evidence})


@require_POST
@for_admins
def curate(request: SignedIn, pk: int) -> HttpResponse:
    change = CURATIONS.get(request.POST.get("change", ""))
    if change is None:
        raise BadRequest("The change must be activate or retire.")
    change(get_object_or_404(Memory, pk=pk), request.user)
    live.push("memory")
    return redirect("memory", pk)
