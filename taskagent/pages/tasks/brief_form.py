"""The fields that a new task, a template and a schedule share."""

from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.http import HttpRequest
from django.utils.translation import gettext_lazy as _

from taskagent.pages.forms import FilesInput, find, unix_lines
from taskagent.tasks.brief import whole_request
from taskagent.tasks.models import Agent, Brief, Task, TaskType, Template
from taskagent.tasks.uploads import redeem, tickets_for, upload
from taskagent.teams.models import Team
from taskagent.tools.folder import MAX_FILE_BYTES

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

    def __init__(self, request: HttpRequest, initial: dict[str, Any] | None = None) -> None:
        data, files = (request.POST, request.FILES) if request.method == "POST" else (None, None)
        super().__init__(data, files, initial=initial)
        self.tickets = request.POST.getlist("kept")
        self.attachments: dict[str, str] = {} if self.is_bound else self.initial.get("attachments", {})

    def clean_files_chosen(self) -> None:
        """A fresh file replaces a kept one of its name."""
        uploads = []
        for file in self.cleaned_data["files_chosen"]:
            try:
                uploads.append(upload(file))
            except ValidationError as error:
                self.add_error("files_chosen", error)
        self.attachments = redeem(uploads)  # first, so that a stale ticket does not lose them
        self.attachments = redeem(self.tickets) | self.attachments

    def kept(self) -> list[tuple[str, str]]:
        return list(tickets_for(self.attachments).items())


class BriefForm(AttachmentsForm):
    goal = forms.CharField(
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

    def __init__(self, request: HttpRequest, source: Brief | None = None, **initial: Any) -> None:
        """Without a `source`, it starts from the task, template or team that the address names."""
        if source := source or _source_named_in(request):
            initial = whole_request(source) | {"constraints": "\n".join(source.constraints)} | initial
        elif team := find(Team.objects.all(), request.GET.get("team", "")):
            initial = {"team": team, "goal": team.definition.example} | initial
        super().__init__(request, {"agent": Agent.default} | initial)

    def brief(self) -> dict[str, Any]:
        given = self.cleaned_data
        return {
            "goal": unix_lines(given["goal"]),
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


def _source_named_in(request: HttpRequest) -> Brief | None:
    task, template = request.GET.get("task", ""), request.GET.get("template", "")
    return find(Task.objects.all(), task) or find(Template.objects.all(), template)
