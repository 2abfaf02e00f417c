"""The page that shows what undoing a task would reverse and what would stay, and then asks for it."""

from django import forms
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils.translation import gettext_lazy as _

from taskagent.pages.access import SignedIn, for_operators
from taskagent.pages.forms import posted, shown_on, warned_of
from taskagent.tasks.engine.undo.changes import Changes, why_not_as_a_whole
from taskagent.tasks.models import Task
from taskagent.tasks.verbs.steer import cancel
from taskagent.tasks.verbs.undo_task import MAX_UNDOS, undo_task

MAX_LISTED = 500  # in each list


class UndoTaskForm(forms.Form):
    seen = forms.CharField()
    reason = forms.CharField(
        label=_("What was wrong? (optional)"),
        help_text=_("Those who decide the undos see this, and later tasks learn from it."),
        required=False,
    )


@for_operators
def undo_task_page(request: SignedIn, pk: int) -> HttpResponse:
    task = get_object_or_404(Task, pk=pk)
    if "cancel" in request.POST:
        with warned_of(request):
            cancel(task, request.user)
        return redirect("undo-task", pk)
    form = UndoTaskForm(posted(request))
    ticked = [int(text) for text in request.POST.getlist("actions") if text.isdecimal() and len(text) < 19]
    if form.is_valid():
        with shown_on(form):
            return redirect("task", undo_task(task, request.user, actions=ticked, **form.cleaned_data).pk)
    changes = Changes(task)
    context = {
        "task": task,
        "form": form,
        "changes": changes,
        "why_not": why_not_as_a_whole(task),
        "ticked": ticked if form.is_bound else [one.action.pk for one in changes.reversible[:MAX_UNDOS]],
        "most": MAX_UNDOS,
        "listed": MAX_LISTED,
    }
    return render(request, "task/undo_task.html", context)
