from django.http import HttpResponse
from django.shortcuts import get_object_or_404, render

from memory.likeness import likeness
from memory.models import Memory
from memory.review import MAX_COMPARED
from taskagent.pages.access import SignedIn, for_admins
from taskagent.pages.memories.search import SearchForm

SHOWN = 20


@for_admins
def choose(request: SignedIn, pk: int) -> HttpResponse:
    """Offers the memories that this one could be merged into, the likest first."""
    memory = get_object_or_404(Memory.objects.select_related("owner"), pk=pk)
    others = SearchForm(request.GET).memories().filter(kind=memory.kind).exclude(pk=pk)
    latest = others.exclude(status=Memory.Status.RETIRED).select_related("owner")[:MAX_COMPARED]
    likest = sorted(latest, key=lambda other: -likeness(memory.text, other.text))[:SHOWN]
    return render(request, "memories/merge.html", {"memory": memory, "others": likest})
