"""The list of tasks, and one task's page: its result, timeline and variables, and the buttons that steer it."""

import json
from typing import Any

from django import forms
from django.contrib import messages
from django.core.exceptions import BadRequest
from django.core.paginator import Page
from django.http import HttpRequest, HttpResponse, StreamingHttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.utils.translation import gettext_lazy as _
from django.views.decorators.http import require_POST

from approvals.masking import masked, placeholders_in, secrets_in
from approvals.values import abridged
from memory.models import SkillVersion
from taskagent.downloads import download
from taskagent.pages.access import SignedIn, for_operators
from taskagent.pages.descriptions import told
from taskagent.pages.files import serve
from taskagent.pages.forms import MultilineField, shown_on, warned_of
from taskagent.pages.inbox.card import Card
from taskagent.pages.listing import page_of
from taskagent.pages.markdown import PICTURE_SUFFIXES, render_markdown
from taskagent.pages.presence import with_presence
from taskagent.pages.tasks.progress import Progress, WorkingMemory
from taskagent.pages.tasks.search import Finder, Matches
from taskagent.pages.tasks.timeline import SearchForm, Timeline, row_of
from taskagent.pages.teams.run import TeamProgress
from taskagent.pages.templatetags.pages import indented
from taskagent.tasks import journal_search
from taskagent.tasks.engine.guards import usage_in
from taskagent.tasks.engine.task_jobs import PURGE_VARIABLES
from taskagent.tasks.engine.vault import reveal
from taskagent.tasks.models import Event, Step, Task, Variable
from taskagent.tasks.verbs.review import review
from taskagent.tasks.verbs.revoke import revoke
from taskagent.tasks.verbs.steer import cancel, instruct, pause, retry, unpause
from taskagent.tasks.verbs.submit import submit_again
from taskagent.tasks.working_memory.variables import is_set_aside
from taskagent.tools import llm

STEERING_VERBS = {"pause": pause, "resume": unpause, "retry": retry, "cancel": cancel}
MAX_SHOWN = 50_000
MAX_RESULT_SHOWN = 20_000


class ReviewForm(forms.Form):
    accepted = forms.BooleanField(required=False)
    replace = forms.BooleanField(required=False)
    comment = forms.CharField(required=False, widget=forms.TextInput({"placeholder": _("Comment (optional)")}))


class InstructionForm(forms.Form):
    instruction = MultilineField(
        label=_("Instruction"),
        widget=forms.Textarea({"rows": 1, "placeholder": _("Give the agent an instruction…")}),
    )


@for_operators
def tasks(request: SignedIn) -> HttpResponse:
    return render(request, "tasks/tasks.html", {"page": task_list(request), "statuses": Task.Status.choices})


def task_list(request: HttpRequest) -> Page[Task]:
    """A team's members are shown only in a search."""
    rows = Task.objects.select_related("requester", "undo_by", "type", "team").defer("result")
    if not request.GET.get("q", "").strip():
        rows = rows.filter(parent=None)
    return page_of(request, with_presence(rows), {"status": "status", "q": "goal__icontains"})


