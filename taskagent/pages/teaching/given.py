"""The memories that a task was given, each of which can be called wrong."""

from django.contrib import messages
from django.db.models import Q, QuerySet
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST

from memory.models import Memory
from taskagent.pages.access import SignedIn, for_operators
from taskagent.pages.refusals import warned_of
from taskagent.tasks.dispute import dispute
from taskagent.tasks.models import Event, Step, Task


@for_operators
def given(request: SignedIn, pk: int) -> HttpResponse:
    task = get_object_or_404(Task, pk=pk)
    disputed = [event.data["memory"] for event in task.events.filter(kind=Event.Kind.DISPUTED)]
    return render(request, "teaching/given.html", {"task": task, "memories": _used_by(task), "disputed": disputed})


@require_POST
@for_operators
def dispute_memory(request: SignedIn, pk: int, memory_id: int) -> HttpResponse:
    task = get_object_or_404(Task, pk=pk)
    with warned_of(request):
        dispute(task, get_object_or_404(_used_by(task), pk=memory_id), request.user, request.POST.get("comment", ""))
        messages.success(request, _("Thank you. It counts against the memory, and admins will see it."))
    return redirect("given", pk)


def _used_by(task: Task) -> QuerySet[Memory]:
    filled = Step.preferences.through.objects.filter(step__task=task).values("memory")
    held = [event.data["memory"] for event in task.events.filter(kind=Event.Kind.HELD)]
    return Memory.objects.filter(Q(pk__in=task.recalled.values("pk")) | Q(pk__in=filled) | Q(pk__in=held))
