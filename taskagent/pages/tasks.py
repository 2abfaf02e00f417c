from django.http import HttpResponse
from django.shortcuts import render

from taskagent.pages.access import SignedIn, for_operators
from taskagent.pages.listing import page_of
from taskagent.tasks.models import Task


@for_operators
def tasks(request: SignedIn) -> HttpResponse:
    rows = Task.objects.select_related("requester", "type").defer("result")
    page = page_of(request, rows, {"status": "status", "q": "goal__icontains"})
    return render(request, "tasks/tasks.html", {"page": page, "statuses": Task.Status.choices})
