from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.utils.translation import gettext_lazy as _

from memory.library import current_skills
from taskagent.accounts.models import Account
from taskagent.pages.access import SignedIn, for_operators
from taskagent.pages.argument_fields import unix_lines
from taskagent.tasks.model_driver import NO_MODEL
from taskagent.tasks.models import Task, TaskType
from taskagent.tasks.submit import can_be_worked_on, submit
from taskagent.tools import llm
from taskagent.tools.mcp import mcp_problems


class TaskForm(forms.Form):
    goal = forms.CharField(
        label=_("Goal"),
        widget=forms.Textarea({"rows": 4, "autofocus": True, "placeholder": _("What should be done?")}),
        error_messages={"required": _("The goal is empty. Say what should be done.")},
    )
    constraints = forms.CharField(
        label=_("Hard constraints"),
        help_text=_("One a line. The model is given them word for word at every step, so no skill is used."),
        required=False,
        widget=forms.Textarea({"rows": 2}),
    )
    task_type = forms.CharField(
        label=_("Task type"),
        help_text=_("Such as “weekly report”. What is learned in a task applies to others of its type."),
        required=False,
        widget=forms.TextInput({"list": "task-types", "autocomplete": "off"}),
    )

    def start(self, by: Account) -> Task:
        goal, constraints = unix_lines(self.cleaned_data["goal"]), self.cleaned_data["constraints"].splitlines()
        if not can_be_worked_on(goal, constraints):
            raise ValidationError(NO_MODEL)
        return submit(by, goal, constraints=constraints, task_type=self.cleaned_data["task_type"])


@for_operators
def new_task(request: SignedIn) -> HttpResponse:
    form = TaskForm(request.POST if request.method == "POST" else None)
    if form.is_valid():
        try:
            return redirect("task", form.start(request.user).pk)
        except ValidationError as error:
            form.add_error(None, error)
    return render(request, "new_task/new_task.html", {"form": form} | _guidance())


def _guidance() -> dict[str, Any]:
    return {
        "skills": [version.definition for version in current_skills()],
        "task_types": TaskType.objects.all()[:200],
        "has_model": llm.has_model(),
        "mcp_problems": mcp_problems(),
    }
