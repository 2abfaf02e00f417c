"""The buttons that pause, resume, retry and cancel a task."""

from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.views.decorators.http import require_POST

from taskagent.pages.access import SignedIn, for_operators
from taskagent.pages.refusals import warned_of
from taskagent.tasks.cancel import cancel
from taskagent.tasks.models import Task
from taskagent.tasks.steer import pause, retry, unpause

VERBS = {"pause": pause, "resume": unpause, "retry": retry, "cancel": cancel}


@require_POST
@for_operators
def steer(request: SignedIn, pk: int, verb: str) -> HttpResponse:
    with warned_of(request):
        VERBS[verb](get_object_or_404(Task, pk=pk), request.user)
    return redirect("task", pk)
