"""Settings, Task types: their names, and the checks that accept their results."""

from django import forms
from django.db.models import Count
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from taskagent.pages.access import SignedIn, for_admins
from taskagent.pages.forms import posted, shown_on
from taskagent.tasks.acceptance import judge
from taskagent.tasks.learning.verdicts import as_checked
from taskagent.tasks.models import Task, TaskType
from taskagent.tasks.verbs.task_types import save_task_type

TRIED_TASKS = 10


class TaskTypeForm(forms.ModelForm[TaskType]):
    class Meta:
        model = TaskType
        fields = ["name", "description", "acceptance", "is_compiled"]
        widgets = {"acceptance": forms.Textarea({"rows": 3, "class": "mono", "spellcheck": "false"})}


@for_admins
def task_types(request: SignedIn) -> HttpResponse:
    types = TaskType.objects.annotate(task_count=Count("tasks")).order_by("name")
    return render(request, "teaching/task_types.html", {"types": types})


@for_admins
def edit(request: SignedIn, pk: int | None = None) -> HttpResponse:
    task_type = get_object_or_404(TaskType, pk=pk) if pk else None
    form = TaskTypeForm(posted(request), instance=task_type)
    is_tried = form.is_valid() and "try" in request.POST
    if form.is_valid() and not is_tried:
        with shown_on(form):
            save_task_type(form.instance, request.user)
            return redirect("task-types")
    trials = _trials(form.instance) if is_tried else None
    return render(request, "teaching/task_type.html", {"form": form, "pk": pk, "trials": trials})


def _trials(draft: TaskType) -> list[tuple[Task, str]]:
    """The latest results of the type, each with why the check would not accept it."""
    tasks = Task.objects.filter(type_id=draft.pk or 0, status=Task.Status.SUCCEEDED, undo_by=None)
    tasks = tasks.order_by("-id")[:TRIED_TASKS]
    return [(task, judge(draft.acceptance or "false", as_checked(task))) for task in tasks]
