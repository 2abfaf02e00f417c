"""One task: its result, why it is not moving, and its timeline."""

from typing import Any

from django import forms
from django.contrib import messages
from django.core.exceptions import ValidationError
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.utils.translation import gettext_lazy as _
from django.views.decorators.http import require_POST

from approvals.errors import Conflict
from approvals.masking import masked
from taskagent.pages.access import SignedIn, for_operators
from taskagent.pages.card import Card
from taskagent.pages.files import PICTURE_SUFFIXES
from taskagent.pages.markdown import render_markdown
from taskagent.pages.progress import Progress
from taskagent.pages.timeline import Timeline, row_of
from taskagent.tasks.cancel import cancel
from taskagent.tasks.models import Event, Step, Task
from taskagent.tasks.review import review
from taskagent.tasks.submit import submit_again


class ReviewForm(forms.Form):
    accepted = forms.BooleanField(required=False)
    comment = forms.CharField(required=False, widget=forms.TextInput({"placeholder": _("Comment (optional)")}))


@for_operators
def task_page(request: SignedIn, pk: int) -> HttpResponse:
    task = get_object_or_404(Task.objects.select_related("requester", "agent", "type", "skill__skill"), pk=pk)
    form = ReviewForm(request.POST if request.method == "POST" else None)
    if form.is_valid():
        try:
            review(task, request.user, **form.cleaned_data)
            return redirect("task", pk)
        except ValidationError as error:
            form.add_error(None, error)
    context = {"task": task, "form": form, "progress": Progress(task)}
    return render(request, "task/task.html", context | _result(task) | _timeline(request, task))


@for_operators
def earlier(request: SignedIn, pk: int, seq: int) -> HttpResponse:
    task = get_object_or_404(Task, pk=pk)
    return render(request, "task/rows.html", {"task": task, "timeline": Timeline.up_to(task, seq)})


@for_operators
def step_details(request: SignedIn, pk: int) -> HttpResponse:
    step = get_object_or_404(Step.objects.with_actions().select_related("task", "skill__skill"), pk=pk)
    events = list(step.events.all())
    replies = step.task.events.filter(kind=Event.Kind.REPLIED, seq__lt=events[0].seq)
    reply = None if step.skill or step.purpose or step.task.is_outside else replies.last()
    return render(request, "task/step.html", {"card": Card(step), "events": events, "reply": reply})


@require_POST
@for_operators
def cancel_task(request: SignedIn, pk: int) -> HttpResponse:
    try:
        cancel(get_object_or_404(Task, pk=pk), request.user)
    except Conflict as conflict:
        messages.warning(request, conflict.messages[0])
    return redirect("task", pk)


@require_POST
@for_operators
def run_again(request: SignedIn, pk: int) -> HttpResponse:
    return redirect("task", submit_again(get_object_or_404(Task, pk=pk), request.user).pk)


def _result(task: Task) -> dict[str, Any]:
    files = list(task.files.all()) if task.has_ended else []
    urls = {file.name: reverse("task-file", args=[task.pk, file.name]) for file in files}
    unshown = [name for name in urls if name.lower().endswith(PICTURE_SUFFIXES) and f"({name})" not in task.result]
    pictures = {name: urls[name] for name in unshown if name not in task.attachments}
    return {"files": files, "pictures": pictures, "result": render_markdown(masked(task.result), urls)}


def _timeline(request: SignedIn, task: Task) -> dict[str, Any]:
    """`since` is an open page's cursor, and `event` is what a memory cites."""
    if (since := _number(request, "since")) is not None:
        timeline = Timeline.following(task, since)
        return {"timeline": timeline, "changed_rows": timeline.changed_rows()}
    if seq := _number(request, "event"):
        row = row_of(task, seq)
        return {"timeline": Timeline.around(task, row), "cited": row}
    return {"timeline": Timeline.up_to(task, task.last_seq)}


def _number(request: SignedIn, name: str) -> int | None:
    text = request.GET.get(name, "")
    return int(text) if text.isdecimal() and len(text) < 10 else None
