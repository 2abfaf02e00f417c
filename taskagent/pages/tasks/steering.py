"""The buttons that pause, resume, retry and cancel a task."""

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.views.decorators.http import require_POST

from approvals.errors import Conflict
from taskagent.pages.access import SignedIn, for_operators
from taskagent.tasks.cancel import cancel
from taskagent.tasks.models import Task
from taskagent.tasks.steer import pause, retry, unpause

VERBS = {"pause": pause, "resume": unpause, "retry": retry, "cancel": cancel}


@require_POST
@for_operators
def steer(request: SignedIn, pk: int, verb: str) -> HttpResponse:
    try:
        VERBS[verb](get_object_or_404(Task, pk=pk), request.user)
    except Conflict as conflict:
        messages.warning(request, conflict.messages[0])
    return redirect("task", pk)
