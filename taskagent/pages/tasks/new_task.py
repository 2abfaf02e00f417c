"""Starting a task, afresh or as a reply to a finished one, and the templates that one can start from."""

from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.utils.translation import gettext_lazy as _
from django.views.decorators.http import require_POST

from approvals.masking import masked
from approvals.phrases import for_reader
from memory.library.store import current_skills
from taskagent.pages.access import SignedIn, for_operators
from taskagent.pages.forms import FilesInput, MultilineField, find, shown_on
from taskagent.pages.markdown import render_markdown
from taskagent.tasks.engine.drivers.model import NO_MODEL
from taskagent.tasks.models import Agent, Brief, Task, TaskType, Template
from taskagent.tasks.verbs.brief import (
    delete_template,
    redeem,
    require_keeper,
    save_template,
    tickets_for,
    upload,
    whole_request,
)
from taskagent.tasks.verbs.submit import can_be_worked_on, reply, submit
from taskagent.teams.models import Team
from taskagent.tools import llm
from taskagent.tools.config import Config
from taskagent.tools.folder import MAX_FILE_BYTES, Folder
from taskagent.tools.mcp.pool import mcp_problems

MAX_TOTAL_BYTES = 60 * 2**20  # leaves room for the other fields within the limit of one request
LIMITS = _("Attach up to 20 files of 25 MB each, and 60 MB at a time.")


class AttachmentsForm(forms.Form):
    """Uploads are stored as they arrive, so a mistake in another field does not lose them."""

    files_chosen = forms.Field(
        label=_("Attachments"),
        help_text=LIMITS,
        required=False,
        widget=FilesInput({"data-max-each": MAX_FILE_BYTES, "data-max-total": MAX_TOTAL_BYTES, "data-limits": LIMITS}),
    )

    def __init__(self, request: SignedIn, initial: dict[str, Any] | None = None) -> None:
        data, files = (request.POST, request.FILES) if request.method == "POST" else (None, None)
        super().__init__(data, files, initial=initial)
        self.account = request.user
        self.tickets = request.POST.getlist("kept")
        self.attachments: dict[str, str] = {} if self.is_bound else self.initial.get("attachments", {})

    def clean_files_chosen(self) -> None:
        """Stores the uploads. A fresh file replaces a kept one of the same name."""
        uploads = []
        for file in self.cleaned_data["files_chosen"]:
            try:
                uploads.append(upload(file, self.account))
            except ValidationError as error:
                self.add_error("files_chosen", error)
        self.attachments = redeem(uploads)  # first, so that a stale ticket does not lose them
        self.attachments = redeem(self.tickets) | self.attachments

    def kept(self) -> list[tuple[str, str]]:
        return list(tickets_for(self.attachments).items())


class BriefForm(AttachmentsForm):
    """The fields that a new task, a template and a schedule share."""

    goal = MultilineField(
        label=_("Goal"),
        widget=forms.Textarea({"rows": 4, "autofocus": True, "placeholder": _("What should be done?")}),
        error_messages={"required": _("The goal is empty. Say what should be done.")},
    )
    constraints = forms.CharField(
        label=_("Hard constraints"),
        help_text=_(
            "One a line. The model is given them word for word at every step. "
            "A task with constraints or attachments needs a model."
        ),
        required=False,
        widget=forms.Textarea({"rows": 2}),
    )
    task_type = forms.CharField(
        label=_("Task type"),
        help_text=_("Such as “weekly report”. What is learned in a task applies to others of its type."),
        required=False,
        widget=forms.TextInput({"list": "task-types", "autocomplete": "off"}),
    )
    agent = forms.ModelChoiceField(Agent.objects.all(), label=_("Agent"), required=False, empty_label=None)
    team = forms.ModelChoiceField(Team.objects.all(), label=_("Team"), required=False, empty_label=_("No team"))

    def __init__(self, request: SignedIn, source: Brief | None = None, **initial: Any) -> None:
        """Without a `source`, it starts from the task, template or team that the address names."""
        if source := source or _source_named_in(request):
            initial = whole_request(source) | {"constraints": "\n".join(source.constraints)} | initial
        elif team := find(Team.objects.all(), request.GET.get("team", "")):
            initial = {"team": team, "goal": team.definition.example} | initial
        super().__init__(request, {"agent": Agent.default} | initial)

    def brief(self) -> dict[str, Any]:
        given = self.cleaned_data
        return {
            "goal": given["goal"],
            "constraints": given["constraints"].splitlines(),
            "task_type": given["task_type"],
            "agent": given["agent"],
            "attachments": self.attachments,
            "team": given["team"],
        }

    def has_teams(self) -> bool:
        return Team.objects.exists()

    def task_types(self) -> list[TaskType]:
        return list(TaskType.objects.all()[:200])


class ReplyForm(AttachmentsForm):
    message = MultilineField(
        label=_("Your reply"),
        help_text=_("The agent goes on with this task’s result, notes, files and hard constraints."),
        widget=forms.Textarea({"rows": 4, "autofocus": True}),
    )


class TemplateForm(BriefForm):
    name = forms.CharField(label=_("Name"), max_length=100)


@for_operators
def new_task(request: SignedIn) -> HttpResponse:
    form = BriefForm(request)
    if form.is_valid():
        with shown_on(form):
            brief = form.brief()
            if not (brief["team"] or can_be_worked_on(brief["goal"], brief["constraints"], brief["attachments"])):
                raise ValidationError(for_reader(NO_MODEL))
            return redirect("task", submit(request.user, **brief).pk)
    return render(request, "new_task/new_task.html", {"form": form} | _guidance())


@for_operators
def reply_to_task(request: SignedIn, pk: int) -> HttpResponse:
    task, form = get_object_or_404(Task, pk=pk), ReplyForm(request)
    if form.is_valid():
        with shown_on(form):
            answer = reply(task, request.user, form.cleaned_data["message"], attachments=form.attachments)
            return redirect("task", answer.pk)
    urls = {name: reverse("task-file", args=[pk, name]) for name in Folder(pk).names()}
    result = render_markdown(masked(task.result), urls)
    return render(request, "new_task/reply.html", {"form": form, "task": task, "result": result})


@for_operators
def templates(request: SignedIn) -> HttpResponse:
    return render(request, "templates/templates.html", {"templates": Template.objects.select_related("requester")})


@for_operators
def edit_template(request: SignedIn, pk: int | None = None) -> HttpResponse:
    template = get_object_or_404(Template, pk=pk) if pk else Template(requester=request.user)
    require_keeper(template, request.user)
    form = TemplateForm(request, template if pk else None, name=template.name)
    if form.is_valid():
        with shown_on(form):
            save_template(template, request.user, form.cleaned_data["name"], **form.brief())
            return redirect("templates")
    return render(request, "templates/edit.html", {"form": form, "pk": pk})


@require_POST
@for_operators
def remove_template(request: SignedIn, pk: int) -> HttpResponse:
    delete_template(get_object_or_404(Template, pk=pk), request.user)
    return redirect("templates")


def _source_named_in(request: HttpRequest) -> Brief | None:
    task, template = request.GET.get("task", ""), request.GET.get("template", "")
    return find(Task.objects.filter(undo_by=None), task) or find(Template.objects.all(), template)


def _guidance() -> dict[str, Any]:
    config = Config.current()
    return {
        "skills": [version.definition for version in current_skills()],
        "templates": Template.objects.all()[:20],
        "has_model": llm.has_model(config),
        "mcp_problems": mcp_problems(config),
    }
