"""One task: its result, why it is not moving, its working memory and its timeline."""

from typing import Any

from django import forms
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.utils.translation import gettext_lazy as _
from django.views.decorators.http import require_POST

from approvals.masking import masked, placeholders_in
from memory.models import SkillVersion
from taskagent.pages.access import SignedIn, for_operators
from taskagent.pages.files import PICTURE_SUFFIXES
from taskagent.pages.forms import unix_lines
from taskagent.pages.inbox.card import Card
from taskagent.pages.markdown import render_markdown
from taskagent.pages.refusals import shown_on, warned_of
from taskagent.pages.tasks.progress import Progress
from taskagent.pages.tasks.timeline import Timeline, row_of
from taskagent.pages.tasks.timeline_search import Matches, SearchForm
from taskagent.pages.tasks.working_memory import WorkingMemory
from taskagent.pages.teams.run import TeamProgress
from taskagent.tasks.models import Event, Step, Task, Variable
from taskagent.tasks.review import review
from taskagent.tasks.steer import instruct
from taskagent.tasks.submit import submit_again
from taskagent.tasks.vault import reveal
from taskagent.tasks.working_memory.variables import is_set_aside
from taskagent.tools import llm


class ReviewForm(forms.Form):
    accepted = forms.BooleanField(required=False)
    comment = forms.CharField(required=False, widget=forms.TextInput({"placeholder": _("Comment (optional)")}))


class InstructionForm(forms.Form):
    instruction = forms.CharField(
        label=_("Instruction"),
        widget=forms.Textarea({"rows": 1, "placeholder": _("Give the agent an instruction…")}),
    )


@for_operators
def task_page(request: SignedIn, pk: int) -> HttpResponse:
    tasks = Task.objects.select_related("requester", "agent", "type", "skill__skill", "paused_by")
    task = get_object_or_404(tasks, pk=pk)
    form = ReviewForm(request.POST if "accepted" in request.POST else None)
    instruction = InstructionForm(request.POST if "instruction" in request.POST else None)
    if form.is_valid():
        with shown_on(form):
            review(task, request.user, **form.cleaned_data)
            return redirect("task", pk)
    if instruction.is_valid():
        with shown_on(instruction):
            instruct(task, request.user, unix_lines(instruction.cleaned_data["instruction"]))
            return redirect("task", pk)
    is_team = task.driver == Task.Driver.TEAM
    context = {
        "task": task,
        "form": form,
        "instruction": instruction if instruction.is_bound or _can_be_instructed(task) else None,
        "progress": Progress(task),
        "skills": _skills(task),
        "memory": None if task.is_outside or is_team else WorkingMemory(task),
        "run": TeamProgress(task) if is_team else None,
    }
    return render(
        request, "task/task.html", context | _result(task) | _secrets(request, task) | _timeline(request, task)
    )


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
    return render(request, "task/step.html", {"card": Card(step), "events": events, "reply": reply} | _variable(step))


@require_POST
@for_operators
def run_again(request: SignedIn, pk: int) -> HttpResponse:
    with warned_of(request):
        return redirect("task", submit_again(get_object_or_404(Task, pk=pk), request.user).pk)
    return redirect("task", pk)


def _skills(task: Task) -> list[SkillVersion]:
    """One for each request in its goal."""
    if not task.skill_parts[1:]:
        return [task.skill] if task.skill else []
    plan = task.skill_plan()
    return [plan.versions[name] for name in plan.names]


def _can_be_instructed(task: Task) -> bool:
    return not task.has_ended and not task.is_outside and llm.has_model()


def _secrets(request: SignedIn, task: Task) -> dict[str, Any]:
    """A task may have been asked to make a credential, or to find one."""
    placeholders = sorted(placeholders_in(task.result))
    revealed = dict(zip(placeholders, reveal(task, placeholders), strict=True)) if "reveal" in request.GET else {}
    return {"has_secrets": bool(placeholders), "revealed": revealed}


def _result(task: Task) -> dict[str, Any]:
    files = list(task.files.all()) if task.has_ended else []
    urls = {file.name: reverse("task-file", args=[task.pk, file.name]) for file in files}
    result = render_markdown(masked(task.result) if task.status == Task.Status.SUCCEEDED else "", urls)
    made = [file for file in files if file.blob_id != task.attachments.get(file.name)]
    pictures = [file.name for file in made if file.name.lower().endswith(PICTURE_SUFFIXES)]
    undrawn = {name: urls[name] for name in pictures if urls[name] not in result.pictures}
    return {"files": made, "pictures": undrawn, "result": result}


def _variable(step: Step) -> dict[str, Any]:
    """A step's result stays a stand-in after its variable is purged."""
    result = step.action.result
    if not is_set_aside(result):
        return {}
    return {"stand_in": masked(result), "variable": Variable.objects.filter(step=step).defer("content").first()}


def _timeline(request: SignedIn, task: Task) -> dict[str, Any]:
    """`since` is an open page's cursor, and `event` is what a memory cites or a search found."""
    form = SearchForm(request.GET, auto_id="timeline-%s")
    if (since := _number(request, "since")) is not None:
        timeline = Timeline.following(task, since)
        return {"search_form": form, "timeline": timeline, "changed_rows": timeline.changed_rows()}
    form.offer_tools(task)
    if seq := _number(request, "event"):
        row = row_of(task, seq)
        return {"search_form": form, "timeline": Timeline.around(task, row), "cited": row}
    if form.search:
        return {"search_form": form, "matches": Matches(task, form.search, request.GET.get("page"))}
    return {"search_form": form, "timeline": Timeline.up_to(task, task.last_seq)}


def _number(request: SignedIn, name: str) -> int | None:
    text = request.GET.get(name, "")
    return int(text) if text.isdecimal() and len(text) < 10 else None
