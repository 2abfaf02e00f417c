from django.http import HttpResponse
from django.shortcuts import render

from taskagent.pages.access import SignedIn, for_operators
from taskagent.pages.listing import page_of
from taskagent.tasks.models import Task


@for_operators
def tasks(request: SignedIn) -> HttpResponse:
    """Members stay behind their team's task, except in a search."""
    rows = Task.objects.select_related("requester", "type", "team").defer("result")
    if not request.GET.get("q", "").strip():
        rows = rows.filter(parent=None)
    page = page_of(request, rows, {"status": "status", "q": "goal__icontains"})
    return render(request, "tasks/tasks.html", {"page": page, "statuses": Task.Status.choices})
