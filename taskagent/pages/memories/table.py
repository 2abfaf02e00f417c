from django.db.models import Count, OuterRef
from django.http import HttpResponse
from django.shortcuts import render

from memory.models import Evidence, Memory
from taskagent.pages.access import SignedIn, for_operators
from taskagent.pages.listing import page_of
from taskagent.pages.memories.search import SearchForm


@for_operators
def memories(request: SignedIn) -> HttpResponse:
    form = SearchForm(request.GET)
    form.offer_choices()
    # A subquery is worked out for one page, where a join would count the evidence of every memory.
    supporting = Evidence.objects.filter(memory=OuterRef("pk"), supports=True).order_by().values("memory")
    rows = form.memories().select_related("owner").annotate(support=supporting.annotate(n=Count("pk")).values("n"))
    return render(request, "memories/memories.html", {"form": form, "page": page_of(request, rows, {})})


@for_operators
def yours(request: SignedIn) -> HttpResponse:
    own = Memory.objects.filter(owner=request.user, kind=Memory.Kind.PREFERENCE).exclude(status=Memory.Status.RETIRED)
    return render(request, "memories/yours.html", {"page": page_of(request, own.select_related("owner"), {})})