@for_operators
def task_page(request: SignedIn, pk: int) -> HttpResponse:
    tasks = Task.objects.select_related("requester", "agent", "type", "skill__skill", "paused_by")
    task = get_object_or_404(with_presence(tasks), pk=pk)
    form = ReviewForm(request.POST if "accepted" in request.POST else None)
    instruction = InstructionForm(request.POST if "instruction" in request.POST else None)
    if form.is_valid():
        with shown_on(form):
            review(task, request.user, **form.cleaned_data)
            return redirect("task", pk)
    if instruction.is_valid():
        with shown_on(instruction):
            instruct(task, request.user, instruction.cleaned_data["instruction"])
            return redirect("task", pk)
    if form.is_bound:
        task = with_presence(tasks).get(pk=pk)  # a refusal may be due to a review since it was read
    is_team = task.driver == Task.Driver.TEAM
    context = {
        "task": task,
        "form": form,
        "instruction": instruction if instruction.is_bound or _can_be_instructed(task) else None,
        "progress": Progress(task),
        "skills": _skills(task),
        "undone_tasks": _undone_tasks(task) if task.is_undo else [],
        "memory": None if task.is_outside or task.is_undo or is_team else WorkingMemory(task),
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
def export(request: SignedIn, pk: int) -> StreamingHttpResponse:
    task, form = get_object_or_404(Task, pk=pk), SearchForm(request.GET)
    if not form.is_valid():
        raise BadRequest(form.errors.as_text())
    lines = journal_search.export(task, Finder(task, form.search).numbers())
    return download(request, lines, journal_search.file_name(task), journal_search.CONTENT_TYPE)


@for_operators
def step_details(request: SignedIn, pk: int) -> HttpResponse:
    step = get_object_or_404(Step.objects.with_actions().select_related("task", "skill__skill"), pk=pk)
    events = list(step.events.all())
    replies = step.task.events.filter(kind=Event.Kind.REPLIED, seq__lt=events[0].seq)
    reply = None if step.skill or step.purpose or step.task.is_outside else replies.last()
    context = {"card": Card(step), "events": events, "reply": reply, "usage": reply and usage_in(reply)}
    return render(request, "task/step.html", context | _step_result(step))


@require_POST
@for_operators
def run_again(request: SignedIn, pk: int) -> HttpResponse:
    with warned_of(request):
        return redirect("task", submit_again(get_object_or_404(Task, pk=pk), request.user).pk)
    return redirect("task", pk)


@require_POST
@for_operators
def steer(request: SignedIn, pk: int, verb: str) -> HttpResponse:
    with warned_of(request):
        STEERING_VERBS[verb](get_object_or_404(Task, pk=pk), request.user)
    return redirect("task", pk)


@require_POST
@for_operators
def revoke_allowance(request: SignedIn, pk: int, allowance_id: int) -> HttpResponse:
    with warned_of(request):
        revoke(get_object_or_404(Task, pk=pk), allowance_id, request.user)
        messages.success(request, _("The allowance is revoked."))
    return redirect("task", pk)


@for_operators
def variable_page(request: SignedIn, pk: int, name: str) -> HttpResponse:
    variable = get_object_or_404(Variable, task=pk, name=name)
    text, is_cut = _beginning(json.loads(bytes(variable.content)), MAX_SHOWN, _echoes(variable))
    context = {"variable": variable, "task": variable.task, "text": text, "is_cut": is_cut}
    return render(request, "task/variable.html", context | {"kept_until": PURGE_VARIABLES.due_at(pk)})


@for_operators
def download_variable(request: SignedIn, pk: int, name: str) -> HttpResponse:
    variable = get_object_or_404(Variable, task=pk, name=name)
    value = masked(json.loads(bytes(variable.content)), _echoes(variable))
    return serve(f"{name}.{'txt' if isinstance(value, str) else 'json'}", indented(value).encode())


def _skills(task: Task) -> list[SkillVersion]:
    """The task's skills, one for each request in its goal."""
    if not task.skill_parts[1:]:
        return [task.skill] if task.skill else []
    plan = task.skill_plan()
    return [plan.versions[name] for name in plan.names]


def _undone_tasks(undo: Task) -> list[int]:
    return sorted(filter(None, set(undo.steps.values_list("action__undoes__step__task", flat=True))))


def _can_be_instructed(task: Task) -> bool:
    return not (task.has_ended or task.is_outside or task.is_undo) and llm.has_model(task.config)


def _secrets(request: SignedIn, task: Task) -> dict[str, Any]:
    """The credentials in the result, if asked to reveal them. A task may have been asked to make or find one."""
    placeholders = sorted(placeholders_in(task.result))
    revealed = dict(zip(placeholders, reveal(task, placeholders), strict=True)) if "reveal" in request.GET else {}
    return {"has_secrets": bool(placeholders), "revealed": revealed}


def _result(task: Task) -> dict[str, Any]:
    files = list(task.files.all()) if task.has_ended else []
    urls = {file.name: reverse("task-file", args=[task.pk, file.name]) for file in files}
    is_report = task.driver == Task.Driver.TEAM and "\n\n" in task.result  # any other failure is a line of plain text
    is_markdown = task.status == Task.Status.SUCCEEDED or is_report
    result = render_markdown(masked(told(task.result_phrase)) if is_markdown else "", urls)
    made = [file for file in files if file.blob_id != task.attachments.get(file.name)]
    pictures = [file.name for file in made if file.name.lower().endswith(PICTURE_SUFFIXES)]
    undrawn = {name: urls[name] for name in pictures if urls[name] not in result.pictures}
    return {"files": made, "pictures": undrawn, "result": result, "reviews": task.standing_reviews()}


def _step_result(step: Step) -> dict[str, Any]:
    """A step's result, or else the variable that holds it and the stand-in for that, which outlives a purge."""
    result = step.action.result
    if not is_set_aside(result):
        text, is_cut = _beginning(result, MAX_RESULT_SHOWN)
        return {"result": text, "is_cut": is_cut}
    return {"stand_in": masked(result), "variable": Variable.objects.filter(step=step).defer("content").first()}


def _timeline(request: SignedIn, task: Task) -> dict[str, Any]:
    """`since` is an open page's cursor, and `event` is what a memory cites or a search found."""
    form = SearchForm(request.GET, auto_id="timeline-%s")
    if (since := _number(request, "since")) is not None:
        timeline = Timeline.following(task, since, is_update=True)
        return {"search_form": form, "timeline": timeline, "changed_rows": timeline.changed_rows}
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


def _echoes(variable: Variable) -> tuple[str, ...]:
    return secrets_in(variable.step.action.revision.args)


def _beginning(value: Any, length: int, echoes: tuple[str, ...] = ()) -> tuple[str, bool]:
    """The value as masked text of at most that length, and whether it is cut. Little more than that is scanned."""
    part = abridged(value, room=10 * length, longest_text=2 * length)
    text = indented(masked(part, echoes))
    return text[:length], len(text) > length or part != value
