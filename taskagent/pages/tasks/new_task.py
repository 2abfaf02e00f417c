"""Starting a task, afresh or as a reply to a finished one."""

from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.utils.translation import gettext_lazy as _

from approvals.masking import masked
from memory.library import current_skills
from taskagent.pages.access import SignedIn, for_operators
from taskagent.pages.forms import unix_lines
from taskagent.pages.markdown import render_markdown
from taskagent.pages.refusals import shown_on
from taskagent.pages.tasks.brief_form import AttachmentsForm, BriefForm
from taskagent.tasks.model_driver import NO_MODEL
from taskagent.tasks.models import Task, Template
from taskagent.tasks.phrases import for_reader
from taskagent.tasks.reply import reply
from taskagent.tasks.submit import can_be_worked_on, submit
from taskagent.tools import llm
from taskagent.tools.folder import Folder
from taskagent.tools.mcp import mcp_problems


class ReplyForm(AttachmentsForm):
    message = forms.CharField(
        label=_("Your reply"),
        help_text=_("The agent goes on with this task’s result, notes, files and hard constraints."),
        widget=forms.Textarea({"rows": 4, "autofocus": True}),
    )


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
            message = unix_lines(form.cleaned_data["message"])
            return redirect("task", reply(task, request.user, message, attachments=form.attachments).pk)
    urls = {name: reverse("task-file", args=[pk, name]) for name in Folder(pk).names()}
    result = render_markdown(masked(task.result), urls)
    return render(request, "new_task/reply.html", {"form": form, "task": task, "result": result})


def _guidance() -> dict[str, Any]:
    return {
        "skills": [version.definition for version in current_skills()],
        "templates": Template.objects.all()[:20],
        "has_model": llm.has_model(),
        "mcp_problems": mcp_problems(),
    }
